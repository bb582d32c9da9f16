from collections.abc import Callable

from stream_guard.formats.base import Reading
from stream_guard.verdict import Fault

UNSURE: int
"""The text may repeat a key, or is not JSON."""
ROUND: int
"""It may hold a whole number that is written with a fraction or an exponent."""
TOO_DEEP: int
TOO_MANY: int
TOO_LONG: int

def scan_json(text: bytes) -> int:
    """One of the TOO_ values, or else the sum of whichever of UNSURE and ROUND apply."""

def csv_is_too_large(text: bytes) -> bool:
    """Whether more than MAX_ITEMS lines follow the first, or one line has more than MAX_ITEMS cells."""

def cell_may_pass_limit(text: bytes) -> bool: ...

class Front:
    """Scans each message, and spares the parser those that `accepts` passes as text."""

    def __init__(
        self,
        accepts: Callable[[bytes], bool] | None,
        prefix: bytes | None,
        judge_parsed: Callable[[bytes, bytes, int], Reading | Fault],
    ) -> None:
        """`judge_parsed` is given the message as it would go out, its body, and what the scan found."""

    def run(self, data: bytes, start: int, /) -> Reading | Fault: ...
