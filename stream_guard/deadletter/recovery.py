"""A ledger that was lost looks like one that was never written. The clean topic knows the difference."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from confluent_kafka import TIMESTAMP_CREATE_TIME
from pyroaring import BitMap, BitMap64

from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Changes, Ledger, State, Stream
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.scan import Scan
from stream_guard.deadletter.site import CLOCK_SLACK, Site
from stream_guard.kafka.messages import read_headers
from stream_guard.kafka.reads import TopicReader, size
from stream_guard.routing.headers import EARLIEST_TIMESTAMP, REPLAY_MARK, Origin, parse_origin

READ_WHOLE = 2_000_000
"""Offsets. Beyond this, it pays to find the oldest dead letter first, and read the topic from there."""


def find_past_replays(site: Site, reader: TopicReader, ledger: Ledger) -> Changes:
    """The dead letters that are pending by the ledger, though their replay stands on their destination."""
    copies = _Copies()
    for consumer, topic in site.mirrors.items():
        if reader.cluster.partition_count(topic) is None:
            continue
        extent = reader.extent(topic, unstable=True)
        if size(extent) > READ_WHOLE:
            oldest = min((dead.timestamp for dead in _pending(site, reader, ledger)), default=None)
            if oldest is None:
                return {}
            extent = reader.extent(topic, since=oldest - CLOCK_SLACK, unstable=True)
        for messages in reader.read(topic, extent):
            for message in messages:
                headers = read_headers(message)
                if headers and REPLAY_MARK in headers and (found := parse_origin(headers)) and found[1]:
                    copies.add(found[0], consumer, message)
    replayed: defaultdict[tuple[Stream, State], BitMap64] = defaultdict(BitMap64)
    if copies.offsets:
        for dead in filter(copies.hold, _pending(site, reader, ledger)):
            replayed[dead.cause.stream, State.REPLAYED].add(dead.offset)
    if count := sum(map(len, replayed.values())):
        site.warn(
            f"the ledger {site.contract.topics.ledger} has lost {count:,} replays, "
            "which were found where they were written and are not repeated. Discards cannot be found that "
            "way, nor replays that retention has deleted: those dead letters are pending again"
        )
    return replayed


def _pending(site: Site, reader: TopicReader, ledger: Ledger) -> Iterator[DeadLetter]:
    return Scan(site.contract, ledger, Filters()).letters(reader, site.letter_extent(reader))


class _Copies:
    """Replayed records. Their timestamps tell them from an earlier raw topic's with the same origins."""

    def __init__(self) -> None:
        self.offsets: defaultdict[tuple[str, int, str | None], BitMap64] = defaultdict(BitMap64)
        self._stamps = BitMap()

    def add(self, origin: Origin, consumer: str | None, message: Any) -> None:
        kind, timestamp = message.timestamp()
        self.offsets[origin.topic, origin.partition, consumer].add(origin.offset)
        self._stamps.add(_stamp(origin, timestamp if kind == TIMESTAMP_CREATE_TIME else None))

    def hold(self, dead: DeadLetter) -> bool:
        origin = dead.origin
        if origin.offset not in self.offsets[origin.topic, origin.partition, dead.cause.stream.consumer]:
            return False
        forms = (dead.timestamp or EARLIEST_TIMESTAMP, None)
        return dead.timestamp < 0 or any(_stamp(origin, form) in self._stamps for form in forms)


def _stamp(origin: Origin, timestamp: int | None) -> int:
    return hash((origin, timestamp)) & 0xFFFF_FFFF
