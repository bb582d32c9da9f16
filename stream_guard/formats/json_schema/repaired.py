"""Turns a draft that repairs have edited back into plain JSON values."""

from decimal import Decimal
from typing import Any

from stream_guard.formats.draft import Repaired
from stream_guard.formats.json_schema.text import Flaw, Steps
from stream_guard.shape import Duration, Timestamp
from stream_guard.verdict import Reason


def without_marks(value: Any, steps: Steps = ()) -> Any:
    """A copy of a draft's record, or a Flaw if a repair gave a value that JSON has no exact form for."""
    if isinstance(value, Repaired):
        value = value.value
    if isinstance(value, dict | list):
        plain: Any = {} if isinstance(value, dict) else [None] * len(value)
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(value, dict) and not isinstance(step, str):
                return Flaw(Reason.CONVERSION_FAILED, steps, "JSON has no keys other than text")
            plain[step] = without_marks(member, (*steps, step))
            if isinstance(plain[step], Flaw):
                return plain[step]
        return plain
    if isinstance(value, float):
        value = Decimal(repr(value))
    if isinstance(value, Decimal) and not value.is_finite():
        return Flaw(Reason.CONVERSION_FAILED, steps, "JSON has no NaN and no infinity")
    if isinstance(value, bytes | Timestamp | Duration):
        return Flaw(Reason.CONVERSION_FAILED, steps, "JSON has no bytes and no times; convert with string()")
    return value
