"""Each kind of repair, bound to one writer: what it does to a record, and which risks it takes away."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from stream_guard.contract import Repair
from stream_guard.errors import ContractError
from stream_guard.formats.base import Rename
from stream_guard.formats.change import Risk
from stream_guard.formats.draft import Repaired, put_repaired
from stream_guard.rules.cdc.envelope import UNAVAILABLE, is_unavailable
from stream_guard.rules.cdc.row_repairs import RowRepair
from stream_guard.rules.repairs.conversion import Conversion, Inexact, conversion_of, convert, convertible
from stream_guard.rules.repairs.matching import (
    TOLD_BY_CLASS,
    UNKNOWN,
    TypePair,
    branch_of,
    needs_cast,
    type_pairs,
)
from stream_guard.rules.repairs.slots import Slot, written_field
from stream_guard.shape import EACH, FieldPath, Kind, Selection, Shape, format_path, merge, select
from stream_guard.verdict import Reason

Record = dict[str, Any]
_MISMATCHES = (Reason.TYPE_MISMATCH, Reason.SEMANTIC_MISMATCH)
_ANY_ITEM = r"(?:\[[\d*]+\]|\..+?)"


class Step(ABC):
    """One repair at one slot."""

    kind: str
    read: Callable[[Record], Any] | None = None
    """Gives what `apply` needs from the record as written, before any repair."""

    def __init__(self, slot: Slot, repair: Repair) -> None:
        self.slot = slot
        self.repair = repair
        self.written = slot.written.shape if slot.written else UNKNOWN
        self.label = f"{self.kind}:{slot.label[2:]}"
        self.known: dict[type, Conversion] = {}
        """For the classes of value that `apply` always converts, how it does. It is then no longer asked."""

    @property
    @abstractmethod
    def can_apply(self) -> bool:
        """False if no record of this writer can need it, which keeps the writer on the fast path."""

    @property
    def draft_paths(self) -> set[FieldPath]:
        return self.slot.draft_paths

    @property
    def drafted(self) -> Selection:
        """The fields that it looks at, by the writer's names."""
        if isinstance(self.repair, RowRepair):
            return True
        return merge(*(select(path[:1]) for path in self.draft_paths))

    @abstractmethod
    def apply(self, holder: Record, reading: Any) -> bool:
        """Whether it changed the record that holds the field. Raises Inexact."""

    @abstractmethod
    def mends(self, risk: Risk) -> bool: ...

    def new_risks(self) -> Iterator[Risk]:
        yield from ()

    def _put(self, holder: Record, value: Any, written: Shape) -> None:
        put_repaired(holder, self.slot.key, self.slot.name, convert(value, written, self.slot.target))


class Cast(Step):
    """Converts what is stored otherwise than the reader stores it. The rest is left to the resolver."""

    kind = "cast"

    @property
    def can_apply(self) -> bool:
        # A cast knows nothing of units, and must not hide that they differ.
        return bool(self._converted) and not any(pair.units_differ for pair in self._pairs)

    def apply(self, holder: Record, reading: Any) -> bool:
        value, target = holder.get(self.slot.key or ""), self.slot.target
        if not needs_cast(value, self.written, target):
            return False
        self._put(holder, value, self.written)
        if type(value) in TOLD_BY_CLASS:
            self.known[type(value)] = conversion_of(branch_of(value, self.written), target)
        return True

    def mends(self, risk: Risk) -> bool:
        return (
            risk.reason in _MISMATCHES
            and any(_is_within(risk, pair.path) for pair in self._converted)
            and not any(pair.is_stranger and pair.path == risk.path for pair in self._pairs)
        )

    def new_risks(self) -> Iterator[Risk]:
        for path, written, target, _ in self._converted:
            if not convertible(written, target):
                detail = f"{written.name} cannot be cast to {target.name or target.kind}"
                yield Risk(Reason.CONVERSION_FAILED, path, detail)

    @cached_property
    def _pairs(self) -> list[TypePair]:
        slot = self.slot
        return list(type_pairs(slot.label, slot.written, slot.field)) if slot.written and slot.field else []

    @cached_property
    def _converted(self) -> list[TypePair]:
        return [pair for pair in self._pairs if pair.is_converted]


