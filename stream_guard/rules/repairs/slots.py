"""Where a reader's field lies in the records of one writer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stream_guard.rules.repairs.matching import UNKNOWN, by_tags, namesakes, written_name
from stream_guard.shape import EACH, Field, FieldPath, Kind, Shape, format_path

UNDECLARED = Field(UNKNOWN, optional=True)
_CONTAINERS = (Kind.RECORD, Kind.MAP, Kind.LIST, Kind.ANY)


@dataclass(frozen=True)
class Pairing:
    """A written record, list or map, and the reader's type for it. Either may be one branch of a union."""

    written: Shape
    read: Shape
    rivals: tuple[Shape, ...]
    """All of the union's branches: the writer's, or the reader's where no writer says."""

    def describes(self, value: Any, event_type: str | None = None) -> bool:
        if len(self.rivals) > 1 and isinstance(value, dict):
            if isinstance(told := getattr(value, "shape", None), Shape):
                return told.name == self.written.name
            if tagged := by_tags(value, self.rivals):
                return self.written in tagged or self.read in tagged
        return event_type in (None, self.read.name)


@dataclass(frozen=True)
class Slot:
    """A reader's field in one kind of written record. Under a union there is a slot for each branch."""

    path: FieldPath
    """By the reader's names."""
    way: tuple[Pairing, ...]
    """From the whole record down to the one that holds it."""
    parents: FieldPath
    """The steps between those, by a draft's names."""
    key: str | None
    """Its name in that record; None if this writer never has it."""
    written: Field | None
    field: Field | None
    """None if the reader does not declare it, like the source of `make_cols`."""

    @cached_property
    def name(self) -> str:
        return self.path[-1]

    @cached_property
    def target(self) -> Shape:
        return self.field.shape if self.field else UNKNOWN

    @property
    def draft_paths(self) -> set[FieldPath]:
        return {(*self.parents, name) for name in (self.key, self.name) if name}

    @property
    def label(self) -> str:
        return format_path(self.path)


def find_slots(
    path: FieldPath, writer: Shape, reader: Shape, way: tuple[Pairing, ...] = (), parents: FieldPath = ()
) -> Iterator[Slot]:
    """There is none if either side lacks the field's parent."""
    name = path[len(way)]
    for pairing in pairings(writer, reader):
        written, read, further = pairing.written, pairing.read, (*way, pairing)
        if name == EACH:
            if read.item and (written.item or written.kind is Kind.ANY):
                yield from find_slots(path, written.item or UNKNOWN, read.item, further, (*parents, EACH))
        elif read.kind is Kind.RECORD and written.kind is not Kind.LIST:
            field = read.fields.get(name)
            key, source = written_field(written, name, field or UNDECLARED)
            if len(further) == len(path):
                yield Slot(path, further, parents, key, source, field)
            elif key and source and field:
                yield from find_slots(path, source.shape, field.shape, further, (*parents, key))


def pairings(writer: Shape, reader: Shape) -> Iterator[Pairing]:
    rivals = (reader if writer.kind is Kind.ANY else writer).alternatives
    for written in (each for each in writer.alternatives if each.kind in _CONTAINERS):
        for read in namesakes(written, reader) or reader.alternatives:
            yield Pairing(written, read, rivals)


def written_field(record: Shape, name: str, field: Field = UNDECLARED) -> tuple[str | None, Field | None]:
    """The name and type that a written record has for the reader's `field`."""
    key = written_name(record, name, field)
    return key, record.fields.get(key, UNDECLARED) if key else None
