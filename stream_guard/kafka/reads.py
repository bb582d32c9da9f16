"""Reading part of a topic, to an end fixed beforehand, without joining a group or committing."""

import heapq
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, repeat
from time import monotonic
from typing import Any, Self, TypeAlias

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from stream_guard.errors import KafkaUnavailable
from stream_guard.kafka.cluster import OFFSETS, RIDE_OUT, Cluster, Denied
from stream_guard.kafka.messages import consume, runs
from stream_guard.kafka.settings import Config, KafkaSettings

Extent: TypeAlias = Mapping[int, range]
"""The offsets to read in each partition. Markers, aborted data and compaction leave gaps in them."""

PATIENCE = 90.0
"""Seconds to wait for an open transaction. By default, Kafka aborts a dead producer's within 70."""

SMALL_FETCHES = {
    # Dead letters of one cause can unpack to fifty times their size. A larger batch still arrives.
    "fetch.max.bytes": 65_536,
    "message.max.bytes": 65_536,
    "queued.min.messages": 2000,
    "queued.max.messages.kbytes": 2048,
}
"""For reading inside a running guard, whose memory is limited."""
FAR_AHEAD = {"queued.min.messages": 15_000}
"""More than one fetch of dead letters holds, so that the next is under way while they are read."""

_BATCH = 200
"""So few that a batch of dead letters, with all their headers, stays in the processor's cache."""
_CONSUMER = {
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    # A fetch that waits at the end of one read delays the start of the next.
    "fetch.wait.max.ms": 10,
    # A fetch is unpacked whole, however many partitions it covers. Larger records still arrive.
    "fetch.max.bytes": 1_000_000,
    "message.max.bytes": 1_000_000,
}
_FINAL_ERRORS = (
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._NOT_IMPLEMENTED,
)


class OpenTransaction(KafkaUnavailable):
    """All that comes before an open transaction was read; the rest lies behind it."""


def size(extent: Extent) -> int:
    """The number of offsets, which is at least the number of records."""
    return sum(map(len, extent.values()))


class TopicReader:
    """Reads committed records, one `read` at a time. Raises KafkaUnavailable, or UsageError for no topic."""

    def __init__(
        self, settings: KafkaSettings, cluster: Cluster | None = None, overrides: Config | None = None
    ) -> None:
        self.cluster = cluster or Cluster(settings)
        self._consumer = settings.consumer("stream-guard.reader", {**_CONSUMER, **(overrides or {})})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._consumer.close()

    def extent(
        self, topic: str, *, since: int | None = None, until: int | None = None, unstable: bool = False
    ) -> dict[int, range]:
        """What the topic holds now, up to its oldest open transaction.

        `since` and `until` are epoch milliseconds; each stands for a partition's first record from then on.
        With `unstable` it goes to the very end, so `read` waits for open transactions and misses no commit.
        """
        numbers = range(self.cluster.require(topic))
        starts = self._offsets(topic, numbers, OFFSETS.earliest())
        ends = self._offsets(topic, numbers, OFFSETS.latest(), unstable)
        if since is not None:
            found = self._offsets(topic, numbers, OFFSETS.for_timestamp(max(since, 0)), unstable)
            starts = {number: ends[number] if offset < 0 else offset for number, offset in found.items()}
        if until is not None:
            found = self._offsets(topic, numbers, OFFSETS.for_timestamp(max(until, 0)), unstable)
            ends |= {number: min(offset, ends[number]) for number, offset in found.items() if offset >= 0}
        return {number: range(min(starts[number], ends[number]), ends[number]) for number in numbers}

    def last(self, topic: str, count: int, extent: Extent) -> dict[int, range]:
        """The part of `extent` that holds its newest `count` records, going by their timestamps."""
        tails = {number: _Tail(offsets) for number, offsets in extent.items() if offsets}
        step, short = count // max(len(tails), 1) + 16, set(tails)
        taken: dict[int, int] = {}
        while short:
            for message in self.messages(topic, {number: tails[number].widen(step) for number in short}):
                tails[message.partition()].add(message.timestamp()[1], message.offset())
            newest = heapq.merge(*(tail.backwards(number) for number, tail in tails.items()), reverse=True)
            taken = {number: offset for _, number, offset in islice(newest, count)}
            short = {number for number, tail in tails.items() if tail.may_hold_more(taken.get(number))}
            step *= 2
        return {number: range(offset, extent[number].stop) for number, offset in sorted(taken.items())}

    def messages(self, topic: str, extent: Extent, patience: float = PATIENCE) -> Iterator[Any]:
        """`read`, one message at a time."""
        for batch in self.read(topic, extent, patience):
            yield from batch

    def read(self, topic: str, extent: Extent, patience: float = PATIENCE) -> Iterator[list[Any]]:
        """The extent's messages in batches of bounded size, in order within each partition.

        Records that retention deletes before they are reached are left out.
        Raises OpenTransaction if one keeps part of the extent back for `patience` seconds.
        """
        if size(extent):
            # Left to itself, the client takes up to a second to find a topic's leaders.
            with suppress(KafkaException):
                self._consumer.list_topics(topic, 10)
        reading = _Reading(self._consumer, topic, extent)
        idle_since = monotonic()
        while reading.ends:
            # Taking only what is already queued bounds a batch's bytes, as well as its length.
            events = consume(self._consumer, _BATCH, 0) or consume(self._consumer, 1, 0.1)
            if batch := reading.sift(events):
                yield batch
                idle_since = monotonic()
            while reading.stopped:
                number = reading.stopped.pop()
                if number in reading.ends:
                    reading.restart(number, self.extent(topic, unstable=True).get(number, range(0)))
            if not batch:
                self._check_progress(topic, reading, monotonic() - idle_since, patience)

    def _check_progress(self, topic: str, reading: "_Reading", idle: float, patience: float) -> None:
        held = reading.ends.keys() <= reading.held
        if idle < (patience if held else RIDE_OUT):
            return
        self.cluster.require(topic)
        if held:
            raise OpenTransaction(
                f"a transaction is still open on {topic}, and hides what follows it; try again once its "
                "producer has ended it, or Kafka has after that producer's transaction.timeout.ms"
            )
        raise KafkaUnavailable(f"nothing came from {topic} for {idle:.0f} s; check its brokers and try again")

    def _offsets(self, topic: str, numbers: range, which: Any, unstable: bool = False) -> dict[int, int]:
        found = self.cluster.offsets(((topic, number) for number in numbers), which, unstable)
        return {number: offset for (_, number), offset in found.items()}


