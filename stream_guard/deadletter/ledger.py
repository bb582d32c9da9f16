"""Which dead letters are settled: sets of origin offsets, kept in a compacted topic.

A record holds one state of one chunk of offsets, whole, under a key of its own. So compaction only ever
removes a record that a later one contains, and no record or transaction grows with the size of the incident.
"""

import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from time import time
from typing import NamedTuple, Self, TypeAlias
from uuid import uuid4

from pyroaring import BitMap64

from stream_guard.contract import Contract
from stream_guard.errors import UsageError
from stream_guard.kafka.reads import PATIENCE, TopicReader

VERSION = 1
MAX_TEXT = 1000
CHUNK = 65_536
"""Offsets in one record: a few bytes as ranges, and 8 KiB at worst, as a bitmap."""
PARTITION = 0
"""One partition gives a key's records one order, even if the topic is given more."""


class State(StrEnum):
    REPLAYED = "replayed"
    SUPERSEDED = "superseded"
    DISCARDED = "discarded"


class Stream(NamedTuple):
    """With an offset, this identifies one of a contract's dead letters."""

    topic: str
    topic_id: str | None
    """Tells a raw topic from an earlier one of the same name, which used the same offsets."""
    partition: int
    consumer: str | None


@dataclass(frozen=True)
class Decision:
    """One use of `dlq discard`, or of `dlq replay --edits`."""

    id: str
    at: int
    by: str
    why: str | None

    @classmethod
    def now(cls, by: str, why: str | None) -> Self:
        if max(len(by), len(why or "")) > MAX_TEXT:
            raise UsageError(f"--by and --why take at most {MAX_TEXT:,} characters; shorten the text")
        return cls(uuid4().hex, int(time() * 1000), by, why)


Discard: TypeAlias = Decision
Changes: TypeAlias = Mapping[tuple[Stream, State], BitMap64]
Entry: TypeAlias = tuple[bytes, bytes]
"""A ledger record's key and value."""


class Ledger:
    """One contract's part of the topic, which other contracts may share."""

    def __init__(self, contract: str, topic: str, raw_id: str | None) -> None:
        self._contract = contract
        self._topic = topic
        self.position = 0
        self.started = False
        """False if the topic has no trace of this contract: nothing was settled yet, or it was lost."""
        self.first_raw_id = raw_id
        """Stands in for the topic id of a dead letter that has none."""
        self.offsets: defaultdict[tuple[Stream, State], BitMap64] = defaultdict(BitMap64)
        self.settled: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        self.discards: defaultdict[Discard, int] = defaultdict(int)
        self.edits: dict[Decision, dict[Stream, BitMap64]] = {}
        """Those of the replayed that were edited by hand."""

    def catch_up(self, reader: TopicReader, patience: float = PATIENCE) -> bool:
        """Read on to the topic's very end, and tell whether anything there was this contract's.

        Commits can lie behind another contract's open transaction, so this waits for it.
        If it raises OpenTransaction, what came before is loaded.
        """
        if reader.cluster.partition_count(self._topic) is None:
            return False
        held = reader.extent(self._topic, unstable=True)[PARTITION]
        unread = range(max(self.position, held.start), held.stop)
        ours, latest = self._key()[:-1], {}
        try:
            for message in reader.messages(self._topic, {PARTITION: unread}, patience):
                if (message.key() or b"").startswith(ours):
                    latest[message.key()] = message.value()
        finally:
            for key, value in latest.items():
                if value is not None:
                    self.load(key, value)
        self.position = held.stop
        return bool(latest)

    def load(self, key: bytes, value: bytes) -> None:
        try:
            (_, *place), fields = json.loads(key), json.loads(value)
            if fields["version"] > VERSION:
                raise UsageError(
                    f"the ledger {self._topic} has format version {fields['version']}, "
                    f"and this release reads {VERSION}; upgrade stream-guard"
                )
            if not place:
                self.started, self.first_raw_id = True, fields["raw_topic_id"]
                return
            stream, state = Stream(*place[:4]), State(place[4])
            offsets = BitMap64.deserialize(b64decode(fields["offsets"], validate=True))
            self.apply({(stream, state): offsets})
            if state is State.DISCARDED or len(place) > 6:
                decision = Decision(place[6], fields["at"], fields["by"], fields["why"])
                if state is State.DISCARDED:
                    self.discards[decision] += len(offsets)
                else:
                    self.note_edits(decision, {stream: offsets})
        except (ValueError, TypeError, LookupError):
            # Skipping it would replay again whatever it had settled.
            raise UsageError(
                f"the ledger {self._topic} has a damaged record for the contract {self._contract}; "
                "name a new topic as `topics.ledger`, and replay will rebuild it from the clean topic"
            ) from None

    def apply(self, changes: Changes) -> None:
        for (stream, state), offsets in changes.items():
            self.offsets[stream, state] |= offsets
            self.settled[stream] |= offsets

    def note_edits(self, decision: Decision, edited: Mapping[Stream, BitMap64]) -> None:
        for stream, offsets in edited.items():
            self.edits.setdefault(decision, {}).setdefault(stream, BitMap64()).update(offsets)

    def start_entry(self) -> Entry:
        return self._key(), _json({"version": VERSION, "raw_topic_id": self.first_raw_id})

    def entries(self, changes: Changes) -> Iterator[Entry]:
        """The records that add these replays. They replace others, so only a Settler may send them."""
        for (stream, state), added in changes.items():
            for first, chunk in _chunks(added):
                offsets = (added & chunk) | (self.offsets[stream, state] & chunk)
                yield self._key(*stream, state, first), _value(offsets)

    def discard_entries(self, discard: Discard, chosen: Mapping[Stream, BitMap64]) -> Iterator[Entry]:
        """The discard's id is in each key, so that a later one does not erase who decided, and why."""
        for stream, offsets in chosen.items():
            for first, chunk in _chunks(offsets):
                key = self._key(*stream, State.DISCARDED, first, discard.id)
                yield key, _value(offsets & chunk, at=discard.at, by=discard.by, why=discard.why)

    def edit_entries(self, decision: Decision, edited: Mapping[Stream, BitMap64]) -> Iterator[Entry]:
        """Beside the `entries` of the same replays. An earlier release reads them as those once more."""
        for stream, offsets in edited.items():
            for first, chunk in _chunks(offsets):
                every = (offsets | self.edits.get(decision, {}).get(stream, BitMap64())) & chunk
                key = self._key(*stream, State.REPLAYED, first, decision.id)
                yield key, _value(every, at=decision.at, by=decision.by, why=decision.why)

    def _key(self, *place: object) -> bytes:
        return _json([self._contract, *place])


def transactional_id(contract: Contract) -> str:
    """Of whoever writes the ledger."""
    return f"stream-guard.{contract.name}.replay.{contract.topics.ledger}"


def _chunks(offsets: BitMap64) -> Iterator[tuple[int, BitMap64]]:
    first = -CHUNK
    while offsets and offsets.max() >= first + CHUNK:
        first = offsets.next_set_bit(first + CHUNK) // CHUNK * CHUNK
        yield first, BitMap64(range(first, first + CHUNK))


def _value(offsets: BitMap64, **more: object) -> bytes:
    offsets.run_optimize()
    return _json({"version": VERSION, "offsets": b64encode(offsets.serialize()).decode(), **more})


def _json(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()
