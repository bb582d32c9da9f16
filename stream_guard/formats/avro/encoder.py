"""Encodes values that did not come as Avro bytes: defaults, samples and what repairs produce."""

from collections.abc import Callable
from decimal import Decimal
from enum import Enum, auto
from itertools import chain
from typing import Any

from stream_guard.formats.avro import problems
from stream_guard.formats.avro.interpreter import varint
from stream_guard.formats.avro.model import Type
from stream_guard.formats.avro.problems import Member, Problem, Steps, locate
from stream_guard.formats.avro.scalars import (
    Misfit,
    encode_stored,
    mismatch,
    printed_bytes,
    to_stored,
    utf8,
    writer_of,
)
from stream_guard.formats.draft import Repaired
from stream_guard.verdict import MAX_BYTES, MAX_DEPTH, MAX_ITEMS, Fault, Reason

_ABSENT = Problem(Reason.MISSING_FIELD, "the field is absent, and has no default")
_TOO_LARGE = Problem(Reason.LIMIT_EXCEEDED, problems.TOO_LARGE.detail)
_TOO_AMBIGUOUS = Problem(Reason.LIMIT_EXCEEDED, "too many union branches could hold this value")
_MAX_UNDONE = 100_000
_COMPOUND = frozenset({"union", "record", "array", "map"})
_OF_BOUNDED_SIZE = frozenset({"boolean", "int", "long", "float", "double"})


class Notation(Enum):
    DEFAULT = auto()
    """The specification's: a logical type's underlying value, and a union's first branch that fits."""
    NEUTRAL = auto()
    """The values of `shape.py`. One that has a `shape` goes to the branch of that name."""
    SAMPLE = auto()
    """As NEUTRAL, or in Avro's JSON encoding: {"string": "x"} names a branch, and a decimal is its bytes."""


def encode(expected: Type, value: Any, notation: Notation, at: Steps = ()) -> bytes | Fault:
    try:
        if expected.kind not in _COMPOUND:
            return _scalar(expected, value, notation)
        encoder = _Encoder(notation)
        encoder.write(expected, value, 0)
    except Misfit as misfit:
        return locate(misfit.problem, at + misfit.steps)
    return bytes(encoder.out)


def neutral_encoder(expected: Type) -> Callable[[Any, Steps], bytes | Fault]:
    """`encode` for many values of one type. For the simplest, how is decided once for each class of value."""
    known: dict[type, Callable[[Type, Any], bytes]] = {}

    def encode_value(value: Any, at: Steps) -> bytes | Fault:
        if (write := known.get(type(value))) is None:
            return encode(expected, value, Notation.NEUTRAL, at)
        try:
            return write(expected, value)
        except Misfit as misfit:
            return locate(misfit.problem, at)

    if expected.kind in _OF_BOUNDED_SIZE and not expected.logical:
        known = {each: write for each in (bool, int, float) if (write := writer_of(expected, each))}
    return encode_value


def _scalar(expected: Type, value: Any, notation: Notation) -> bytes:
    if isinstance(value, Repaired):
        value = value.value
    if logical := expected.logical:
        if notation is Notation.SAMPLE and isinstance(value, str):
            value = printed_bytes(expected, logical, value) or value
        if notation is not Notation.DEFAULT:
            value = to_stored(expected, logical, value)
    if len(encoded := encode_stored(expected, value)) > MAX_BYTES:
        raise Misfit(_TOO_LARGE)
    return encoded


