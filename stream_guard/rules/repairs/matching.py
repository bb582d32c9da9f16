"""Which written values a cast has to convert, and into which of the reader's types.

Whether the reader takes the result is for the format's resolver to say.
"""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from stream_guard.formats.base import Measured
from stream_guard.formats.draft import Repaired
from stream_guard.rules.event_types import short_name
from stream_guard.shape import EACH, Duration, Field, Kind, Shape, Timestamp

UNKNOWN = Shape(Kind.ANY, nullable=True)
"""The written type of JSON and CSV without a writer schema."""

# A subclass stands before its base.
_INFERRED = (
    (bool, Shape(Kind.BOOL)),
    (Timestamp, Shape(Kind.TIMESTAMP)),
    (Duration, Shape(Kind.DURATION)),
    (int, Shape(Kind.INT)),
    (float | Decimal, Shape(Kind.DOUBLE)),
    (str, Shape(Kind.STRING)),
    (bytes, Shape(Kind.BYTES)),
    (list, Shape(Kind.LIST, item=UNKNOWN)),
    (dict, Shape(Kind.RECORD, open=True)),
)
_HELD_AS = {Kind.DECIMAL: Kind.DOUBLE, Kind.MAP: Kind.RECORD}
_PROMOTIONS = {
    (Kind.INT, Kind.DOUBLE),
    (Kind.INT, Kind.TIMESTAMP),
    (Kind.INT, Kind.DURATION),
    (Kind.TIMESTAMP, Kind.INT),
    (Kind.DURATION, Kind.INT),
    (Kind.STRING, Kind.BYTES),
    (Kind.BYTES, Kind.STRING),
}
COLLECTIONS = (Kind.LIST, Kind.MAP, Kind.RECORD)
_PYTHON_TYPES: dict[Kind, Any] = {
    **{shape.kind: python_type for python_type, shape in _INFERRED},
    **dict.fromkeys((Kind.INT, Kind.DOUBLE, Kind.DECIMAL), int | float | Decimal),
    Kind.MAP: dict,
}
TOLD_BY_CLASS = frozenset({bool, int, float, Decimal, str, bytes, Timestamp, Duration})
"""For a value of just such a class, `branch_of` and `needs_cast` look at nothing else."""
_MAX_PATHS = 100

by_type_pair = lru_cache(maxsize=4096)
"""A replay asks the same question of the same two types for millions of records."""


def branch_of(value: object, written: Shape) -> Shape:
    """The type that a value other than null was written as."""
    # Where some items of a record are renamed and others hold the new name, `written` is that of the former.
    if isinstance(value, int | str if written.symbols else _PYTHON_TYPES.get(written.kind, ())):
        return written
    if isinstance(told := getattr(value, "shape", None), Shape):
        return next((each for each in written.branches if each.name == told.name), told)
    if isinstance(value, dict) and (tagged := by_tags(value, written.branches)):
        return tagged[0]
    inferred = next(shape for python_type, shape in _INFERRED if isinstance(value, python_type))
    matches = (each for each in written.branches if _HELD_AS.get(each.kind, each.kind) is inferred.kind)
    return next(matches, inferred)


def by_tags(record: dict[str, Any], among: tuple[Shape, ...]) -> list[Shape]:
    """The branches whose every tag a record bears."""
    tagged = (each for each in among if _tags(each))
    return [each for each in tagged if all(record.get(name) == text for name, text in _tags(each))]


@lru_cache(maxsize=4096)
def _tags(record: Shape) -> frozenset[tuple[str, str]]:
    """The fields that can have but one value, which is how a JSON object says its type."""
    texts = ((name, field.shape) for name, field in record.fields.items() if field.shape.name == "string")
    return frozenset((name, shape.symbols[0]) for name, shape in texts if len(shape.symbols) == 1)


def namesake(named: Shape, among: Shape) -> Shape | None:
    return next(iter(namesakes(named, among)), None)


def namesakes(named: Shape, among: Shape) -> list[Shape]:
    """The branches with the same tags, or else the same full name, that alias, or the same short name."""
    return (
        [each for each in among.alternatives if _tags(named) and _tags(each) == _tags(named)]
        or [each for each in among.alternatives if each.name == named.name]
        or [each for each in among.alternatives if named.name in each.aliases]
        or [each for each in among.alternatives if short_name(each.name) == short_name(named.name)]
    )


def counterpart(written: Shape, target: Shape) -> Shape | None:
    """The branch that a list, map or record is converted to, member by member."""
    alike = [each for each in target.alternatives if is_alike(written, each)]
    twin = namesake(written, target)
    return twin if twin in alike else next(iter(alike), None)


