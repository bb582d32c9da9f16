"""One pass over the dead-letter topic, yielding each pending dead letter once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pyroaring import BitMap64

from stream_guard.contract import Contract
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Ledger, Stream
from stream_guard.deadletter.letter_reader import LetterReader
from stream_guard.kafka.headers import Header
from stream_guard.kafka.messages import read_headers
from stream_guard.kafka.reads import Extent, TopicReader
from stream_guard.routing.headers import (
    Letter,
    NotALetter,
    Origin,
    parse_letter,
    parse_waits_for,
    place_of,
)

_MAX_EXAMPLES = 10


@dataclass(slots=True, eq=False)
class Cause:
    """What the dead letters of one partition that failed in the same way have in common."""

    letter: Letter
    """The first of them; its offset and timestamp say nothing of the others."""
    stream: Stream
    place: bytes
    """Their origin headers, up to the offset."""
    ours: bool
    wanted: bool
    seen: BitMap64
    settled: BitMap64


class DeadLetter(NamedTuple):
    cause: Cause
    offset: int
    """At the origin."""
    timestamp: int
    """The original's; -1 if it had none."""
    key: bytes | None
    value: bytes | None
    headers: Sequence[Header]
    message: Any
    """As it stands on the dead-letter topic."""

    @property
    def origin(self) -> Origin:
        return Origin(self.cause.stream.topic, self.cause.stream.partition, self.offset)

    @property
    def waits_for(self) -> int | None:
        """The raw offset of the dead letter that held up its key when it was written."""
        origin = self.cause.letter.mark and parse_waits_for(read_headers(self.message) or ())
        return origin.offset if origin else None

    @property
    def rejected_at(self) -> int:
        return int(self.message.timestamp()[1])


@dataclass
class PassedOver:
    """The messages that were not pending dead letters of this contract."""

    settled: int = 0
    duplicates: int = 0
    other_contracts: int = 0
    unreadable: int = 0
    """Foreign, damaged, or in a newer format."""
    examples: list[str] = field(default_factory=list)
    """Where the first of the unreadable stand, and what is wrong with them."""


class Scan:
    def __init__(self, contract: Contract, ledger: Ledger, filters: Filters) -> None:
        self._contract = contract
        self._ledger = ledger
        self._filters = filters
        self._letters = LetterReader(DeadLetter)
        self.passed_over = PassedOver()
        self.messages_read = 0
        self.seen: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        """All that passed the filters, pending or not."""
        self.repeated: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)

    def batches(self, reader: TopicReader, extent: Extent) -> Iterator[list[DeadLetter]]:
        """One for each batch read, so some are empty."""
        room = self._filters.limit
        # One partition at a time, so that a limit picks the same dead letters in every command.
        parts = [extent] if room is None else [{number: extent[number]} for number in sorted(extent)]
        for part in parts:
            for messages in reader.read(self._contract.topics.dead_letter, part):
                self.messages_read += len(messages)
                yield (pending := self.sift(messages, room))
                if room is not None and (room := room - len(pending)) == 0:
                    return

    def letters(self, reader: TopicReader, extent: Extent) -> Iterator[DeadLetter]:
        for batch in self.batches(reader, extent):
            yield from batch

    def sift(self, messages: list[Any], room: int | None = None) -> list[DeadLetter]:
        """The pending dead letters among the next messages, up to `room` of them."""
        pending: list[DeadLetter] = []
        filters = self._filters
        narrow = filters.origins or filters.since is not None or filters.until is not None
        chosen, read, parse_whole = filters.chosen, self._letters.read, self._parse_whole
        for message in messages:
            if (dead := read(message, parse_whole)) is None:
                continue
            cause, offset = dead.cause, dead.offset
            if not cause.ours:
                self.passed_over.other_contracts += 1
            elif (
                not cause.wanted
                or (narrow and not filters.allow_place(dead.origin, dead.rejected_at))
                or (chosen is not None and offset not in chosen.get(cause.stream, ()))
            ):
                continue
            elif offset in cause.seen:
                self.passed_over.duplicates += 1
                self.repeated[cause.stream].add(offset)
            else:
                cause.seen.add(offset)
                if offset in cause.settled:
                    self.passed_over.settled += 1
                    continue
                pending.append(dead)
                if len(pending) == room:
                    break
        return pending

    def _parse_whole(self, message: Any, headers: Sequence[Header]) -> DeadLetter | None:
        letter = parse_letter(headers)
        if isinstance(letter, NotALetter):
            self.passed_over.unreadable += 1
            if len(self.passed_over.examples) < _MAX_EXAMPLES:
                where = Origin(message.topic(), message.partition(), message.offset())
                self.passed_over.examples.append(f"{where}: {letter.why}")
            return None
        origin, cause = letter.origin, self._cause(letter)
        key, value = message.key(), message.value()
        return DeadLetter(cause, origin.offset, letter.timestamp, key, value, letter.headers, message)

    def _cause(self, letter: Letter) -> Cause:
        topic, partition, _ = letter.origin
        stream = Stream(topic, letter.topic_id or self._ledger.first_raw_id, partition, letter.consumer)
        return Cause(
            letter=replace(letter, headers=()),
            stream=stream,
            place=place_of(topic, partition),
            ours=letter.contract == self._contract.name,
            wanted=self._filters.allow_cause(letter),
            seen=self.seen[stream],
            settled=self._ledger.settled[stream],
        )
