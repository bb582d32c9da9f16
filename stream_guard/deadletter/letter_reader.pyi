from collections.abc import Callable, Sequence

from confluent_kafka import Message

from stream_guard.deadletter.scan import DeadLetter
from stream_guard.kafka.headers import Header

class LetterReader:
    def __init__(self, kind: type[DeadLetter]) -> None: ...
    def read(
        self, message: Message, parse_whole: Callable[[Message, Sequence[Header]], DeadLetter | None], /
    ) -> DeadLetter | None:
        """What `parse_whole` would give. That is asked only for the first of a cause, and for odd ones."""
