"""Spares a delete whose `before` holds blanks where a repair expects values.

Unless a PostgreSQL table has REPLICA IDENTITY FULL, a delete tells only its key. Debezium fills the other
columns with null, or with "" if they cannot be null, and no repair can make a number of those.
"""

from contextlib import suppress
from typing import Any

from stream_guard.formats.draft import put_repaired
from stream_guard.rules.cdc.envelope import DELETE, op_of
from stream_guard.rules.cdc.row_repairs import BeforeRepair
from stream_guard.rules.repairs.conversion import Inexact, convert
from stream_guard.rules.repairs.matching import UNKNOWN
from stream_guard.rules.repairs.steps import Record, Step

_BLANKS = ("", 0, "1970-01-01T00:00:00Z", "1970-01-01T00:00:00", "1970-01-01")


def carry_blank(step: Step, holder: Record, event: Any) -> bool:
    """For a step that failed: if it met such a blank, put in one of the reader's type, and say so."""
    slot = step.slot
    if not isinstance(step.repair, BeforeRepair) or op_of(event) != DELETE or slot.field is None:
        return False
    if holder.get(slot.key or "") not in (None, ""):
        return False
    for blank in (None,) if slot.target.nullable else (*slot.target.symbols[:1], *_BLANKS):
        with suppress(Inexact):
            put_repaired(holder, slot.key, slot.name, convert(blank, UNKNOWN, slot.target))
            return True
    return False
