"""Repairs for a field of mixed types, after AWS Glue's resolveChoice."""

from collections.abc import Iterator, Mapping
from typing import Any

from stream_guard.contract import Repair
from stream_guard.formats.change import Risk
from stream_guard.formats.draft import Repaired
from stream_guard.rules.event_types import short_name
from stream_guard.rules.repairs.conversion import Inexact, convert
from stream_guard.rules.repairs.matching import branch_of, units_differ
from stream_guard.rules.repairs.slots import Slot, written_field
from stream_guard.rules.repairs.steps import Record, Step
from stream_guard.shape import Field, FieldPath, Kind, Shape, format_path
from stream_guard.verdict import Reason

_WORDS = {
    Kind.BOOL: ("boolean", "bool"),
    Kind.INT: ("long", "int", "integer"),
    Kind.DOUBLE: ("double", "float", "number"),
    Kind.DECIMAL: ("decimal",),
    Kind.STRING: ("string",),
    Kind.BYTES: ("bytes", "binary"),
    Kind.TIMESTAMP: ("timestamp", "date"),
    Kind.DURATION: ("duration", "time"),
    Kind.LIST: ("array",),
    Kind.MAP: ("map",),
    Kind.RECORD: ("struct", "record", "object"),
}
TYPE_WORDS = frozenset(word for words in _WORDS.values() for word in words)


def _words(shape: Shape) -> tuple[str, ...]:
    """What a column or a projection may call this type, the schema's own word first."""
    return (short_name(shape.name), *_WORDS.get(shape.kind, ()))


class _Spread(Step):
    """Puts the value into the one of several columns that is named after its type."""

    kind = "choice"
    columns: Mapping[str, tuple[str, Field]]
    """By type word."""

    @property
    def can_apply(self) -> bool:
        written = self.slot.written
        return bool(self.columns) and written is not None and not units_differ(written, self.slot.field)

    def _column(self, written: Shape) -> tuple[str, Field] | None:
        # JSON does not tell 8 from 8.0, so a whole number may go where fractions do.
        words = (*_words(written), *(_WORDS[Kind.DOUBLE] if written.kind is Kind.INT else ()))
        return next((self.columns[word] for word in words if word in self.columns), None)

    def _spread(self, value: Any) -> Record:
        row: Record = {name: None for name, field in self.columns.values() if field.shape.nullable}
        if value is not None:
            written = branch_of(value, self.written)
            if (column := self._column(written)) is None:
                raise Inexact(_no_column(written))
            row[column[0]] = convert(value, written, column[1].shape)
        return row

    def new_risks(self) -> Iterator[Risk]:
        for written in self.written.alternatives:
            if written.kind not in (Kind.ANY, Kind.NULL) and not self._column(written):
                yield Risk(Reason.CONVERSION_FAILED, self.slot.label, _no_column(written))


class MakeColumns(_Spread):
    def __init__(self, slot: Slot, repair: Repair) -> None:
        super().__init__(slot, repair)
        self.columns = columns_of(slot.way[-1].read, slot.name)

    @property
    def draft_paths(self) -> set[FieldPath]:
        return {*self.slot.draft_paths, *((*self.slot.parents, name) for name, _ in self.columns.values())}

    def apply(self, holder: Record, reading: Any) -> bool:
        key = self.slot.key or ""
        if key not in holder or isinstance(holder[key], Repaired):
            return False
        for name, value in self._spread(holder[key] if self.slot.field else holder.pop(key)).items():
            if value is not None or name not in holder:
                holder[name] = Repaired(value)
        return True

    def mends(self, risk: Risk) -> bool:
        if risk.reason is Reason.UNKNOWN_FIELD:
            return risk.path == self.slot.label
        only_one = len(self.written.alternatives) == 1 and not self.written.nullable
        filled = (
            name
            for name, field in self.columns.values()
            if field.shape.nullable or (only_one and self._column(self.written) == (name, field))
        )
        paths = {format_path((*self.slot.path[:-1], name)) for name in filled}
        always_there = self.slot.written is not None and not self.slot.written.optional
        return always_there and risk.reason is Reason.MISSING_FIELD and risk.path in paths


class MakeStruct(_Spread):
    def __init__(self, slot: Slot, repair: Repair) -> None:
        super().__init__(slot, repair)
        self.columns = {name: (name, field) for name, field in slot.target.fields.items()}

    @property
    def can_apply(self) -> bool:
        return super().can_apply and not self._is_made(self.written)

    def _is_made(self, written: Shape) -> bool:
        return written.kind is Kind.RECORD and any(written_field(written, name)[1] for name in self.columns)

    def apply(self, holder: Record, reading: Any) -> bool:
        value = holder.get(self.slot.key or "")
        already_made = isinstance(value, dict) and value.keys() <= self.columns.keys()
        if value is None or isinstance(value, Repaired) or already_made:
            return False
        self._put(holder, Repaired(self._spread(value)), self.written)
        return True

    def mends(self, risk: Risk) -> bool:
        return risk.reason is Reason.TYPE_MISMATCH and risk.path == self.slot.label


class Project(Step):
    """Keeps the values of one type. The others become null, or are left out where the reader allows."""

    kind = "choice"

    def __init__(self, slot: Slot, repair: Repair) -> None:
        super().__init__(slot, repair)
        word = (repair.choice or "").removeprefix("project:").strip()
        exact = [each for each in self.written.alternatives if short_name(each.name) == word]
        self._word = word
        self._exact = exact[0] if exact else None
        self._may_drop = slot.target.nullable or bool(slot.field and slot.field.optional)

    def _keeps(self, written: Shape) -> bool:
        if self._exact:
            return written is self._exact
        whole_as_fraction = (
            written.kind is Kind.INT and not written.bits and self._word in _WORDS[Kind.DOUBLE]
        )
        return self._word in _words(written) or whole_as_fraction

    @property
    def can_apply(self) -> bool:
        return self.slot.written is not None and not all(map(self._keeps, self.written.alternatives))

    def apply(self, holder: Record, reading: Any) -> bool:
        key = self.slot.key or ""
        value = holder.get(key)
        if value is None or isinstance(value, Repaired) or self._keeps(branch_of(value, self.written)):
            return False
        if not self._may_drop:
            raise Inexact(self._refusal)
        if self.slot.target.nullable:
            self._put(holder, None, self.written)
        else:
            del holder[key]
        return True

    def mends(self, risk: Risk) -> bool:
        return risk.reason is Reason.TYPE_MISMATCH and risk.path == self.slot.label

    def new_risks(self) -> Iterator[Risk]:
        if not self._may_drop:
            yield Risk(Reason.CONVERSION_FAILED, self.slot.label, self._refusal)

    @property
    def _refusal(self) -> str:
        return f"the value is not of type {self._word}, and the reader takes no null in its place"


def columns_of(parent: Shape, name: str) -> dict[str, tuple[str, Field]]:
    """The reader's `NAME_TYPE` fields, by type word. `price_note` is not one of `price`'s."""
    named = {column.removeprefix(f"{name}_"): (column, field) for column, field in parent.fields.items()}
    return {
        word: (column, field)
        for word, (column, field) in named.items()
        if word != column and word in (*TYPE_WORDS, short_name(field.shape.name))
    }


def _no_column(written: Shape) -> str:
    return f"the reader has no column for values of type {written.name or written.kind}"
