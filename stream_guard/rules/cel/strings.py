"""CEL's string functions. Positions and sizes count code points."""

import string
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from stream_guard.rules.cel.types import EvaluationError
from stream_guard.verdict import MAX_BYTES, MAX_ITEMS

_Sequence = TypeVar("_Sequence", str, bytes, list[Any])

_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_TO_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
# Unicode's White_Space. Python's own list adds four control characters.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_BOOLEANS = dict.fromkeys(("1", "t", "true", "TRUE", "True"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "false", "FALSE", "False"), False)
FORMAT_TESTS = {"isEmail": "email", "isUuid": "uuid", "isUri": "uri", "isIpv4": "ipv4", "isIpv6": "ipv6"}
_MAX_COMPUTED_PATTERN = 1_000
_MAX_MATCH_WORK = 10_000_000


@cache
def _re2() -> Any:
    return import_module("re2")  # Only a rule with a pattern pays for it.


def _options(max_memory: int) -> Any:
    options = _re2().Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = max_memory
    return options


def matcher(pattern: str) -> Callable[[str], bool]:
    """For a pattern in the contract. Raises ValueError."""
    re2, options = _re2(), _options(8 << 20)
    # A set of one answers yes or no several times faster than `search`, but does not explain its errors.
    patterns = re2.Set.SearchSet(options)
    try:
        re2.compile(pattern, options)
        patterns.Add(pattern)
        patterns.Compile()
    except re2.error as error:
        cause = error.args[0]
        raise ValueError(cause.decode(errors="replace") if isinstance(cause, bytes) else cause) from None
    match = patterns.Match
    return lambda text: match(text.encode()) is not None


def matches(text: str, pattern: str) -> bool:
    """For a pattern that the payload may have chosen, and so is held to tighter limits."""
    if len(pattern) > _MAX_COMPUTED_PATTERN:
        raise EvaluationError("the pattern is too long")
    re2 = _re2()
    try:
        compiled = re2.compile(pattern.encode(), _options(128 << 10))
    except re2.error:
        raise EvaluationError("the pattern is too large, or is not in RE2's syntax") from None
    if compiled.programsize * len(text) > _MAX_MATCH_WORK:
        raise EvaluationError("the text is too long for a pattern that is not a literal")
    return compiled.search(text.encode()) is not None


def has_format(name: str, text: str) -> bool:
    """By JSON Schema's name for it."""
    return _format_test(name)(text)


@cache
def _format_test(name: str) -> Callable[[str], bool]:
    from jsonschema_rs import Draft202012Validator, EmailOptions  # Only a rule that uses one pays for it.

    bare = EmailOptions(allow_display_text=False)
    return Draft202012Validator({"format": name}, validate_formats=True, email_options=bare).is_valid


def concatenate(left: _Sequence, right: _Sequence) -> _Sequence:
    _fit(len(left) + len(right), MAX_ITEMS if isinstance(left, list) else MAX_BYTES)
    return left + right


def char_at(text: str, index: int) -> str:
    return text[_position(text, index) : index + 1]


def index_of(text: str, part: str, start: int = 0) -> int:
    return text.find(part, _position(text, start))


def last_index_of(text: str, part: str, start: int | None = None) -> int:
    searched = text if start is None else text[: _position(text, start) + len(part)]
    # str.rfind can take quadratic time; str.find cannot.
    found = searched[::-1].find(part[::-1])
    return found if found < 0 else len(searched) - len(part) - found


def substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else _position(text, end)
    if _position(text, start) > end:
        raise EvaluationError("a substring ends before it starts")
    return text[start:end]


def replace(text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(limit, text.count(old))
    _fit(len(text) + count * (len(new) - len(old)), MAX_BYTES)
    return text.replace(old, new, count)


def split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    most = text.count(separator) + 1 if separator else max(len(text), 1)
    count = _fit(most if limit < 0 else min(limit, most), MAX_ITEMS)
    return text.split(separator, count - 1) if separator else [*text[: count - 1], text[count - 1 :]]


def join(parts: list[Any], separator: str = "") -> str:
    if not all(isinstance(part, str) for part in parts):
        raise EvaluationError("only strings can be joined")
    _fit(sum(map(len, parts)) + len(separator) * (len(parts) - 1), MAX_BYTES)
    return separator.join(parts)


def lower_ascii(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_TO_LOWER)


def upper_ascii(text: str) -> str:
    return text.upper() if text.isascii() else text.translate(_TO_UPPER)


def trim(text: str) -> str:
    return text.strip(_SPACES)


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise EvaluationError("the bytes are not UTF-8") from None


def parse_bool(text: str) -> bool:
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    raise EvaluationError("the text is neither true nor false")


def _position(text: str, index: int) -> int:
    if 0 <= index <= len(text):
        return index
    raise EvaluationError("a position is outside the string")


def _fit(size: int, limit: int) -> int:
    if size > limit:
        raise EvaluationError(f"a result would be longer than the limit of {limit:,}")
    return size