def is_alike(written: Shape, target: Shape) -> bool:
    """Whether every value of one type has an equal in another, looking no deeper than their tops."""
    if Kind.ANY in (written.kind, target.kind):
        return True
    if written.kind is not target.kind:
        return (written.open and target.kind is Kind.MAP) or (written.kind, target.kind) in _PROMOTIONS
    narrower = written.kind in (Kind.INT, Kind.DOUBLE) and (written.bits or 0) > (target.bits or 128)
    text_and_enum = written.name not in ("", target.name) and bool(written.symbols) != bool(target.symbols)
    return _meaning(written) == _meaning(target) and not (narrower or text_and_enum)


def _meaning(shape: Shape) -> tuple[object, ...]:
    return shape.tick, shape.local, shape.scale, shape.precision


@by_type_pair
def same_storage(written: Shape, target: Shape) -> bool:
    """Whether a cast from this one type would do nothing, in any format."""
    return any(
        is_alike(written, branch) and not _stored_apart(written, branch) for branch in target.alternatives
    )


def _stored_apart(written: Shape, target: Shape) -> bool:
    if target.kind is Kind.ANY or written.kind in COLLECTIONS:
        return False
    if written.kind is not target.kind:
        return (written.kind, target.kind) != (Kind.INT, Kind.DOUBLE)
    if written.name in ("", target.name):
        return False
    # Protobuf holds the same values in different bytes: sint32 and int32, float and double, a wrapper.
    wrapped = any(each.name.startswith("google.") for each in (written, target))
    return wrapped or (written.kind in (Kind.INT, Kind.DOUBLE) and written.name != "int")


def units_differ(written: Field | None, field: Field | None) -> bool:
    return bool(written and field and written.unit and field.unit and written.unit != field.unit)


class TypePair(NamedTuple):
    """A written type other than a union, and all that the reader takes in its place."""

    path: str
    written: Shape
    target: Shape
    units_differ: bool

    @property
    def is_converted(self) -> bool:
        return self.written.kind is Kind.ANY or not same_storage(self.written, self.target)

    @property
    def is_stranger(self) -> bool:
        """A record of a name that the reader lacks. A cast does not make one event out of another."""
        is_record = self.written.kind is Kind.RECORD and not self.is_converted
        return is_record and namesake(self.written, self.target) is None


def type_pairs(path: str, written: Field, field: Field) -> Iterator[TypePair]:
    """Those at and below a field. A pair of types is entered at its nearest paths only."""
    waiting = [(path, written, field)]
    entered: Counter[tuple[Shape, Shape]] = Counter()
    for path, written, field in waiting:
        for branch in (each for each in written.shape.alternatives if each.kind is not Kind.NULL):
            yield TypePair(path, branch, field.shape, units_differ(written, field))
            if branch.kind not in COLLECTIONS or (twin := counterpart(branch, field.shape)) is None:
                continue
            entered[branch, twin] += 1
            if entered[branch, twin] > _MAX_PATHS:
                continue
            if twin.item:
                waiting.append((path + EACH, Field(branch.item or UNKNOWN), Field(twin.item)))
            for name, inner in twin.fields.items():
                if key := written_name(branch, name, inner):
                    waiting.append((f"{path}.{name}", branch.fields.get(key, Field(UNKNOWN)), inner))


def needs_cast(value: Any, written: Shape, target: Shape) -> bool:
    if value is None or isinstance(value, Repaired):
        return False
    if isinstance(value, Measured) and not value.suits(target):
        return True
    branch = branch_of(value, written)
    of_other_field = branch is not written and written.kind in _PYTHON_TYPES
    if of_other_field or not same_storage(branch, target):
        return True
    if branch.kind not in COLLECTIONS or (inner := counterpart(branch, target)) is None:
        return False
    return any(needs_cast(*member) for _, _, *member in members(value, branch, inner))


def members(value: Any, written: Shape, target: Shape) -> Iterator[tuple[Any, str, Any, Shape, Shape]]:
    """Each part of a collection that `target` keeps: its key there, its path step, its value, both types."""
    if target.item:
        item = written.item or UNKNOWN
        if isinstance(value, dict):
            yield from ((key, "[*]", each, item, target.item) for key, each in value.items())
        else:
            yield from ((index, f"[{index}]", each, item, target.item) for index, each in enumerate(value))
    elif target.kind is Kind.RECORD:
        for name, field in target.fields.items():
            key = name if isinstance(value.get(name), Repaired) else written_name(written, name, field)
            if key is not None and key in value:
                source = written.fields.get(key)
                yield name, f".{name}", value[key], source.shape if source else UNKNOWN, field.shape
        if target.open:
            extras = (key for key in value if key not in target.fields)
            yield from ((key, "[*]", value[key], UNKNOWN, UNKNOWN) for key in extras)


def written_name(written: Shape, name: str, field: Field) -> str | None:
    """What a written record calls the reader's field; None if it cannot hold it."""
    if field.id is not None:
        for key, candidate in written.fields.items():
            if candidate.id == field.id:
                return key
    for key in (name, *field.aliases):
        if key in written.fields and (field.id is None or written.fields[key].id is None):
            return key
    return name if written.open or written.kind in (Kind.ANY, Kind.MAP) else None
