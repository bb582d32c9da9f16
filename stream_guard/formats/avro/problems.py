"""What can be wrong with an Avro value, and how that becomes a fault with a path."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from stream_guard.formats import base
from stream_guard.shape import EACH
from stream_guard.verdict import MAX_DECIMAL_DIGITS, MAX_DEPTH, MAX_ITEMS, Fault, Reason


@dataclass(eq=False, slots=True)
class Problem:
    """A fault that does not yet know where it is."""

    reason: Reason
    detail: str


@dataclass(eq=False, slots=True)
class Member:
    """A record's field as one step of a path."""

    name: str
    """The reader's name for it, or the writer's if the reader lacks it."""
    written: str | None
    """The writer's name for it, unless the writer lacks it."""


Steps: TypeAlias = tuple[Member | int | bytes, ...]
"""From the root down: fields, array indexes and map keys."""


def locate(problem: Problem, steps: Steps) -> Fault:
    path = "$" + "".join(_step(step, reveal=False) for step in steps)
    revealed = "$" + "".join(_step(step, reveal=True) for step in steps)
    return Fault(problem.reason, path, problem.detail, revealed_path=revealed if revealed != path else None)


locate_again = lru_cache(maxsize=1024)(locate)
"""For paths without map keys: a bad producer repeats one fault for every record."""


def _step(step: Member | int | bytes, reveal: bool) -> str:
    if isinstance(step, Member):
        return f".{step.name}"
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step.decode()}" if reveal else EACH


TRUNCATED = Problem(Reason.MALFORMED_PAYLOAD, "the message ends inside this value")
NEGATIVE_LENGTH = Problem(Reason.MALFORMED_PAYLOAD, "the length is negative")
TOO_WIDE = {bits: Problem(Reason.MALFORMED_PAYLOAD, f"the integer is over {bits} bits") for bits in (32, 64)}
BAD_INDEX = Problem(Reason.MALFORMED_PAYLOAD, "the writer has no branch or symbol with this index")
BAD_BOOLEAN = Problem(Reason.MALFORMED_PAYLOAD, "a boolean is neither 0 nor 1")
BAD_UTF8 = Problem(Reason.MALFORMED_PAYLOAD, "the text is not UTF-8")
BAD_BLOCK_SIZE = Problem(Reason.MALFORMED_PAYLOAD, "a block's stated size is not that of its items")

BAD_UUID = Problem(Reason.INVALID_VALUE, "the text is not a UUID")
OUTSIDE_THE_DAY = Problem(Reason.INVALID_VALUE, "the time is outside the day")
KEY_TWICE = Problem(Reason.INVALID_VALUE, "the map has a key twice")
BAD_DECIMAL = Problem(Reason.INVALID_VALUE, "the bytes are not a decimal")

MISSING = Problem(Reason.MISSING_FIELD, "the writer lacks this field, and the reader has no default for it")
DROPPED = Problem(Reason.MISSING_FIELD, base.DROPPED)
UNKNOWN = Problem(Reason.UNKNOWN_FIELD, "the reader does not declare this field")

TOO_DEEP = Problem(Reason.LIMIT_EXCEEDED, f"the record is nested more than {MAX_DEPTH} deep")
TOO_MANY_ITEMS = Problem(Reason.LIMIT_EXCEEDED, f"the record holds more than {MAX_ITEMS:,} items")
TOO_MANY_DIGITS = Problem(Reason.LIMIT_EXCEEDED, f"the decimal has more than {MAX_DECIMAL_DIGITS:,} digits")
TOO_MUCH_ADDED = Problem(Reason.LIMIT_EXCEEDED, "defaults and fields without bytes add more than 16 MiB")

TOO_LARGE = Fault(Reason.LIMIT_EXCEEDED, None, "the record is larger than 16 MiB")
TRAILING_BYTES = Fault(Reason.TRAILING_BYTES, None, "bytes remain after the record")