class Move(Step):
    """A draft's part in a rename: the value goes under its new name as it is."""

    kind = "rename_from"

    def __init__(self, slot: Slot, repair: Repair) -> None:
        super().__init__(slot, repair)
        assert repair.rename_from and slot.field
        holder, old_name = slot.way[-1].written, repair.rename_from
        self._old_name = old_name
        self._source = written_field(holder, old_name)[1]
        # An id alone makes the match where the reader's name is that of another written field.
        self._new_key = slot.key or (old_name if slot.name in holder.fields else slot.name)
        self.old_path = (*slot.parents, old_name)
        self.paths = format_path((*slot.path[:-1], old_name))[2:], slot.label[2:]
        self.is_declared = old_name in holder.fields
        self.is_contested = self.is_declared and slot.key in holder.fields
        """Whether the writer declares both names, so that each record decides."""
        way = zip((each.written.name for each in slot.way), self.old_path, strict=True)
        self.rename = Rename(tuple(way), self._new_key, slot.field.id)

    @property
    def can_apply(self) -> bool:
        has_room = self.slot.written is None or self.slot.written.optional
        return self._source is not None and has_room and self.slot.key != self._old_name

    @property
    def draft_paths(self) -> set[FieldPath]:
        return {*self.slot.draft_paths, self.old_path}

    def apply(self, holder: Record, reading: Any) -> bool:
        if self._old_name not in holder or self.slot.key in holder:
            return False
        holder[self._new_key] = holder.pop(self._old_name)
        return True

    def mends(self, risk: Risk) -> bool:
        if risk.reason is Reason.UNKNOWN_FIELD:
            return risk.path == f"$.{self.paths[0]}"
        always_there = self._source is not None and not self._source.optional
        return always_there and risk.reason is Reason.MISSING_FIELD and risk.path == self.slot.label

    def in_path(self, path: str) -> str:
        """A fault's path, with the new name for the old."""
        parents = "".join(_ANY_ITEM if each == EACH else re.escape(f".{each}") for each in self.slot.parents)
        old = rf"^(\$(?:\[\d+\])?{parents}\.){re.escape(self._old_name)}(?=$|[.\[])"
        return re.sub(old, lambda found: found[1] + self.slot.name, path)

    def undone(self, sample: Any, depth: int = 0) -> Any:
        """A sample of the writer with the new name, as one of the writer with the old."""
        type_name, key = self.rename.way[depth]
        if isinstance(sample, list):
            return [self.undone(each, depth + 1) for each in sample] if key == EACH else sample
        if not isinstance(sample, dict):
            return sample
        if sample.keys() == {type_name}:  # Avro's way to name a branch.
            return {type_name: self.undone(sample[type_name], depth)}
        if depth == len(self.slot.parents):
            return _with_key(sample, self._new_key, self._old_name)
        return {
            name: self.undone(each, depth + 1) if key in (name, EACH) else each
            for name, each in sample.items()
        }


class Set(Step):
    kind = "set"

    def __init__(self, slot: Slot, repair: Repair, record: Shape) -> None:
        from stream_guard.rules.cel import EvaluationError, compile_expression

        super().__init__(slot, repair)
        assert repair.set is not None
        self.read, self._when = self._evaluate, repair.when
        self._keeps_placeholder = isinstance(repair, RowRepair) and UNAVAILABLE not in repair.set
        self._cannot_evaluate = EvaluationError
        self._unfit: str | None = None
        try:
            self._expression = compile_expression(repair.set, record)
        except ContractError as error:
            # The contract loaded, so it suits another writer; only records that need it can fail.
            self._unfit = f"the expression does not suit this writer: {error}"

    @property
    def can_apply(self) -> bool:
        written = self.slot.written
        if self._when == "missing":
            return written is None or written.optional
        if self._when == "is_null":
            return written is not None and (written.shape.nullable or written.shape.kind is Kind.NULL)
        return True

    @property
    def drafted(self) -> Selection:
        return super().drafted if self._unfit else merge(super().drafted, self._expression.selection)

    def _evaluate(self, record: Record) -> Any:
        if self._unfit:
            return Inexact(self._unfit)
        try:
            return self._expression.evaluate(record)
        except self._cannot_evaluate as error:
            return Inexact(f"the expression cannot be evaluated: {error}")

    def apply(self, holder: Record, reading: Any) -> bool:
        key = self.slot.name if isinstance(holder.get(self.slot.name), Repaired) else self.slot.key or ""
        if self._when == "missing" and key in holder:
            return False
        if self._when == "is_null" and holder.get(key, ...) is not None:
            return False
        if self._keeps_placeholder and is_unavailable(holder.get(key)):
            return False
        if isinstance(reading, Inexact):
            raise reading
        self._put(holder, reading, UNKNOWN)
        return True

    def mends(self, risk: Risk) -> bool:
        if self._when == "always":
            return _is_within(risk, self.slot.label)
        reason = Reason.MISSING_FIELD if self._when == "missing" else Reason.NULL_NOT_ALLOWED
        return risk.reason is reason and risk.path == self.slot.label

    def new_risks(self) -> Iterator[Risk]:
        if self._unfit:
            yield Risk(Reason.CONVERSION_FAILED, self.slot.label, self._unfit)


def _is_within(risk: Risk, path: str) -> bool:
    return risk.path == path or risk.path.startswith((f"{path}.", f"{path}["))


def _with_key(record: Record, old: str, new: str) -> Record:
    return {new if key == old else key: value for key, value in record.items()}
