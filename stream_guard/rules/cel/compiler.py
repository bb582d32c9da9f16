"""Checks an expression against the shape of a record and compiles it, in one walk of its tree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from stream_guard.errors import ContractError
from stream_guard.formats.demand import Demand
from stream_guard.rules.cel import access, aggregates, calls, equality, logic, values
from stream_guard.rules.cel.demands import demand_of
from stream_guard.rules.cel.parser import parse
from stream_guard.rules.cel.program import Code, Program
from stream_guard.rules.cel.scope import Scope, constants
from stream_guard.rules.cel.syntax import Call, Literal, Name, Node, Select
from stream_guard.rules.cel.types import (
    COLLECTIONS,
    DYN,
    SHAPES,
    EvaluationError,
    Type,
    either,
    may_be_null,
)
from stream_guard.shape import Kind, Selection, Shape


@dataclass(frozen=True)
class Expression:
    evaluate: Callable[..., Any]
    """From a record, and its surroundings if it reads any, to a value. Raises EvaluationError."""
    shape: Shape
    selection: Selection
    """The fields that it reads."""
    presence_tested: frozenset[str]
    """The top-level fields that it tests with `has` or compares with null."""
    surroundings: frozenset[str]
    """The variables besides `record` that it reads."""
    demand: Demand | None
    """It is true of any record that meets this."""


def compile_expression(
    text: str | Node, record: Shape, surroundings: Mapping[str, Shape] | None = None
) -> Expression:
    """Raises ContractError."""
    program = Program(surroundings or {})
    scope = Scope(program, _translate, {"record": Code("record", record, "record", path=(), level=0)})
    tree = parse(text) if isinstance(text, str) else text
    code = scope.value(tree)
    source = program.call(values.detach, code.source) if code.types & COLLECTIONS else code.source
    return Expression(
        program.finish(source),
        _result_shape(code),
        program.selection,
        frozenset(program.presence_tested),
        frozenset(program.surroundings_read),
        None if program.budgeted else demand_of(tree, record),
    )


def _result_shape(code: Code) -> Shape:
    if code.shape.kind is not Kind.UNION:
        return code.shape
    if len(code.types) == 1:
        (only,) = code.types
        return replace(SHAPES[only], nullable=may_be_null(code.shape))
    return DYN


def _translate(scope: Scope, node: Node) -> Code:
    scope.program.steps += isinstance(node, Select | Call)
    match node:
        case Literal(text, value, Type.DOUBLE):
            return replace(scope.program.constant(float(value), SHAPES[Type.DOUBLE], text), written=value)
        case Literal(text, value, kind):
            return scope.program.constant(value, SHAPES[kind], text)
        case Name(name):
            return _variable(scope, name)
        case Select():
            return access.select(scope, node)
        case Call(_, name) if name in aggregates.NAMES:
            return aggregates.aggregate(scope, node)
        case Call():
            special = _METHODS if node.method else _FORMS
            return special.get(node.name, calls.call)(scope, node)


def _variable(scope: Scope, name: str) -> Code:
    if name in scope.variables:
        return scope.variables[name]
    if name in scope.program.surroundings:
        scope.program.surroundings_read.add(name)
        return Code(f"around.{name}", scope.program.surroundings[name], name, level=0)
    if any(name in branch.fields for branch in scope.variables["record"].shape.alternatives):
        hint = f"write record.{name}"
    elif name.lower() in ("true", "false", "null", "none"):
        hint = "write true, false and null"
    elif name in ("key", "headers", "received_at"):
        hint = "only rules see it"
    elif name == "now":
        hint = calls.NO_CLOCK
    else:
        hint = "fields are under `record`, as in record.amount, and text goes in quotes"
    raise ContractError(f"{name} is not defined; {hint}")


def _dyn(scope: Scope, node: Call) -> Code:
    if len(node.arguments) != 1:
        raise ContractError(f"`{node.text}`: dyn() takes one value")
    return Code(scope.value(node.arguments[0]).source, DYN, node.text)


def _list(scope: Scope, node: Call) -> Code:
    items = [scope.value(argument) for argument in node.arguments]
    shape = Shape(Kind.LIST, item=either(item.shape for item in items))
    if (literals := constants(items)) is not None:
        return scope.program.constant(literals, shape, node.text)
    return Code(f"[{', '.join(item.source for item in items)}]", shape, node.text)


def _map(scope: Scope, node: Call) -> Code:
    parts = [scope.value(argument) for argument in node.arguments]
    shape = Shape(Kind.MAP, item=either(value.shape for value in parts[1::2]))
    if (literals := constants(parts)) is None:
        return Code(scope.program.call(values.build_map, *(part.source for part in parts)), shape, node.text)
    try:
        return scope.program.constant(values.build_map(*literals), shape, node.text)
    except EvaluationError as error:
        raise ContractError(f"`{node.text}`: {error}") from None


_FORMS: dict[str, Callable[[Scope, Call], Code]] = {
    "&&": logic.connective,
    "||": logic.connective,
    "?:": logic.conditional,
    "==": equality.equality,
    "!=": equality.equality,
    "in": equality.membership,
    "[]": access.index,
    "[...]": _list,
    "{...}": _map,
    "has": access.has,
    "dyn": _dyn,
}
_METHODS: dict[str, Callable[[Scope, Call], Code]] = {
    "all": logic.quantifier,
    "exists": logic.quantifier,
    "exists_one": logic.exists_one,
    "existsOne": logic.exists_one,
    "filter": logic.comprehension,
    "map": logic.comprehension,
}
MACROS = frozenset(_METHODS)
"""The methods whose first argument names a variable."""
