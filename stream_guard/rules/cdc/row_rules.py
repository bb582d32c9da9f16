"""Lets a rule on the row pass over what an event does not tell: an absent row, or a large column."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NoReturn

from stream_guard.rules.cdc.envelope import (
    AFTER,
    BEFORE,
    OP,
    ROWLESS,
    UNAVAILABLE,
    is_unavailable,
    lacks_by_nature,
    op_of,
)
from stream_guard.rules.cel import EvaluationError, Expression
from stream_guard.rules.cel.parser import parse
from stream_guard.rules.cel.syntax import Call, Literal, Name, Node, Select
from stream_guard.shape import Selection, merge

_LOOKED_INSIDE = "the event does not tell this value"


class _NoRow(dict[str, Any]):
    """Stands in for the row that an event lacks. As with any error, another term of `&&` may decide."""

    def _refuse(self, *_: object) -> NoReturn:
        raise EvaluationError(_LOOKED_INSIDE)

    get = __getitem__ = __contains__ = _refuse


class _PartialRow(dict[str, Any]):
    """A row in which some column holds Debezium's placeholder."""

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __getitem__(self, name: str) -> Any:
        if is_unavailable(value := super().__getitem__(name)):
            raise EvaluationError(_LOOKED_INSIDE)
        return value


_NO_ROW = _NoRow()


def on_rows(expression: Expression, text: str) -> Expression:
    """The rule, which now holds wherever it needs an absent row, a placeholder, or a truncate's key.

    One that asks about the row itself, as `record.after == null` does, or that names the placeholder, has
    spelt that case out.
    """
    uses = list(_uses(parse(text), None))
    parents = {row: [parent for node, parent in uses if _is_row(node, row)] for row in (BEFORE, AFTER)}
    rows = {row: _columns(expression.selection, row) for row, found in parents.items() if found}
    may_lack = {row for row in rows if all(map(_step, parents[row]))}
    minds_placeholders = UNAVAILABLE not in text
    reads_key = "key" in expression.surroundings
    if not rows and not reads_key:
        return expression
    evaluate: Callable[..., Any] = expression.evaluate

    def holds(record: Any, *context: Any) -> Any:
        op = op_of(record)
        if reads_key and op in ROWLESS:
            return True
        for row, names in rows.items() if op is not None else ():
            if (held := record.get(row)) is None:
                if row in may_lack and lacks_by_nature(row, op):
                    record = {**record, row: _NO_ROW}
            elif minds_placeholders and _holds_placeholder(held, names):
                record = {**record, row: _PartialRow(held)}
        try:
            return evaluate(record, *context)
        except EvaluationError as error:
            if error.args == (_LOOKED_INSIDE,):
                return True
            raise

    return replace(expression, evaluate=holds, selection=merge(expression.selection, {OP: True}))


def _holds_placeholder(row: object, names: Selection) -> bool:
    if not isinstance(row, dict):
        return False
    return any(map(is_unavailable, row.values() if names is True else map(row.get, names)))


def _columns(selection: Selection, row: str) -> Selection:
    return selection if selection is True else selection.get(row, {})


def _uses(node: Node, parent: Node | None) -> Iterator[tuple[Node, Node | None]]:
    yield node, parent
    children = (node.parent,) if isinstance(node, Select) else getattr(node, "arguments", ())
    for child in children:
        yield from _uses(child, node)


def _step(node: Node | None) -> tuple[Node, str] | None:
    match node:
        case Select(_, parent, name) | Call(_, "[]", (parent, Literal(_, str(name)))):
            return parent, name
    return None


def _is_row(node: Node, row: str) -> bool:
    return _step(node) == (Name("record"), row)
