from collections import defaultdict
from collections.abc import Callable, Sequence

from confluent_kafka import Message
from pyroaring import BitMap64

from stream_guard.deadletter.ledger import Stream
from stream_guard.deadletter.scan import Cause, PassedOver
from stream_guard.kafka.headers import Header
from stream_guard.routing.headers import Origin

class DeadLetter:
    cause: Cause
    offset: int
    """At the origin."""
    timestamp: int
    """The original's; -1 if it had none."""
    key: bytes | None
    value: bytes | None
    headers: Sequence[Header]
    rejected_at: int
    letter_partition: int
    letter_offset: int
    """Both on the dead-letter topic."""
    def __init__(
        self, cause: Cause, offset: int, timestamp: int, headers: Sequence[Header], message: Message
    ) -> None: ...
    @property
    def origin(self) -> Origin: ...
    @property
    def waits_for(self) -> int | None:
        """The raw offset of the dead letter that held up its key when it was written."""

    def holding(self, key: bytes | None, value: bytes | None, headers: Sequence[Header]) -> DeadLetter:
        """The same dead letter with another record in it."""

def by_cause(letters: list[DeadLetter]) -> list[tuple[Cause, int, list[int], int]]: ...
def keys_of(letters: list[DeadLetter], streams: set[Stream], keyed: set[Stream]) -> tuple[list[bytes], int]:
    """Their keys, and the least timestamp of those that have one. Adds their streams to the two sets."""

class LetterReader:
    def __init__(self, passed_over: PassedOver, repeated: defaultdict[Stream, BitMap64]) -> None: ...
    def pending(
        self,
        messages: list[Message],
        parse_whole: Callable[[Message, Sequence[Header]], DeadLetter | None],
        admits: Callable[[DeadLetter], bool] | None,
        room: int | None,
    ) -> list[DeadLetter]:
        """`parse_whole` is asked only for the first of a cause, and for odd ones."""
