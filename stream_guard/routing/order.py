"""`order: per_key`: a record never overtakes a pending dead letter of its key.

Pending dead letters stand in queues, one for each raw partition, destination and key. A truncate changes
every key, so a rejected one stands in a queue that all records of its partition wait for.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from stream_guard.kafka.headers import Header
from stream_guard.routing.headers import ORDER, WAITS_FOR, Mark
from stream_guard.verdict import Fault, Outcome, Reason, Verdict

if TYPE_CHECKING:
    from stream_guard.routing.dispatcher import Original

QueueName: TypeAlias = bytes | None
Truncates: TypeAlias = Callable[[bytes | None, Sequence[Header]], bool]
"""Whether a value without a key, with these headers, empties the table."""

EVERY_KEY: QueueName = None
HELD = Fault(Reason.HELD, None, "it waits behind an earlier dead letter, which stream-guard.waits-for names")
STALE = "a truncate was not delivered, so the topic is stale: it keeps rows that the source has deleted"

_LONGEST_NAME = 32
_MARK_HEADERS = {mark: (ORDER, mark.encode()) for mark in Mark}


class Truncate(NamedTuple):
    """Where and when one stands on the raw topic."""

    partition: int
    offset: int
    timestamp: int


class TruncateAhead(Exception):
    """The next record is a truncate, and must wait until what is pending from before it is settled."""

    def __init__(self, truncate: Truncate) -> None:
        self.truncate = truncate


def name_of(key: bytes) -> bytes:
    """Of bounded size, whatever the key's."""
    return key if len(key) <= _LONGEST_NAME else blake2b(key, digest_size=16).digest()


def is_queued(key: bytes | None, mark: Mark | None, follows: bool) -> bool:
    """Whether later records wait for this dead letter."""
    return key is not None or follows or mark is Mark.TRUNCATE


def queue_of(key: bytes | None) -> QueueName:
    return EVERY_KEY if key is None else name_of(key)


@lru_cache(maxsize=256)
def held(schema_id: str | None) -> Verdict:
    return Verdict(Outcome.REJECTED, None, schema_id, HELD)


class Order(ABC):
    """What a dispatcher asks before it writes for the clean topic (`consumer` is None) or for a view."""

    def __init__(self, truncates: Truncates) -> None:
        self._truncates = truncates

    @property
    def empty(self) -> bool:
        """True only if no record that has a key must wait."""
        return False

    def awaited(self, consumer: str | None, original: "Original") -> int | None:
        """The raw offset of the dead letter that this record must wait for."""
        for name in (queue_of(original.key), EVERY_KEY):
            if (first := self._first(consumer, original, name)) is not None and first < original.offset:
                return first
        return None

    def enqueue(
        self, consumer: str | None, original: "Original", rejection: Verdict, awaited: int | None
    ) -> tuple[Verdict, tuple[Header, ...]]:
        """Take note of a new dead letter. Returns the verdict to write it with, and its further headers."""
        mark, fault = Mark.KEY, rejection.fault
        assert fault
        if self._is_truncate(original):
            # Nothing is gained by waiting for a topic that takes no truncate, and one view holds up nobody.
            mendable = consumer is None and fault.reason is not Reason.UNDELIVERABLE
            mark = Mark.TRUNCATE if mendable else Mark.STALE
            if not mendable:
                rejection = replace(rejection, fault=fault._replace(detail=f"{STALE}; {fault.detail}"))
        self._join(consumer, original, mark, awaited is not None)
        if awaited is None:
            return rejection, (_MARK_HEADERS[mark],)
        return rejection, (_MARK_HEADERS[mark], (WAITS_FOR, b"%b%d" % (original.place, awaited)))

    def _is_truncate(self, original: "Original") -> bool:
        return original.key is None and self._truncates(original.value, original.headers)

    @abstractmethod
    def _first(self, consumer: str | None, original: "Original", name: QueueName) -> int | None:
        """The raw offset at the front of a queue in this record's partition."""

    @abstractmethod
    def _join(self, consumer: str | None, original: "Original", mark: Mark, follows: bool) -> None: ...
