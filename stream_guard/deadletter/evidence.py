"""What an audit reads from the topics, as sets of raw offsets by partition."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from confluent_kafka import TIMESTAMP_CREATE_TIME
from pyroaring import BitMap64

from stream_guard.deadletter.filters import Filters, Origins
from stream_guard.deadletter.key_index import KeyIndex
from stream_guard.deadletter.ledger import Ledger
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.scan import Scan
from stream_guard.deadletter.site import BRIEF_PATIENCE, CLOCK_SLACK, Site
from stream_guard.errors import UsageError
from stream_guard.kafka.messages import read_headers
from stream_guard.kafka.reads import PATIENCE, Extent, OpenTransaction, TopicReader
from stream_guard.routing.headers import Mark, Origin, parse_origin

Offsets: TypeAlias = defaultdict[int, BitMap64]
END = 2**63 - 1
"""Beyond every offset."""


def no_offsets() -> Offsets:
    return defaultdict(BitMap64)


@dataclass(frozen=True)
class Scope:
    """Which raw records to audit, and whose consumer group tells how far the guard has come."""

    group: str
    since: int | None = None
    until: int | None = None
    origins: tuple[Origins, ...] = ()


@dataclass
class Copies:
    """The raw records that the clean topic or a view holds."""

    topic: str
    truncated: set[int]
    """The partitions where retention has deleted something that may matter."""
    live: Offsets = field(default_factory=no_offsets)
    replayed: Offsets = field(default_factory=no_offsets)
    repeated: Offsets = field(default_factory=no_offsets)
    first_live: dict[int, int] = field(default_factory=dict)


class Evidence:
    """Making one fixes the range. Unless `patient`, what open transactions hide is left out and noted."""

    def __init__(self, site: Site, reader: TopicReader, scope: Scope, patient: bool) -> None:
        self._site = site
        self._reader = reader
        self._raw = site.contract.topics.raw
        self._patient = patient
        self._patience = PATIENCE if patient else BRIEF_PATIENCE
        self._narrow = scope.since is not None or bool(scope.origins)
        self._oldest: dict[int, int] = {}
        """The least timestamp among each partition's records."""
        self.hidden: set[str] = set()
        self.keys_behind: defaultdict[str | None, set[int]] = defaultdict(set)
        self.truncates: defaultdict[str | None, list[Origin]] = defaultdict(list)
        """Both by view, from the pending dead letters, whatever the range."""
        self.committed = reader.cluster.committed(scope.group, self._raw)
        self.records = no_offsets()
        self._read_raw(scope)

    def read_ledger(self, ledger: Ledger) -> None:
        try:
            ledger.catch_up(self._reader, self._patience)
        except OpenTransaction:
            if self._patient:
                raise
            self.hidden.add(self._site.contract.topics.ledger)

    def read_copies(self, topic: str) -> Copies:
        extent = whole = self._reader.extent(topic, unstable=True)
        if self._narrow and self._oldest:
            since = min(self._oldest.values()) - CLOCK_SLACK
            extent = self._reader.extent(topic, since=since, unstable=True)
        copies = Copies(
            topic, {number for number in whole if 0 < whole[number].start >= extent[number].start}
        )
        for number, offset, replayed, message in self._origins(topic, extent):
            if not replayed:
                copies.first_live.setdefault(number, offset)
            kind, timestamp = message.timestamp()
            # A copy keeps its timestamp. So an older one is out of range, or from an earlier raw topic.
            if timestamp < self._oldest.get(number, END) and kind == TIMESTAMP_CREATE_TIME:
                continue
            found = (copies.replayed if replayed else copies.live)[number]
            if offset in found:
                copies.repeated[number].add(offset)
            found.add(offset)
        return copies

    def read_letters(self, ledger: Ledger) -> tuple[Scan, set[int]]:
        """A finished scan, and the raw partitions whose oldest dead letters retention has deleted."""
        topic = self._site.contract.topics.dead_letter
        scan, extent = Scan(self._site.contract, ledger, Filters()), self._reader.extent(topic, unstable=True)
        for messages in self._read(topic, extent):
            for dead in scan.sift(messages):
                self._note(dead)
        return scan, {number for number in self.records if extent[number % len(extent)].start}

    def compacted_away(self, topic: str, absent: Offsets, withheld: Mapping[int, BitMap64]) -> Offsets:
        """Those `absent` records that compaction explains: their key has a later value, or was deleted.

        `withheld` are the raw records that never reached the topic.
        """
        held = self._reader.extent(self._raw)
        rest = {number: range(each.min(), held[number].stop) for number, each in absent.items() if each}

        def absentees() -> Iterator[tuple[int, bytes, int]]:
            for message in self._reader.messages(self._raw, rest):
                if message.offset() in absent[message.partition()] and message.key() is not None:
                    yield message.partition(), message.key(), message.offset()

        gone = no_offsets()
        with closing(KeyIndex()) as index:
            index.want(key for _, key, _ in absentees())
            index.add(
                (number, message.key(), END if replayed else offset)
                for number, offset, replayed, message in self._origins(
                    topic, self._reader.extent(topic, unstable=True)
                )
                if message.key() is not None
            )
            # In time compaction removes a tombstone as well, which leaves only the raw topic to tell of it.
            index.add(
                (message.partition(), message.key(), message.offset() + 1)
                for message in self._reader.messages(self._raw, rest)
                if message.value() is None
                and message.key() is not None
                and message.offset() not in withheld.get(message.partition(), ())
            )
            for number, key, offset in absentees():
                if index.latest(number, key) > offset:
                    gone[number].add(offset)
        return gone

    def _note(self, pending: DeadLetter) -> None:
        stream = pending.cause.stream
        if pending.key is not None:
            self.keys_behind[stream.consumer].add(hash((stream, pending.key)))
        elif pending.cause.letter.mark in (Mark.TRUNCATE, Mark.STALE):
            self.truncates[stream.consumer].append(pending.origin)

    def _read_raw(self, scope: Scope) -> None:
        extent = self._reader.extent(self._raw, since=scope.since, until=scope.until)
        for each in scope.origins:
            if not any(each.cover(self._raw, number) for number in extent):
                raise UsageError(
                    f"--origin must name {self._raw}, and one of its partitions 0 to {len(extent) - 1}"
                )
        wanted = {number: self._wanted(number, held, scope.origins) for number, held in extent.items()}
        spans = {
            number: range(min(part.start for part in parts), max(part.stop for part in parts))
            for number, parts in wanted.items()
            if parts
        }
        records, oldest = self.records, self._oldest
        for messages in self._reader.read(self._raw, spans):
            for message in messages:
                number, timestamp = message.partition(), message.timestamp()[1]
                records[number].add(message.offset())
                if timestamp < oldest.get(number, END):
                    oldest[number] = timestamp
        for number in records if scope.origins else ():
            records[number] &= BitMap64().union(*map(BitMap64, wanted[number]))

    def _wanted(self, number: int, held: range, origins: tuple[Origins, ...]) -> list[range]:
        asked = [each.offsets for each in origins if each.cover(self._raw, number)] if origins else [held]
        parts = (range(max(held.start, each.start), min(held.stop, each.stop)) for each in asked)
        return [part for part in parts if part]

    def _origins(self, topic: str, extent: Extent) -> Iterator[tuple[int, int, bool, Any]]:
        for messages in self._read(topic, extent):
            for message in messages:
                if found := parse_origin(read_headers(message) or ()):
                    (source, number, offset), replayed = found
                    if source == self._raw:
                        yield number, offset, replayed, message

    def _read(self, topic: str, extent: Extent) -> Iterator[list[Any]]:
        try:
            yield from self._reader.read(topic, extent, self._patience)
        except OpenTransaction:
            if self._patient:
                raise
            self.hidden.add(topic)
