"""Turns a value into the reader's type, exactly or not at all."""

import math
import re
import struct
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

from stream_guard.formats.base import Measured
from stream_guard.formats.draft import Repaired
from stream_guard.rules.repairs.matching import (
    COLLECTIONS,
    branch_of,
    by_type_pair,
    is_alike,
    members,
    namesake,
    same_storage,
)
from stream_guard.shape import Duration, Kind, Shape, Timestamp
from stream_guard.verdict import MAX_DECIMAL_DIGITS

_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,4})?")
_MOMENT = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"(?:[Tt ]([0-9]{2}:[0-9]{2}:[0-9]{2})(?:\.([0-9]{1,9}))?([Zz]|[+-][0-9:]{5})?)?"
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = 10**9
_DAY = 86_400 * _SECOND
_ROOMY = Context(prec=3 * MAX_DECIMAL_DIGITS)

Conversion: TypeAlias = tuple[Callable[[Any, Shape, Shape], Any], Shape, Shape]
"""A function, and the two types to give it after the value."""


class Inexact(Exception):
    """The value has no equal in the reader's type. The message never quotes it."""

    def __init__(self, why: str, below: str = "") -> None:
        super().__init__(why)
        self.below = below
        """The path from the converted value down to the part at fault."""


def convert(value: Any, written: Shape, target: Shape) -> Any:
    """Raises Inexact. Null stays null, for the reader to judge."""
    if isinstance(value, Repaired):
        return value.value
    if value is None:
        return None
    if isinstance(value, Measured) and (value := value.cast_to(target)) is None:
        raise Inexact("the value has no exact equal in the reader's unit or scale")
    function, branch, target = conversion_of(branch_of(value, written), target)
    return function(value, branch, target)


@by_type_pair
def conversion_of(branch: Shape, target: Shape) -> Conversion:
    """Raises Inexact if no value of that one type can be converted."""
    if not target.branches:
        return _converter(branch, target), branch, target
    alike = sum(each.kind is branch.kind for each in target.branches) > 1 and branch.name
    return _keep_branch if alike else _first_that_fits, branch, target


@by_type_pair
def _nearest_first(written: Shape, target: Shape) -> list[Shape]:
    return sorted(target.branches, key=lambda each: not same_storage(written, each))


def _first_that_fits(value: Any, written: Shape, target: Shape) -> Any:
    failures = []
    for each in _nearest_first(written, target):
        try:
            return _convert(value, written, each)
        except Inexact as failure:
            failures.append(failure)
    raise failures[0]


def _keep_branch(value: Any, written: Shape, target: Shape) -> Any:
    """Among branches that look alike, only the name keeps a debit from turning into a credit."""
    twin = namesake(written, target)
    if twin is None and written.kind is Kind.RECORD:
        raise Inexact(f"the reader has no type {written.name} here")
    if twin is None:
        return _first_that_fits(value, written, target)
    converted = _convert(value, written, twin)
    plain: type = type(converted)
    tagged = _with_attributes(plain)(converted)
    tagged.shape = twin
    return tagged


@cache
def _with_attributes(plain: type) -> Any:
    return type(plain.__name__, (plain,), {})


@by_type_pair
def convertible(written: Shape, target: Shape) -> bool:
    """Whether some values of this one type have an equal in `target`."""
    return any(
        is_alike(written, each)
        or (written.kind in _SOURCES.get(each.kind, ()) and _same_clock(written, each))
        for each in target.alternatives
    )


def _convert(value: Any, written: Shape, target: Shape) -> Any:
    return _converter(written, target)(value, written, target)


@by_type_pair
def _converter(written: Shape, target: Shape) -> Callable[[Any, Shape, Shape], Any]:
    if target.kind is Kind.ANY:
        return lambda value, *_: value
    if not convertible(written, target) or (target.kind in COLLECTIONS) != (written.kind in COLLECTIONS):
        raise Inexact(f"{written.name or written.kind} cannot become {target.name or target.kind}")
    return _SCALARS.get(target.kind, _to_collection)


def _to_collection(value: Any, written: Shape, target: Shape) -> Any:
    converted = {}
    for key, step, member, member_written, member_target in members(value, written, target):
        try:
            converted[key] = convert(member, member_written, member_target)
        except Inexact as failure:
            raise Inexact(str(failure), step + failure.below) from None
    return list(converted.values()) if target.kind is Kind.LIST else converted


def _same_clock(written: Shape, target: Shape) -> bool:
    """A wall-clock reading is no instant without a time zone. A computed time has no name, and suits both."""
    return written.kind is not target.kind or not written.name or written.local == target.local


