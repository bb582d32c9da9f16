"""One pass over the dead-letter topic, yielding each pending dead letter once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pyroaring import BitMap64

from stream_guard.contract import Contract
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Ledger, Stream
from stream_guard.deadletter.letters import DeadLetter, LetterReader
from stream_guard.kafka.headers import Header
from stream_guard.kafka.reads import Extent, TopicReader
from stream_guard.routing.headers import Letter, NotALetter, Origin, parse_letter, place_of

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
        self.passed_over = PassedOver()
        self.messages_read = 0
        self.seen: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        """All that passed the filters, pending or not."""
        self.repeated: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        self._letters = LetterReader(self.passed_over, self.repeated)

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
        filters = self._filters
        narrow = filters.origins or (filters.since, filters.until, filters.chosen) != (None, None, None)
        return self._letters.pending(messages, self._parse_whole, self._admits if narrow else None, room)

    def _admits(self, dead: DeadLetter) -> bool:
        chosen = self._filters.chosen
        is_chosen = chosen is None or dead.offset in chosen.get(dead.cause.stream, ())
        return is_chosen and self._filters.allow_place(dead.origin, dead.rejected_at)

    def _parse_whole(self, message: Any, headers: Sequence[Header]) -> DeadLetter | None:
        letter = parse_letter(headers)
        if isinstance(letter, NotALetter):
            self.passed_over.unreadable += 1
            if len(self.passed_over.examples) < _MAX_EXAMPLES:
                where = Origin(message.topic(), message.partition(), message.offset())
                self.passed_over.examples.append(f"{where}: {letter.why}")
            return None
        return DeadLetter(
            self._cause(letter), letter.origin.offset, letter.timestamp, letter.headers, message
        )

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
