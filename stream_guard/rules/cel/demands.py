"""Restates the common rules as demands, which a format tests as it reads.

A rule is true of every record that meets its demand. The reverse need not hold: any other record is left to
the compiled expression, so only that ever rejects one.
"""

from dataclasses import replace
from functools import reduce
from math import inf, nextafter
from operator import and_
from typing import NamedTuple

from stream_guard.formats.demand import Demand, Span
from stream_guard.rules.cel.syntax import Call, Literal, Name, Node, Select
from stream_guard.rules.cel.types import Type
from stream_guard.shape import FieldPath, Kind, Shape

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_LISTED_AS = {Kind.INT: Type.INT, Kind.STRING: Type.STRING}
_EXACT_IN_A_DOUBLE = 2**53


class _Uncommon(Exception):
    """No demand says it."""


class _Variable(NamedTuple):
    """The only one in sight: `record`, or inside `all` its item."""

    name: str
    shape: Shape


def demand_of(rule: Node, record: Shape) -> Demand | None:
    """For a rule that compiles."""
    try:
        return _demand(rule, _Variable("record", record))
    except _Uncommon:
        return None


def _demand(node: Node, variable: _Variable) -> Demand:
    match node:
        case Call(_, "&&", terms):
            return reduce(and_, (_demand(term, variable) for term in terms))
        case Call(_, "||", (one, other)):
            return _unless_null(one, other, variable)
        case Call(_, "has", (field,), False) | Call(_, "!=", (field, Literal(_, None))):
            return _at(_find(field, variable)[0], Demand())
        case Call(_, "all", (field, Name(name), condition), True):
            path, shape = _find(field, variable)
            if shape.kind is Kind.LIST and shape.item:
                return _at(path, Demand(item=_demand(condition, _Variable(name, shape.item))))
        case Call(_, "in", (field, Call(_, "[...]", listed))):
            path, shape = _find(field, variable)
            return _at(path, Demand(among=_members(listed, shape)))
        case Call(_, "!", (Call(_, "in", (field, Call(_, "[...]", listed))),)):
            path, shape = _find(field, variable)
            return _at(path, Demand(excluded=_members(listed, shape)))
        case Call(_, relation, (measured, Literal() as literal)) if relation in _MIRRORED:
            return _comparison(measured, relation, literal, variable)
        case Call(_, relation, (Literal() as literal, measured)) if relation in _MIRRORED:
            return _comparison(measured, _MIRRORED[relation], literal, variable)
    raise _Uncommon


def _unless_null(one: Node, other: Node, variable: _Variable) -> Demand:
    for test, condition in ((one, other), (other, one)):
        match test:
            case Call(_, "==", (field, Literal(_, None))) | Call(_, "!", (Call(_, "has", (field,), False),)):
                return _taking_null(_demand(condition, variable), _find(field, variable)[0])
    raise _Uncommon


def _taking_null(demand: Demand, path: FieldPath) -> Demand:
    if not path:
        return replace(demand, takes_null=True)
    name = path[0]
    if name not in demand.fields:
        raise _Uncommon
    return replace(demand, fields={**demand.fields, name: _taking_null(demand.fields[name], path[1:])})


def _comparison(measured: Node, relation: str, literal: Literal, variable: _Variable) -> Demand:
    match measured:
        case Call(_, "size", (field,)):
            path, shape = _find(field, variable)
            # Not of a map, where a key that is written twice counts once.
            if shape.kind not in (Kind.STRING, Kind.BYTES, Kind.LIST):
                raise _Uncommon
            return _at(path, Demand(size=_whole_span(relation, literal)))
    path, shape = _find(measured, variable)
    if relation == "==":
        return _at(path, Demand(among=_members((literal,), shape)))
    if relation == "!=":
        return _at(path, Demand(excluded=_members((literal,), shape)))
    if shape.kind is Kind.INT:
        return _at(path, Demand(number=_whole_span(relation, literal)))
    if shape.kind is Kind.DOUBLE and shape.bits:
        return _at(path, Demand(number=_real_span(relation, literal)))
    raise _Uncommon


def _whole_span(relation: str, literal: Literal) -> Span:
    if literal.type is not Type.INT:
        raise _Uncommon
    return _span(relation, literal.value - 1, literal.value, literal.value + 1)


def _real_span(relation: str, literal: Literal) -> Span:
    if literal.type not in (Type.INT, Type.DOUBLE) or abs(literal.value) > _EXACT_IN_A_DOUBLE:
        raise _Uncommon
    limit = float(literal.value)
    return _span(relation, nextafter(limit, -inf), limit, nextafter(limit, inf))


def _span(relation: str, below: float, limit: float, above: float) -> Span:
    if relation == "!=":
        raise _Uncommon
    least = {">": above, ">=": limit, "==": limit}.get(relation, -inf)
    most = {"<": below, "<=": limit, "==": limit}.get(relation, inf)
    return Span(least, most)


def _members(listed: tuple[Node, ...], shape: Shape) -> frozenset[int | str]:
    wanted = _LISTED_AS.get(shape.kind)
    values = [each.value for each in listed if isinstance(each, Literal) and each.type is wanted]
    if not values or len(values) < len(listed):
        raise _Uncommon
    return frozenset(values)


def _find(node: Node, variable: _Variable) -> tuple[FieldPath, Shape]:
    match node:
        case Name(variable.name):
            return (), variable.shape
        case Select(_, parent, name):
            path, shape = _find(parent, variable)
            if shape.kind is Kind.RECORD and name in shape.fields:
                return (*path, name), shape.fields[name].shape
    raise _Uncommon


def _at(path: FieldPath, demand: Demand) -> Demand:
    for name in reversed(path):
        demand = Demand(fields={name: demand})
    return demand
