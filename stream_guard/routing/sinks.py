"""Where a dispatcher's records go, and what may stop one on its way there."""

from collections.abc import Collection, Hashable, Iterable
from typing import TYPE_CHECKING, Protocol

from stream_guard.kafka.headers import Header
from stream_guard.kafka.refusals import NO_KEY, Refusal

if TYPE_CHECKING:
    from stream_guard.routing.dispatcher import Original


class Sink(Protocol):
    """A transaction's `Outlet`, a `Rehearsal`, or None for a dispatcher that writes nothing."""

    def send(
        self,
        topic: str,
        partition: int,
        key: bytes | None,
        value: bytes | None,
        headers: Iterable[Header],
        timestamp: int,
        tag: Hashable,
        serial: int = 0,
        /,
    ) -> Refusal | None:
        """Take a record, unless its topic is known to refuse it. A timestamp of 0 means now.

        `tag` and `serial` together tell this record from all others for its topic, and are the same in each
        attempt. `headers` may change once the call returns.
        """


class Gate(Protocol):
    """Is asked before each write to the clean topic (for which `consumer` is None) or to a view."""

    def withholds(self, consumer: str | None, original: "Original") -> bool: ...

    def sent(self) -> None:
        """The record that it was last asked about is written."""


class Rehearsal:
    """Refuses what is sure to be refused, and writes nothing."""

    def __init__(self, compacted: Collection[str] = ()) -> None:
        self._compacted = compacted

    def send(self, topic: str, _partition: int, key: bytes | None, /, *_: object) -> Refusal | None:
        """Whether a record is too large depends on how it compresses, which only writing it can tell."""
        return NO_KEY if key is None and topic in self._compacted else None
