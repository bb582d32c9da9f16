"""CEL's literals, from their text to their values."""

import re
from decimal import Decimal, InvalidOperation
from typing import Final

from stream_guard.errors import ContractError
from stream_guard.rules.cel.numbers import INT_MAX, INT_MIN, UINT_MAX
from stream_guard.rules.cel.types import Type

QUOTED: Final = r"""
    \b(?:[bB]?[rR]|[rR][bB]) (?: "{3}.*?"{3} | '{3}.*?'{3} | "[^"\r\n]*" | '[^'\r\n]*' )
  | (?:\b[bB])? (?: "{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3}
                  | "(?:\\.|[^"\\\r\n])*"   | '(?:\\.|[^'\\\r\n])*' )
"""
"""A string or bytes literal, for re.VERBOSE and re.DOTALL."""
LITERAL: Final = re.compile(
    rf"""(?P<quoted> {QUOTED} ) | (?P<null> null\b ) | (?P<bool> (?:true|false)\b )
    | (?P<double> -? (?: (?:\d+\.\d* | \.\d+) (?:[eE][+-]?\d+)? | \d+[eE][+-]?\d+ ) )
    | (?P<int> -? (?: 0x[0-9a-fA-F]+ | \d+ ) ) (?P<uint> [uU] )?""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)

_ESCAPE = re.compile(r"(\\(?:[0-3][0-7]{2}|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.))", re.DOTALL)
_SHORT_ESCAPES = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))


def read_literal(literal: re.Match[str]) -> tuple[object, Type]:
    """The value and type of a literal. A double comes as a Decimal, with every digit that was written."""
    text = literal[0]
    match literal.lastgroup:
        case "null":
            return None, Type.NULL
        case "bool":
            return text == "true", Type.BOOL
        case "int":
            return _integer(text, INT_MIN, INT_MAX), Type.INT
        case "uint":
            return _integer(text[:-1], 0, UINT_MAX), Type.UINT
        case "double":
            return _fraction(text), Type.DOUBLE
    value = _quoted(text)
    return value, Type.BYTES if isinstance(value, bytes) else Type.STRING


def _integer(text: str, least: int, most: int) -> int:
    value = int(text, 16) if "x" in text else Decimal(text)
    if not least <= value <= most:
        raise ContractError(f'{text[:40]} does not fit in 64 bits; write a larger number as decimal("...")')
    return int(value)


def _fraction(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:
        raise ContractError(f"the exponent of {text[:40]} is too large") from None


def _quoted(text: str) -> str | bytes:
    quoted = text.lstrip("bBrR")
    prefix = text[: -len(quoted)].lower()
    width = 3 if quoted[:3] in ('"""', "'''") else 1
    body = re.sub(r"\r\n?", "\n", quoted[width:-width])
    pieces = [body] if "r" in prefix else _ESCAPE.split(body)
    binary = "b" in prefix
    data = b"".join(
        _unescape(piece, binary) if index % 2 else piece.encode() for index, piece in enumerate(pieces)
    )
    return data if binary else data.decode()


def _unescape(escape: str, binary: bool) -> bytes:
    letter = escape[1]
    if letter in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[letter].encode()
    if len(escape) == 2:
        raise ContractError(
            f"{escape} is not an escape of CEL; double the backslash, or write a raw string such as r'\\d+'"
        )
    code = int(escape[1:], 8) if letter.isdigit() else int(escape[2:], 16)
    if binary and letter in "uU":
        raise ContractError(f"bytes cannot hold {escape}; write each byte as \\xNN")
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise ContractError(f"{escape} is not a Unicode character")
    return bytes([code]) if binary else chr(code).encode()
