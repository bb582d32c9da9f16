from collections.abc import Callable

from stream_guard.formats.base import Options, Reading
from stream_guard.rules.repairs.repairs import Repairs
from stream_guard.verdict import Fault

class Repairer:
    run: Callable[[bytes, int], Reading | Fault]
    """Judges a message without its repairs."""
    def __init__(self, repairs: Repairs, options: Options) -> None: ...
    def repair(self, data: bytes, start: int, /) -> tuple[Reading | Fault, tuple[str, ...]]:
        """Judge the body `data[start:]`, and name the repairs that changed it."""