class _Encoder:
    def __init__(self, notation: Notation) -> None:
        self.out = bytearray()
        self._notation = notation
        self._written = 0
        self._undone = 0

    def write(self, expected: Type, value: Any, depth: int) -> None:
        self._written += 1
        if isinstance(value, Repaired):
            value = value.value
        if expected.kind == "union":
            self._write_union(expected, value, depth)
        elif expected.kind in ("record", "array", "map"):
            if not isinstance(value, list if expected.kind == "array" else dict):
                raise mismatch(expected, value)
            if depth == MAX_DEPTH:
                raise Misfit(problems.TOO_DEEP)
            if isinstance(value, dict) and expected.kind == "record":
                self._write_record(expected, value, depth + 1)
            else:
                self._write_collection(expected, value, depth + 1)
        else:
            self._append(_scalar(expected, value, self._notation))

    def _append(self, encoded: bytes) -> None:
        self.out += encoded
        if len(self.out) > MAX_BYTES:
            raise Misfit(_TOO_LARGE)

    def _write_record(self, record: Type, value: dict[str, Any], depth: int) -> None:
        for field in record.fields:
            try:
                if field.name in value:
                    self.write(field.type, value[field.name], depth)
                elif field.default is None:
                    raise Misfit(_ABSENT)
                else:
                    self._append(field.default)
            except Misfit as misfit:
                misfit.steps = (Member(field.name, field.name), *misfit.steps)
                raise

    def _write_collection(self, collection: Type, value: Any, depth: int) -> None:
        if len(value) > MAX_ITEMS:
            raise Misfit(problems.TOO_MANY_ITEMS)
        if value:
            self.out += varint(len(value))
        for step, item in value.items() if collection.kind == "map" else enumerate(value):
            if isinstance(step, str):
                step = utf8(step)
                self.out += varint(len(step)) + step
            try:
                self.write(collection.item, item, depth)
            except Misfit as misfit:
                misfit.steps = (step, *misfit.steps)
                raise
        self.out.append(0)

    def _write_union(self, union: Type, value: Any, depth: int) -> None:
        """Of the branches that fail, the first that at least took the value's kind says why."""
        start, telling, undone = len(self.out), None, 0
        for branch, content in self._candidates(union, value):
            self._undone += undone
            if self._undone > _MAX_UNDONE:  # Nested look-alike records would take exponential time.
                raise Misfit(_TOO_AMBIGUOUS)
            written_before = self._written
            try:
                self.out += varint(union.inner.index(branch))
                self.write(branch, content, depth)
                return
            except Misfit as misfit:
                del self.out[start:]
                undone = self._written - written_before - 1
                if misfit.problem.reason is Reason.LIMIT_EXCEEDED:
                    raise
                if misfit.steps or misfit.problem.reason not in (
                    Reason.TYPE_MISMATCH,
                    Reason.NULL_NOT_ALLOWED,
                ):
                    telling = telling or misfit
        raise telling or mismatch(union, value)

    def _candidates(self, union: Type, value: Any) -> list[tuple[Type, Any]]:
        branches = [branch for branch in union.inner if (branch.kind == "null") == (value is None)]
        if self._notation is Notation.DEFAULT or value is None:
            return [(branch, value) for branch in branches]
        told = getattr(value, "shape", None)
        if told and (same := [branch for branch in branches if branch.label == told.name]):
            return [(same[0], value)]
        if not isinstance(value, dict):
            return [(branch, value) for branch in sorted(branches, key=lambda each: _distance(each, value))]
        if self._notation is Notation.SAMPLE and (named := _named_branch(union, value)):
            return [(named, content) for content in value.values()]
        # Extra fields are ignored, so a faulty record would otherwise pass for any smaller one.
        strangers = {each: _strangers(each, value) for each in branches if each.kind in ("record", "map")}
        fewest = min(strangers.values(), default=0)
        closest = [branch for branch, count in strangers.items() if count == fewest]
        return [
            (branch, value) for branch in sorted(closest, key=lambda each: abs(len(each.fields) - len(value)))
        ]


def _distance(branch: Type, value: Any) -> int:
    """Low for a branch that holds the value as it is, so that 5 is a long before it is a double."""
    if isinstance(value, Decimal) and branch.logical:
        return 0
    if isinstance(value, str):
        return branch.kind not in ("string", "enum")
    return {"float": 3, "double": 2}.get(branch.kind, 1) + 3 * (branch.kind in ("bytes", "fixed"))


def _strangers(branch: Type, value: dict[str, Any]) -> int:
    return len(value.keys() - {field.name for field in branch.fields}) if branch.kind == "record" else 0


def _named_branch(union: Type, value: dict[str, Any]) -> Type | None:
    if len(value) != 1:
        return None
    [name] = value
    if any(field.name == name for branch in union.inner for field in branch.fields):
        return None
    by_label = (branch for branch in union.inner if branch.label == name)
    by_short_name = (branch for branch in union.inner if branch.name and branch.short_name == name)
    # Go's library adds the logical type, as in long.timestamp-millis.
    by_logical = (each for each in union.inner if each.logical and name == f"{each.kind}.{each.logical.name}")
    return next(chain(by_label, by_short_name, by_logical), None)
