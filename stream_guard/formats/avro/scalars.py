"""Encodes single values. Each function raises Misfit for a value that its type cannot hold."""

import re
import struct
from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from math import isinf
from typing import Any
from uuid import UUID

from stream_guard.formats.avro import problems
from stream_guard.formats.avro.interpreter import varint
from stream_guard.formats.avro.logical import Logical, decimal_check
from stream_guard.formats.avro.model import Type
from stream_guard.formats.avro.problems import Problem, Steps
from stream_guard.shape import Duration, Timestamp
from stream_guard.verdict import MAX_DECIMAL_DIGITS, Reason

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,9})?", re.ASCII)
_GROUPED_NUMBER = re.compile(r"[+-]?\d[\d,.' ]{2,}\d", re.ASCII)
_FRACTION = re.compile(r"(?<=:\d\d)[.,](\d{1,9})0*(?!\d)", re.ASCII)
_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_LONGEST_BY_CHANCE = 3
_WORDS: tuple[tuple[type | tuple[type, ...], str], ...] = (
    (bool, "a boolean"),
    (Timestamp, "a timestamp"),
    (Duration, "a duration"),
    (int, "an integer"),
    ((float, Decimal), "a number"),
    (str, "a string"),
    (bytes, "bytes"),
    (list, "an array"),
)


