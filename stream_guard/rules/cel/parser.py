"""Parses CEL by its published grammar."""

import re
from typing import Final, NamedTuple, NoReturn

from stream_guard.errors import ContractError
from stream_guard.rules.cel.literals import LITERAL, QUOTED, read_literal
from stream_guard.rules.cel.syntax import Call, Literal, Name, Node, Select

MAX_LENGTH: Final = 10_000
MAX_NESTING: Final = 50
_MAX_RECURSION = 3 * MAX_NESTING
"""More than any tree within the limit takes. It guards the stack until the tree's height is known."""

_LEVELS = (("||",), ("&&",), ("<=", ">=", "==", "!=", "<", ">", "in"), ("+", "-"), ("*", "/", "%"))
_STRENGTH = {operator: strength for strength, level in enumerate(_LEVELS, 1) for operator in level}
_OPERATOR = re.compile("|".join(map(re.escape, _STRENGTH)))
_NAME = re.compile(r"[_a-zA-Z][_a-zA-Z0-9]*")
_GAP = re.compile(r"(?:[\t\n\f\r ]+|//[^\n]*)*")
_NO_CODE = re.compile(rf"{QUOTED} | //[^\n]* | (?P<unclosed>[\"'])", re.X | re.S)
_HINTS = (
    (r"[.\[]\?", "optional values (.? and [?]) are not supported; test the field with has()"),
    (r"(?i)\b(and|or|not)\b", "write &&, || and ! for and, or and not"),
    (r"(?<![=!<>])=(?!=)|[=!]==|<>", "compare with == and !="),
    (r"(?<!&)&(?!&)|(?<!\|)\|(?!\|)", "write && and ||"),
    ("[\u2018\u2019\u201c\u201d]", "use straight quotes"),
    ("`", "write record['a name'] for a field whose name is not an identifier"),
)
_TOO_DEEP = f"the expression nests deeper than the limit of {MAX_NESTING}; split it up"


def parse(text: str) -> Node:
    """Raises ContractError."""
    if not text.strip():
        raise ContractError("the expression is empty")
    if len(text) > MAX_LENGTH:
        raise ContractError(f"the expression is longer than the limit of {MAX_LENGTH:,} characters")
    if re.search("[\ud800-\udfff]", text):
        raise ContractError("the expression holds half of a surrogate pair, which is not a Unicode character")
    for quote in _NO_CODE.finditer(text):
        if quote["unclosed"]:
            raise ContractError(f"the quote at character {quote.start() + 1} is never closed")
    return _Parser(text).whole()


class _Group(NamedTuple):
    """What a pair of round brackets holds, and where the first of them stands."""

    start: int
    node: Node


class _Parser:
    """It has no tokens, since what `-1` is depends on whether an operand or an operator is due."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = self._taken_to = self._recursion = 0
        self._move_to(0)

    def whole(self) -> Node:
        node = self._expression()
        return node if self._at == len(self._text) else self._fail()

    def _expression(self, stronger_than: int = 0, first: _Group | None = None) -> Node:
        self._recursion += 1
        if self._recursion > _MAX_RECURSION:
            raise ContractError(_TOO_DEEP)
        start, node = first.start if first else self._at, self._operation(stronger_than, first)
        if not stronger_than and self._take("?"):
            if_true = self._operation(0)
            self._expect(":")
            node = self._call(start, "?:", node, if_true, self._expression())
        self._recursion -= 1
        return node

    def _operation(self, stronger_than: int, first: _Group | None = None) -> Node:
        start, node = first.start if first else self._at, self._operand(first)
        while (found := _OPERATOR.match(self._text, self._at)) and _STRENGTH[found[0]] > stronger_than:
            operator, terms = found[0], [node]
            # The terms of `a || b || c` stand side by side, so that a long chain does not count as nesting.
            while (len(terms) == 1 or operator in ("||", "&&")) and self._take(operator):
                terms.append(self._expression(_STRENGTH[operator]))
            node = self._call(start, operator, *terms)
        return node

    def _operand(self, first: _Group | None) -> Node:
        start = self._at
        if not (first or LITERAL.match(self._text, start)) and (self._take("!") or self._take("-")):
            return self._call(start, self._text[start], self._expression(len(_LEVELS)))
        start, node = first or self._group() or (start, self._primary())
        while True:
            if self._take("."):
                name = self._name()
                if self._take("("):
                    node = self._call(start, name, node, *self._items(")"), method=True)
                else:
                    node = _shallow(Select(self._since(start), node, name))
            elif self._take("["):
                index = self._expression()
                self._take(",")
                self._expect("]")
                node = self._call(start, "[]", node, index)
            elif self._take("{"):
                raise ContractError(
                    f"`{self._since(start)}`: building a message is not supported; write a map, as {{'a': 1}}"
                )
            else:
                return node

    def _group(self) -> _Group | None:
        """A row of opening brackets is read in a loop, since it can be longer than the stack is deep."""
        openings, group = [], None
        while self._text.startswith("(", self._at):
            openings.append(self._at)
            self._take("(")
        for start in reversed(openings):
            group = _Group(start, self._expression(first=group))
            self._expect(")")
        return group

    def _primary(self) -> Node:
        start = self._at
        if literal := LITERAL.match(self._text, start):
            self._move_to(literal.end())
            return Literal(self._since(start), *read_literal(literal))
        if self._take("["):
            return self._call(start, "[...]", *self._items("]"))
        if self._take("{"):
            return self._call(start, "{...}", *self._items("}"))
        self._take(".")
        name = self._name()
        if not self._take("("):
            return Name(name)
        call = self._call(start, name, *self._items(")"))
        if name == "in":
            raise ContractError(f"`{call.text}`: `in` goes between two values, as in record.a in [1, 2]")
        return call

    def _items(self, closing: str) -> list[Node]:
        """A map's keys and values take turns. A list or a map may end with a comma."""
        items: list[Node] = []
        while (items and closing == ")") or not self._take(closing):
            items.append(self._expression())
            if closing == "}":
                self._expect(":")
                items.append(self._expression())
            if not self._take(","):
                self._expect(closing)
                break
        return items

    def _call(self, start: int, name: str, *arguments: Node, method: bool = False) -> Node:
        return _shallow(Call(self._since(start), name, arguments, method))

    def _name(self) -> str:
        name = _NAME.match(self._text, self._at) or self._fail()
        self._move_to(name.end())
        return name[0]

    def _take(self, sign: str) -> bool:
        if found := self._text.startswith(sign, self._at):
            self._move_to(self._at + len(sign))
        return found

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            self._fail()

    def _move_to(self, end: int) -> None:
        gap = _GAP.match(self._text, end)
        assert gap
        self._taken_to, self._at = end, gap.end()

    def _since(self, start: int) -> str:
        return _excerpt(self._text[start : self._taken_to])

    def _fail(self) -> NoReturn:
        lines, code = self._text[: self._at].split("\n"), _NO_CODE.sub('""', self._text)
        place = f"line {len(lines)}, column {len(lines[-1]) + 1}"
        hint = next((f"; {hint}" for pattern, hint in _HINTS if re.search(pattern, code)), "")
        raise ContractError(f"syntax error at {place} of `{_excerpt(self._text)}`{hint}")


def _shallow(node: Node) -> Node:
    if node.height > MAX_NESTING:
        raise ContractError(_TOO_DEEP)
    return node


def _excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 80 else f"{line[:77]}..."
