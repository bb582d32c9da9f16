"""The embedded schema for a payload that repairs or a view have changed.

A field keeps its written type for as long as its values fit, so that a sink sees no needless change.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Final, NamedTuple

from stream_guard.formats.draft import Repaired
from stream_guard.formats.json_schema.branches import narrowed
from stream_guard.formats.json_schema.connect.measures import Measure, Measures, Scale, TimeUnit, clash
from stream_guard.formats.json_schema.connect.plan import Renames
from stream_guard.formats.json_schema.connect.scalars import fits, readers_types
from stream_guard.formats.json_schema.connect.types import ConnectType
from stream_guard.formats.json_schema.place import NO_DEFAULT, SchemaPlace
from stream_guard.formats.json_schema.text import Flaw, Steps
from stream_guard.shape import EACH, FieldPath
from stream_guard.verdict import Reason

_ABSENT: Final = object()
_TEXT = ConnectType("string")
_DEEPEST_GUESS = 4
"""A null has its type from the reader alone, which may be recursive, as no Connect schema can be."""


class _Cell(NamedTuple):
    """One value of a field. A field inside an array has many, and one type must hold them all."""

    value: Any
    marked: Any
    """The same, with the marks that repairs left."""
    before: Any
    is_repaired: bool
    place: SchemaPlace
    steps: Steps

    @property
    def is_new(self) -> bool:
        """If not, it still means what the embedded schema says."""
        return self.before is _ABSENT or self.is_repaired

    def member(self, key: str | int, old_key: str | int | None = None) -> "_Cell":
        marked = self.marked[key]
        try:
            before = self.before[key if old_key is None else old_key]
        except (LookupError, TypeError):
            before = _ABSENT
        is_marked = isinstance(marked, Repaired)
        return _Cell(
            value := self.value[key],
            marked.value if is_marked else marked,
            before,
            is_marked or self.is_repaired,
            narrowed(self.place.member(key), value),
            (*self.steps, key),
        )


class _Untypable(Exception):
    def __init__(self, cell: _Cell, why: str) -> None:
        self.flaw = Flaw(Reason.CONVERSION_FAILED, cell.steps, why)


class Retyping:
    def __init__(self, reader: SchemaPlace, measures: Measures, renames: Renames, is_view: bool) -> None:
        self._reader = reader
        self._measures = measures
        self._renames = renames
        self._is_view = is_view

    def schema_for(self, written: ConnectType, before: Any, record: Any, marked: Any) -> ConnectType | Flaw:
        """`before` is the payload as it was written, and `marked` is `record` with its Repaired marks."""
        root = _Cell(record, marked, before, False, narrowed(self._reader, record), ())
        try:
            return self._type(written, self._reader, (), [root])
        except _Untypable as failure:
            return failure.flaw

    def _type(
        self, written: ConnectType | None, place: SchemaPlace, path: FieldPath, cells: list[_Cell]
    ) -> ConnectType:
        """`place` speaks for the reader where no value does, as under a null."""
        live = [cell for cell in cells if cell.value is not None]
        if live:
            place = live[0].place
        else:
            place = next((each for each in place.variants if each.stated_types != {"null"}), place)
        found = self._of_values(written, place, path, live)
        if written and found.stated == written.stated and not any(cell.is_new for cell in cells):
            return written
        # The converter reads null as the default, which would undo a repair that sets null.
        nulled = any(cell.value is None and cell.before is not None for cell in cells)
        notes = found.notes
        if nulled or not written or found.stated != written.stated:
            notes = {key: value for key, value in notes.items() if key != "default"}
        has_null = len(live) < len(cells) and "default" not in notes
        return replace(found, optional=has_null or bool(written and written.optional), notes=notes)

    def _of_values(
        self, written: ConnectType | None, place: SchemaPlace, path: FieldPath, live: list[_Cell]
    ) -> ConnectType:
        held = {type(cell.value) if isinstance(cell.value, dict | list) else None for cell in live}
        if len(held) > 1:
            raise _Untypable(live[0], "Connect has no one type for all the values of this field")
        if held == {None}:
            return self._scalar(written, place, live)
        json_type = ("object" if held == {dict} else "array") if live else _usual_type(written, place)
        if written and written.json_type != json_type:
            written = None
        if json_type == "array":
            return self._array(written, place, path, live)
        if json_type != "object":
            return written or next(readers_types(place, self._measures.at(place), None, []))
        is_map = written.kind == "map" if written else bool(place.rest.roots and not place.is_record)
        return self._map(written, place, path, live) if is_map else self._struct(written, place, path, live)

    def _scalar(self, written: ConnectType | None, place: SchemaPlace, live: list[_Cell]) -> ConnectType:
        new = [cell for cell in live if cell.is_new]
        if written and not new:
            return written
        stated = self._measures.at(place)
        values = [cell.value for cell in live]
        if written and clash(written.measure, stated):
            if isinstance(written.measure, TimeUnit) and any(0 != cell.value == cell.before for cell in new):
                return written  # A cast of its parent did not reach it, so it is still a mismatch.
            if len(new) < len(live):
                old = next(cell for cell in live if not cell.is_new)
                raise _Untypable(old, "some values of this field are in the writer's unit; add a cast")
        elif (
            written
            and _means_the_same(written, stated, new)
            and fits(written, values, [cell.value for cell in new])
        ):
            return written
        for candidate in readers_types(place, stated, written, values):
            if fits(candidate, values, values):
                return candidate
        raise _Untypable(new[0], f"the value does not fit {stated or 'any type that Connect has'}")

    def _array(
        self, written: ConnectType | None, place: SchemaPlace, path: FieldPath, live: list[_Cell]
    ) -> ConnectType:
        items = [cell.member(index) for cell in live for index in range(len(cell.value))]
        if written and written.is_pairs and not any(written.misfit(cell.value) for cell in live):
            pair = place.items[-1]
            members = {
                name: self._type(part, pair.member(at), (*path, EACH), [item.member(at) for item in items])
                for at, (name, part) in enumerate(written.members.items())
            }
            if members["keys"].kind != "string":
                return replace(written, members=members)
        array = written if written and written.kind == "array" else ConnectType("array")
        item = self._type(array.members.get("items"), place.items[-1], (*path, EACH), items)
        return replace(array, members={"items": item})

    def _map(
        self, written: ConnectType | None, place: SchemaPlace, path: FieldPath, live: list[_Cell]
    ) -> ConnectType:
        written = written or ConnectType("map", members={"keys": _TEXT})
        renames = self._renames.get(path, {})
        cells = [cell.member(key, _old_name(key, cell, renames)) for cell in live for key in cell.value]
        values = self._type(written.members.get("values"), place.rest, (*path, EACH), cells)
        return replace(written, members={**written.members, "values": values})

    def _struct(
        self, written: ConnectType | None, place: SchemaPlace, path: FieldPath, live: list[_Cell]
    ) -> ConnectType:
        renames = self._renames.get(path, {})
        members = written.members if written else {}
        held: dict[str, list[_Cell]] = {}
        for cell in live:
            for name in cell.value:
                held.setdefault(name, []).append(cell)
        fields = {}
        for name, was in self._fields(written, place, renames, live):
            holders = held.get(name, [])
            old_names = [_old_name(name, cell, renames) for cell in holders]
            cells = [cell.member(name, old) for cell, old in zip(holders, old_names, strict=True)]
            if any(old != name and members.get(old) is not was for old in old_names):
                raise _Untypable(cells[0], "the embedded schema declares both the old name and the new")
            member = (holders[0].place if holders else place).member(name)
            if was is None and cells and not any(cell.is_new for cell in cells):
                continue  # It was in the payload but not in the embedded schema, and so it stays.
            if was is None and not cells and len(path) >= _DEEPEST_GUESS:
                continue
            found = self._type(was, member, (*path, name), cells)
            may_lack = was is None and (name not in place.required or member.accepts(None))
            if not found.takes_null and (may_lack or len(holders) < len(live)):
                found = replace(found, optional=True)
            fields[name] = found
        return replace(written or ConnectType("struct"), members=fields)

    def _fields(
        self, written: ConnectType | None, place: SchemaPlace, renames: Mapping[str, str], live: list[_Cell]
    ) -> Iterator[tuple[str, ConnectType | None]]:
        """Each field of the new struct, with the type that it was written as."""
        held = {name: None for cell in live for name in cell.value}
        held_before = {name for cell in live if isinstance(cell.before, dict) for name in cell.before}
        members = written.members if written else {}
        kept: dict[str, ConnectType | None] = {}
        for name, member in members.items():
            new = renames.get(name, name)
            is_moved = name not in held and new not in members and new not in kept
            is_removed = name in held_before or (self._is_view and not place.everything.knows(name))
            if is_moved or name in held or not is_removed:
                kept[new if is_moved else name] = member
        yield from kept.items()
        if not live:
            defaulted = (name for name in place.names if place.member(name).default is not NO_DEFAULT)
            held = dict.fromkeys(place.names if not written else defaulted if self._is_view else ())
        yield from ((name, None) for name in held if name not in kept)


def _old_name(name: str, holder: _Cell, renames: Mapping[str, str]) -> str:
    before = holder.before if isinstance(holder.before, dict) else {}
    olds = (old for old, new in renames.items() if new == name and old in before)
    return name if name in before else next(olds, name)


def _usual_type(written: ConnectType | None, place: SchemaPlace) -> str | None:
    if written:
        return written.json_type
    types = place.stated_types - {"null"}
    return next(iter(types)) if len(types) == 1 else "object" if place.names else None


def _means_the_same(written: ConnectType, stated: Measure | None, new: list[_Cell]) -> bool:
    """Whether the written type's logical name is still true of values that repairs have set."""
    if isinstance(written.measure, Scale):
        # Text in place of an amount is no base64, though it may look like it.
        return not any(isinstance(cell.value, str) and not isinstance(cell.before, str) for cell in new)
    if isinstance(written.measure, TimeUnit) and stated is None:
        return all(cell.before in (None, _ABSENT, cell.value) for cell in new)
    return True