def _number(value: Any, written: Shape) -> Decimal:
    if isinstance(value, Timestamp | Duration):
        return Decimal(value // written.tick)
    if isinstance(value, str) and not (len(value) <= 2 * MAX_DECIMAL_DIGITS and _NUMBER.fullmatch(value)):
        raise Inexact("the text is not a plain number")
    number = _as_written(value, written.bits) if isinstance(value, float) else Decimal(value)
    if not number.is_finite():
        raise Inexact("the number is not finite")
    if abs(number.adjusted()) >= MAX_DECIMAL_DIGITS:
        raise Inexact(f"the number has more than {MAX_DECIMAL_DIGITS} digits")
    return number


def _as_written(value: float, bits: int | None) -> Decimal:
    """The shortest decimal that gives this float: the 0.1 that was meant, not its binary neighbour."""
    if value.is_integer() and abs(value) < 2**64:
        return Decimal(int(value))
    if bits == 32 and math.isfinite(value):
        texts = (f"{value:.{digits}g}" for digits in range(1, 18))
        return Decimal(next(text for text in texts if _single(float(text)) == value))
    return Decimal(float.__repr__(value))


def _single(value: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        return math.inf


def _whole(value: Any, written: Shape) -> int:
    number = _number(value, written)
    if number != int(number):
        raise Inexact("the number has a fraction")
    return int(number)


def _to_int(value: Any, written: Shape, target: Shape) -> int:
    only_digits = isinstance(value, str) and len(value) < 20 and value.isascii() and value.isdigit()
    whole = int(value) if only_digits else _whole(value, written)
    if target.bits:
        fits = whole >> target.bits - 1 in (0, -1) if target.signed else not whole >> target.bits
        if not fits:
            raise Inexact(f"the number does not fit in {target.name}")
    return whole


def _to_double(value: Any, written: Shape, target: Shape) -> float | int | Decimal:
    if isinstance(value, float) and target.bits and (written.bits or 64) <= target.bits:
        return float(value)
    number = _number(value, written)
    if target.bits is None:
        return number
    nearest = _single(float(number)) if target.bits == 32 else float(number)
    if not math.isfinite(nearest) or number not in (Decimal(nearest), _as_written(nearest, target.bits)):
        raise Inexact(f"the number has more digits than {target.name} holds")
    return nearest


def _to_decimal(value: Any, written: Shape, target: Shape) -> Decimal:
    number = _number(value, written)
    if target.scale is None:
        return number
    unscaled = Fraction(number) * 10**target.scale
    if unscaled.denominator != 1:
        raise Inexact(f"the number has more than {target.scale} decimal places")
    if target.precision and abs(unscaled.numerator) >= 10**target.precision:
        raise Inexact(f"the number has more than {target.precision} digits")
    return Decimal(unscaled.numerator).scaleb(-target.scale, _ROOMY)


def _to_bool(value: Any, written: Shape, target: Shape) -> bool:
    spelling = value.lower() if isinstance(value, str) else value
    if spelling not in ("true", "false", 0, 1):
        raise Inexact("the value is neither true nor false")
    return spelling in ("true", 1)


def _to_string(value: Any, written: Shape, target: Shape) -> str:
    if isinstance(value, bytes):
        try:
            text = value.decode()
        except UnicodeDecodeError:
            raise Inexact("the bytes are not UTF-8") from None
    elif isinstance(value, bool):
        text = "true" if value else "false"
    elif isinstance(value, Timestamp):
        text = _moment_text(value, written)
    else:
        text = str(value) if isinstance(value, str) else f"{_number(value, written):f}"
    if target.symbols and not written.symbols and text not in target.symbols:
        raise Inexact(f"the value is not a symbol of {target.name}")
    return text


def _to_bytes(value: Any, written: Shape, target: Shape) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(value)


def _to_time(value: Any, written: Shape, target: Shape) -> int:
    if isinstance(value, Timestamp | Duration):
        nanos = int(value)
    elif isinstance(value, str) and target.kind is Kind.TIMESTAMP and (moment := _MOMENT.fullmatch(value)):
        nanos = _parse_moment(moment, target)
    elif target.tick == 1:
        raise Inexact("a bare number does not say its unit of time")
    else:
        nanos = _whole(value, written) * target.tick
    if nanos % target.tick:
        raise Inexact("the time is finer than the reader's unit")
    if target.tick > 1 and not -(2**63) <= nanos // target.tick < 2**63:
        raise Inexact("the time is beyond the reader's range")
    return Timestamp(nanos) if target.kind is Kind.TIMESTAMP else Duration(nanos)


def _parse_moment(moment: re.Match[str], target: Shape) -> int:
    day, clock, fraction, zone = moment.groups()
    if target.tick != _DAY and bool(zone) == target.local:
        raise Inexact("a local time takes no zone" if target.local else "the time does not say its zone")
    try:
        parsed = datetime.fromisoformat(f"{day}T{clock or '00:00:00'}{(zone or 'Z').upper()}")
    except ValueError:
        raise Inexact("the text is not a real date and time") from None
    return (parsed - _EPOCH) // timedelta(seconds=1) * _SECOND + int((fraction or "").ljust(9, "0"))


def _moment_text(value: Timestamp, written: Shape) -> str:
    seconds, nanos = divmod(value, _SECOND)
    try:
        moment = _EPOCH + timedelta(seconds=seconds)
    except OverflowError:
        raise Inexact("the time is outside the years 1 to 9999") from None
    if written.tick == _DAY:
        return date.isoformat(moment)
    fraction = f".{nanos:09}".rstrip("0").rstrip(".")
    return moment.replace(tzinfo=None).isoformat() + fraction + ("" if written.local else "Z")


_SCALARS: dict[Kind, Callable[[Any, Shape, Shape], Any]] = {
    Kind.BOOL: _to_bool,
    Kind.INT: _to_int,
    Kind.DOUBLE: _to_double,
    Kind.DECIMAL: _to_decimal,
    Kind.STRING: _to_string,
    Kind.BYTES: _to_bytes,
    Kind.TIMESTAMP: _to_time,
    Kind.DURATION: _to_time,
}
_NUMERIC = (Kind.INT, Kind.DOUBLE, Kind.DECIMAL, Kind.STRING)
_SOURCES: dict[Kind, tuple[Kind, ...]] = {
    Kind.BOOL: (Kind.INT, Kind.STRING),
    Kind.INT: _NUMERIC,
    Kind.DOUBLE: _NUMERIC,
    Kind.DECIMAL: _NUMERIC,
    Kind.STRING: (*_NUMERIC, Kind.BOOL, Kind.TIMESTAMP),
    Kind.TIMESTAMP: (Kind.STRING, Kind.TIMESTAMP),
    Kind.DURATION: (Kind.STRING, Kind.DURATION),
    Kind.RECORD: (Kind.MAP,),
    Kind.MAP: (Kind.RECORD,),
}
