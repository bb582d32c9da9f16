"""What is known of every record of one version, as the reader sees it, before any has been written."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, Final

from stream_guard.rules.cel.parser import parse
from stream_guard.rules.cel.syntax import Literal
from stream_guard.rules.repairs import Repairs
from stream_guard.rules.repairs.matching import counterpart, written_name
from stream_guard.rules.repairs.steps import Cast, Step
from stream_guard.shape import EACH, Field, FieldPath, Kind, Selection, Shape, select

ABSENT: Final = object()
_MAX_RECORDS = 4096
_HELD_AS = {Kind.BOOL: bool, Kind.INT: int, Kind.STRING: str}


class Unknown(Exception):
    """The schemas leave a value open."""


@dataclass(frozen=True)
class Outline:
    """One of a version's event types, and the reader's for it."""

    written: Shape
    read: Shape
    repairs: Repairs | None = None
    entered: frozenset[FieldPath] = frozenset()
    """The lists that are taken to hold one item. Nothing is known of the others."""

    def records(self, selection: Selection) -> list[Any]:
        """Every way in which the selected fields can reach a rule. Raises Unknown."""
        return self._values(self.written, self.read, selection, ())

    def unwritten(self, selection: Selection) -> Iterator[FieldPath]:
        """The selected fields that the version lacks and no repair supplies."""
        waiting: list[tuple[Shape, Shape, Selection, FieldPath]] = [(self.written, self.read, selection, ())]
        for written, read, wanted, path in waiting:
            if written.item and read.item:
                waiting.append((written.item, read.item, wanted, (*path, EACH)))
            elif wanted is not True and written.kind is read.kind is Kind.RECORD:
                for name in (each for each in wanted if each in read.fields):
                    if self._steps_at((*path, name)):
                        continue
                    if source := _source(written, name, read.fields[name]):
                        waiting.append((source.shape, read.fields[name].shape, wanted[name], (*path, name)))
                    elif _may_lack(read.fields[name]):
                        yield (*path, name)

    def lacks(self, path: FieldPath) -> bool:
        return any(self.unwritten(select(path)))

    def _values(self, written: Shape, read: Shape, selection: Selection, path: FieldPath) -> list[Any]:
        values: list[Any] = [None] if written.nullable and read.nullable else []
        for branch in (each for each in written.alternatives if each.kind is not Kind.NULL):
            if branch.kind not in (Kind.RECORD, Kind.LIST):
                values += _scalars(branch, read)
            elif (twin := counterpart(branch, read)) is None or twin.kind is not branch.kind:
                raise Unknown
            elif selection is not True and branch.kind is Kind.RECORD:
                values += self._records(branch, twin, selection, path)
            elif path in self.entered and branch.item and twin.item:
                values += [[item] for item in self._values(branch.item, twin.item, selection, (*path, EACH))]
            else:
                raise Unknown
        if not values:
            raise Unknown
        return values

    def _records(
        self, written: Shape, read: Shape, selection: dict[str, Selection], path: FieldPath
    ) -> list[dict[str, Any]]:
        if not selection.keys() <= read.fields.keys():
            raise Unknown
        choices = [self._field(written, read, inner, (*path, name)) for name, inner in selection.items()]
        rows = list(islice(product(*choices), _MAX_RECORDS + 1))
        if len(rows) > _MAX_RECORDS:
            raise Unknown
        return [
            {name: value for name, value in zip(selection, row, strict=True) if value is not ABSENT}
            for row in rows
        ]

    def _field(self, written: Shape, read: Shape, selection: Selection, path: FieldPath) -> list[Any]:
        field = read.fields[path[-1]]
        source = _source(written, path[-1], field)
        if steps := self._steps_at(path):
            return [_set_to(steps, source, field)]
        if source is None:
            if not _may_lack(field):
                raise Unknown  # The reader refuses the record, and no rule sees it.
            return [field.default() if field.default else ABSENT]
        values = self._values(source.shape, field.shape, selection, path)
        return [*values, ABSENT] if source.optional and field.optional else values

    def _steps_at(self, path: FieldPath) -> list[Step]:
        """The repairs that may put a value there. `make_cols` fills the fields named after its own."""
        return [
            step
            for step in (self.repairs.usual.steps if self.repairs else ())
            if step.slot.way[0].written is self.written and not isinstance(step, Cast)
            if path == step.slot.path or (step.repair.choice and _is_column(path, step.slot.path))
        ]


def _is_column(path: FieldPath, source: FieldPath) -> bool:
    return path[:-1] == source[:-1] and path[-1].startswith(f"{source[-1]}_")


def _may_lack(field: Field) -> bool:
    return field.optional or field.default is not None


def _source(written: Shape, name: str, field: Field) -> Field | None:
    """An open JSON object could hold a field that it does not declare, but its producers send none."""
    key = written_name(written, name, field)
    return None if key is None else written.fields.get(key)


def _scalars(written: Shape, read: Shape) -> list[Any]:
    if written.kind is read.kind is Kind.BOOL:
        return [True, False]
    if written.kind is not read.kind or not (values := written.symbols or written.constants):
        raise Unknown
    if not read.symbols:
        return list(values)
    if read.other_symbol is None and not set(values) <= set(read.symbols):
        raise Unknown
    return [each if each in read.symbols else read.other_symbol for each in values]


def _set_to(steps: list[Step], source: Field | None, field: Field) -> Any:
    """The literal that a `set` gives to every record."""
    repair = steps[-1].repair
    if repair.set is None or not (repair.when == "always" or (source is None and len(steps) == 1)):
        raise Unknown
    literal = parse(repair.set)
    if not isinstance(literal, Literal) or type(literal.value) is not _HELD_AS.get(field.shape.kind):
        raise Unknown
    return literal.value