class _Reading:
    """How far one `read` has come."""

    def __init__(self, consumer: Consumer, topic: str, extent: Extent) -> None:
        self._consumer = consumer
        self._topic = topic
        self.ends = {number: offsets.stop for number, offsets in extent.items() if offsets}
        """Of the partitions that are not finished."""
        self.held: set[int] = set()
        """Those that ran dry before their end, as they do at an open transaction."""
        self.stopped: set[int] = set()
        """Those that the client gave up: their offset is gone, or their leader failed during a check."""
        self._next = {number: extent[number].start for number in self.ends}
        consumer.assign([TopicPartition(topic, number, extent[number].start) for number in self.ends])

    def sift(self, events: list[Any]) -> list[Any]:
        """The messages that lie before their partition's end."""
        batch: list[Any] = []
        for run in runs(events):
            number, first, last = run[0].partition(), run[0].offset(), run[-1].offset()
            if (error := run[0].error()) is not None:
                self._on_error(error, number, first)
            elif (end := self.ends.get(number)) and last >= (due := self._next[number]):
                whole = due <= first and last < end
                batch += run if whole else [each for each in run if due <= each.offset() < end]
                self._next[number] = last + 1
                if last + 1 >= end:
                    self._finish(number)
        return batch

    def restart(self, number: int, held: range) -> None:
        """Go on where the client gave up, or from the first offset that retention has left."""
        wanted, end = self._next[number], self.ends[number]
        if wanted > held.stop:
            raise KafkaUnavailable(f"{self._topic} was truncated or created again as it was read; try again")
        self._finish(number)
        if (first := max(wanted, held.start)) < end:
            self.ends[number] = end
            self._consumer.incremental_assign([TopicPartition(self._topic, number, first)])

    def _on_error(self, error: KafkaError, number: int, offset: int) -> None:
        """The client mends the others by itself; if it cannot, the read times out."""
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Denied(f"cannot read {self._topic}: {error.str()}; grant this user Read on it")
        if error.fatal() or error.code() in _FINAL_ERRORS:
            raise KafkaUnavailable(f"cannot read {self._topic}: {error.str()}; check what wrote to the topic")
        if number not in self.ends:
            return
        if error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
            self.stopped.add(number)
        elif error.code() == KafkaError._PARTITION_EOF:
            # The last offset is often a transaction's marker, which is never delivered.
            self.held.add(number)
            if offset >= self.ends[number]:
                self._finish(number)

    def _finish(self, number: int) -> None:
        del self.ends[number]
        self._consumer.incremental_unassign([TopicPartition(self._topic, number)])


class _Tail:
    """The timestamps and offsets at the end of a partition, read in ever earlier windows."""

    def __init__(self, offsets: range) -> None:
        self._unread = offsets
        self._windows: list[tuple[array[int], array[int]]] = []

    def widen(self, step: int) -> range:
        window, self._unread = self._unread[-step:], self._unread[:-step]
        self._windows.append((array("q"), array("q")))
        return window

    def add(self, timestamp: int, offset: int) -> None:
        timestamps, offsets = self._windows[-1]
        timestamps.append(timestamp)
        offsets.append(offset)

    def backwards(self, number: int) -> Iterator[tuple[int, int, int]]:
        for timestamps, offsets in self._windows:
            yield from zip(reversed(timestamps), repeat(number), reversed(offsets))

    def may_hold_more(self, earliest_taken: int | None) -> bool:
        """Whether all that was read is among the newest, so that what comes before may be too."""
        earliest_read = next((offsets[0] for _, offsets in reversed(self._windows) if offsets), None)
        return bool(self._unread) and earliest_taken == earliest_read
