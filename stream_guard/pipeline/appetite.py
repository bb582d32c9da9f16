"""How much one contract may fetch and hold: its share of the process's memory budget."""

from collections.abc import Sequence
from time import monotonic

from confluent_kafka import Message

from stream_guard.kafka.messages import total_size
from stream_guard.kafka.settings import KafkaSettings

SMALLEST_FETCH = 8 * 2**10
"""A fetch is limited in compressed bytes, and unpacked whole. This much zstd can hold 60 MB of records."""
FLEET = 40
"""From so many contracts on, what an idle one costs counts for more than how soon it answers."""

_LARGEST_FETCH = 2**20
_MOST_BYTES, _LEAST_BYTES = 12 * 2**20, 64 * 2**10
_MOST_RECORDS, _FIRST_RECORDS = 10_000, 8
_QUEUED = 0.6
"""Of a helping, at which the client stops fetching. Its last fetch takes it further."""
_MOST_QUEUED = 4500
"""Records. Of small ones, more only take memory; with fewer, the loop waits for fetches."""
_RECORD_OVERHEAD = 500
_PACKED_RECORD = 8
"""The fewest bytes that a record takes in a compressed batch, however large it is."""
_STARVED_SECONDS = 10.0


class Appetite:
    """A record is held three times: in the client's queue, in the intake, and in the producer's queue.

    Fetches start small. A broker always returns one whole batch, so that slows down only a backlog of small
    batches on a slow link. Then they grow, as far as is safe for records of the size that was seen.
    """

    def __init__(self, budget: int) -> None:
        self.bytes = _LEAST_BYTES
        """For each of the three places."""
        self.records = _FIRST_RECORDS
        """How many to take from the client next."""
        self.sated = False
        """Whether the last helping was so large that more is likely to be waiting."""
        self._budget = budget
        self._fetch = self._safe_fetch = SMALLEST_FETCH
        self._fetch_is_ours = True
        self._largest = 1
        self._starved_since: float | None = None
        self._starved = False

    @property
    def outgrown(self) -> bool:
        """Whether to make a new consumer, as the size of fetches cannot be changed."""
        too_small = self._starved and self._safe_fetch >= 4 * self._fetch
        return self._fetch_is_ours and (too_small or 4 * self._safe_fetch <= self._fetch)

    def consumer_settings(self, settings: KafkaSettings, contracts: int) -> dict[str, object]:
        """For a new consumer, in a process with that many contracts. The user's own properties win."""
        self.bytes = min(max(self._budget // contracts // 3, _LEAST_BYTES), _MOST_BYTES)
        if self.outgrown:
            self._fetch = self._safe_fetch
        self._starved_since, self._starved, self.records = None, False, _FIRST_RECORDS
        ours = {
            "fetch.max.bytes": self._fetch,
            "queued.max.messages.kbytes": int(self.bytes * _QUEUED) // 1024,
            "queued.min.messages": _queued(self.bytes // _RECORD_OVERHEAD),
            # A fetch returns as soon as there is a record, so waiting longer only spares idle contracts.
            "fetch.wait.max.ms": min(max(10 * contracts, 100), 2000),
        }
        if contracts >= FLEET and not {"session.timeout.ms", "group.protocol"} & settings.properties.keys():
            ours["heartbeat.interval.ms"] = 2500  # Each one wakes two threads twice.
        chosen: dict[str, object] = {
            name: value for name, value in ours.items() if name not in settings.properties
        }
        self._fetch_is_ours = "fetch.max.bytes" in chosen
        # The client insists that the largest message fits into a fetch, though larger ones arrive.
        return chosen | ({"message.max.bytes": self._fetch} if self._fetch_is_ours else {})

    def took(self, messages: Sequence[Message], behind: int) -> None:
        """`behind` is how many more records the brokers have for partitions that are not paused."""
        if not messages:  # It says nothing of starving: on a slow link, most polls come between two fetches.
            self.sated = False
            return
        size = total_size(messages) // len(messages) + 1
        fitting = min(max(self.bytes // (size + _RECORD_OVERHEAD), 1), _MOST_RECORDS)
        self.sated = len(messages) >= min(self.records, _queued(fitting) * 3 // 4)
        self.records = fitting
        self._largest = max(self._largest, size)
        self._safe_fetch = min(
            max(self._budget // 2 * _PACKED_RECORD // self._largest, SMALLEST_FETCH), _LARGEST_FETCH
        )
        if self.sated or behind < 10 * len(messages):
            self._starved_since = None
        elif self._starved_since is None:
            self._starved_since = monotonic()
        self._starved = (
            self._starved_since is not None and monotonic() - self._starved_since > _STARVED_SECONDS
        )


def _queued(helping: int) -> int:
    return min(int(helping * _QUEUED), _MOST_QUEUED)