class Misfit(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.steps: Steps = ()


def mismatch(expected: Type, value: Any) -> Misfit:
    if value is None:
        return Misfit(Problem(Reason.NULL_NOT_ALLOWED, f"expected {expected}, found null"))
    found = next((word for types, word in _WORDS if isinstance(value, types)), "an object")
    return Misfit(Problem(Reason.TYPE_MISMATCH, f"expected {expected}, found {found}"))


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise Misfit(problems.BAD_UTF8) from None


def encode_stored(expected: Type, value: Any) -> bytes:
    """Encode a value of the underlying type, whatever the logical one."""
    if write := writer_of(expected, type(value)):
        return write(expected, value)
    raise mismatch(expected, value)


def writer_of(expected: Type, values: type) -> Callable[[Type, Any], bytes] | None:
    """None if the underlying type does not take values of that class."""
    classes, write = _STORED[expected.kind]
    takes = issubclass(values, classes) and (classes is bool or not issubclass(values, _NO_PLAIN_NUMBERS))
    return write if takes else None


def to_stored(expected: Type, logical: Logical, value: Any) -> Any:
    """A logical type's value, neutral or as people write it, as a value of the underlying type."""
    match logical.family, value:
        case ("date" | "timestamp", Timestamp()) | ("time" | "span", Duration()):
            return _ticks(logical, value)
        case "date" | "timestamp" | "time", str():
            try:
                return _ticks(logical, _nanoseconds(value, of_day=logical.family == "time"))
            except ValueError:
                raise mismatch(expected, value) from None
        case "decimal" | "big-decimal", str() | float() | int() | Decimal() if not isinstance(value, bool):
            if not _NUMBER.fullmatch(text := str(Decimal(value) if isinstance(value, int) else value)):
                raise mismatch(expected, value)
            return _decimal(expected, logical, Decimal(text))
        case "uuid", str() if expected.kind == "fixed":
            if not _UUID.fullmatch(value):
                raise Misfit(problems.BAD_UUID)
            return UUID(value).bytes
    return value


def printed_bytes(expected: Type, logical: Logical, text: str) -> bytes | None:
    """The stored bytes, if a sample gives them as Avro's JSON encoding does, and not as people write.

    A number in quotes could be either. It is the number, unless it is as short as printed bytes can by
    chance be, and the type cannot hold it.
    """
    if expected.kind not in ("bytes", "fixed") or max(text, default="") > "\xff":
        return None
    raw, check = text.encode("latin-1"), decimal_check(logical)[0]
    if expected.kind == "fixed" and len(raw) != expected.size:
        return None
    if check is None or not (text.isascii() and text.isprintable()):
        return raw
    if check(raw) or _GROUPED_NUMBER.fullmatch(text):
        return None
    if not _NUMBER.fullmatch(text):
        return raw
    try:
        fits = check(_decimal(expected, logical, Decimal(text))) is None
    except Misfit:
        fits = False
    return None if fits or len(text) > _LONGEST_BY_CHANCE else raw


def _invalid(detail: str) -> Misfit:
    return Misfit(Problem(Reason.INVALID_VALUE, detail))


def _integer(expected: Type, value: int) -> bytes:
    bits = 32 if expected.kind == "int" else 64
    if value >> bits - 1 not in (0, -1):
        raise Misfit(problems.TOO_WIDE[bits])
    return varint(value)


def _string(expected: Type, value: str) -> bytes:
    raw = utf8(value)
    return varint(len(raw)) + raw


def _symbol(expected: Type, value: str) -> bytes:
    if value not in expected.symbols:
        raise Misfit(Problem(Reason.UNKNOWN_ENUM_SYMBOL, f"not one of the symbols of {expected.name}"))
    return varint(expected.symbols.index(value))


def _real(expected: Type, value: float | Decimal | str) -> bytes:
    if isinstance(value, str) and value not in ("NaN", "Infinity", "-Infinity"):
        raise mismatch(expected, value)
    try:
        number = float(value)
        if isinstance(value, Decimal) and isinf(number) and value.is_finite():
            raise OverflowError
        return struct.pack("<f" if expected.kind == "float" else "<d", number)
    except OverflowError:
        raise _invalid(f"the number is too large for a {expected.kind}") from None


def _binary(expected: Type, value: str | bytes) -> bytes:
    try:
        raw = value.encode("latin-1") if isinstance(value, str) else value
    except UnicodeEncodeError:
        raise _invalid("bytes are written as text with one code point from 0 to 255 for each") from None
    if expected.kind == "bytes":
        return varint(len(raw)) + raw
    if len(raw) != expected.size:
        raise _invalid(f"{expected.name} holds exactly {expected.size} bytes")
    return raw


def _ticks(logical: Logical, nanoseconds: int) -> int:
    ticks, rest = divmod(nanoseconds, logical.tick)
    if rest:
        raise _invalid(f"the value is more precise than {logical} can hold")
    return ticks


def _nanoseconds(text: str, of_day: bool) -> int:
    """Read ISO 8601, as UTC unless it has an offset. The fraction is read apart: datetime would cut it."""
    fraction = _FRACTION.search(text)
    whole = _FRACTION.sub("", text, count=1)
    if whole.isdigit():  # A number in quotes, which would otherwise pass for a date without dashes.
        raise ValueError
    moment = datetime.combine(_EPOCH, time.fromisoformat(whole)) if of_day else datetime.fromisoformat(whole)
    if moment.microsecond:
        raise ValueError
    seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(seconds=1)
    return seconds * 10**9 + (int(fraction[1].ljust(9, "0")) if fraction else 0)


def _decimal(expected: Type, logical: Logical, number: Decimal) -> bytes:
    sign, digits, exponent = number.as_tuple()
    assert isinstance(exponent, int)
    scale = -exponent if logical.scale is None else logical.scale
    if max(len(digits), abs(exponent), len(digits) + exponent + scale) > MAX_DECIMAL_DIGITS:
        raise Misfit(problems.TOO_MANY_DIGITS)
    unscaled, divisor = Decimal((sign, digits, exponent + scale)).as_integer_ratio()
    if divisor != 1:
        raise _invalid(f"the number has more than {scale} decimal places")
    length = (unscaled if unscaled >= 0 else ~unscaled).bit_length() // 8 + 1
    if expected.kind == "fixed" and length > expected.size:
        raise _invalid(f"the decimal has more than {logical.precision} digits")
    raw = unscaled.to_bytes(expected.size or length, signed=True)
    return varint(length) + raw + varint(scale) if logical.scale is None else raw


_NO_PLAIN_NUMBERS = (bool, Timestamp, Duration)
_STORED: dict[str, tuple[Any, Callable[[Type, Any], bytes]]] = {
    "null": (type(None), lambda *_: b""),
    "boolean": (bool, lambda _, value: bytes([value])),
    **dict.fromkeys(("int", "long"), (int, _integer)),
    **dict.fromkeys(("float", "double"), ((int, float, Decimal, str), _real)),
    **dict.fromkeys(("bytes", "fixed"), ((str, bytes), _binary)),
    "string": (str, _string),
    "enum": (str, _symbol),
}
"""By kind: the classes that it takes, and how it encodes them."""
