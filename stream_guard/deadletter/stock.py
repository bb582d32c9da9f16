"""One contract's pending dead letters, as sets of origin offsets that follow its topic and its ledger.

The dead-letter topic is cut into spans of offsets. A span keeps a bitmap and one timestamp for each stream
and reason, and nothing for each letter. When that is too little, because retention has cut into the span or
its oldest letter may have been settled, the span is read again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from pyroaring import BitMap64

from stream_guard.contract import Contract
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Ledger, Stream
from stream_guard.deadletter.letters import DeadLetter, by_cause
from stream_guard.deadletter.scan import Scan
from stream_guard.kafka.reads import Extent, OpenTransaction, TopicReader, size
from stream_guard.verdict import Reason

SPAN = 32_768
_LEDGER_PATIENCE = 0.5

Owned: TypeAlias = Callable[[Stream], bool]


class _Span(NamedTuple):
    partition: int
    first: int


@dataclass(slots=True)
class _Pile:
    """The pending dead letters of one span, stream and reason."""

    offsets: BitMap64
    oldest: int
    thinned: bool = False
    """Some were taken out, so `oldest` may be too early."""

    def remove(self, offsets: BitMap64) -> None:
        if self.offsets.intersect(offsets):
            self.offsets -= offsets
            self.thinned = True


_Piles: TypeAlias = dict[tuple[Stream, Reason], _Pile]


class Stock:
    """Its reads block, and raise KafkaUnavailable. One that fails can be made again."""

    def __init__(self, contract: Contract, raw_id: str | None, rest: Callable[[], None]) -> None:
        """`rest` is called after each batch that is read."""
        self._contract = contract
        self._ledger = Ledger(contract.name, contract.topics.ledger, raw_id)
        self._rest = rest
        self._spans: dict[_Span, _Piles] = {}
        self._read: dict[int, range] = {}
        """By partition, the offsets that the spans stand for."""

    def follow_ledger(self, reader: TopicReader) -> None:
        ledger, raw_id = self._ledger, self._ledger.first_raw_id
        with suppress(OpenTransaction):  # What came before it is loaded.
            ledger.catch_up(reader, _LEDGER_PATIENCE)
        if ledger.first_raw_id != raw_id:  # Letters without a topic id belong to other streams now.
            self._spans, self._read = {}, {}
        for span, piles in list(self._spans.items()):
            for (stream, _), pile in piles.items():
                pile.remove(ledger.settled[stream])
            self._keep(span, piles)

    def follow_retention(self, reader: TopicReader, held: Extent) -> None:
        """Forget what lies before the topic's start; or all of a partition that was cut short."""
        for partition, read in list(self._read.items()):
            there = held.get(partition, range(0))
            if read.stop > there.stop:
                left = range(there.start, there.start)
            else:
                left = range(max(read.start, there.start), max(read.stop, there.start))
            if (left.start, left.stop) == (read.start, read.stop):
                continue
            if left and (cut := _span_of(partition, left.start)) in self._spans:
                self._read_again(reader, cut, left)
            for span in [span for span in self._spans if span.partition == partition]:
                if not _within(span, left):
                    del self._spans[span]
            self._read[partition] = left

    def unread(self, held: Extent) -> dict[int, range]:
        rests = {
            partition: range(self._read[partition].stop, there.stop) if partition in self._read else there
            for partition, there in held.items()
        }
        return {partition: rest for partition, rest in rests.items() if rest}

    def read_on(self, reader: TopicReader, unread: Extent) -> None:
        """About one span's worth, so that other contracts get their turn."""
        part: dict[int, range] = {}
        for partition, offsets in unread.items():
            if size(part) < SPAN:
                part[partition] = _within(_span_of(partition, offsets.start), offsets)
        found = self._piles_in(reader, part)
        for partition, offsets in part.items():
            self._add(_span_of(partition, offsets.start), found[partition])
            self._read[partition] = range(self._read.get(partition, offsets).start, offsets.stop)

    def count(self, owned: Owned) -> Counter[Reason]:
        """A dead letter that was written twice counts once, for its first reason."""
        counts: Counter[Reason] = Counter()
        earlier: defaultdict[Stream, list[tuple[int, BitMap64]]] = defaultdict(list)
        highest: dict[Stream, int] = {}
        for _, piles in sorted(self._spans.items()):
            ours = [
                (stream, reason, pile.offsets) for (stream, reason), pile in piles.items() if owned(stream)
            ]
            for stream, reason, offsets in ours:
                if (lowest := offsets.min()) <= highest.get(stream, -1):
                    offsets = offsets.difference(*(each for top, each in earlier[stream] if top >= lowest))
                counts[reason] += len(offsets)
            for stream, _, offsets in ours:
                earlier[stream].append((offsets.max(), offsets))
                highest[stream] = max(highest.get(stream, -1), offsets.max())
        return +counts

    def oldest(self, reader: TopicReader, owned: Owned) -> int | None:
        """When the oldest was rejected, in epoch milliseconds."""
        while first := min(self._ages(owned), default=None):
            oldest, thinned, span = first
            if not thinned:
                return oldest
            self._read_again(reader, span, self._read[span.partition])
        return None

    def _ages(self, owned: Owned) -> Iterator[tuple[int, bool, _Span]]:
        for span, piles in self._spans.items():
            yield from (
                (pile.oldest, pile.thinned, span) for (stream, _), pile in piles.items() if owned(stream)
            )

    def _read_again(self, reader: TopicReader, span: _Span, read: range) -> None:
        self._keep(span, self._piles_in(reader, {span.partition: _within(span, read)})[span.partition])

    def _add(self, span: _Span, found: _Piles) -> None:
        piles = self._spans.get(span, {})
        for (stream, reason), new in found.items():
            for (known, _), pile in piles.items():
                if known == stream:
                    new.remove(pile.offsets)
            if (pile := piles.setdefault((stream, reason), new)) is not new and new.offsets:
                pile.offsets |= new.offsets
                pile.oldest, pile.thinned = min((pile.oldest, pile.thinned), (new.oldest, new.thinned))
        self._keep(span, piles)

    def _keep(self, span: _Span, piles: _Piles) -> None:
        self._spans[span] = {kind: pile for kind, pile in piles.items() if pile.offsets}
        for pile in piles.values():
            pile.offsets.run_optimize()
        if not self._spans[span]:
            del self._spans[span]

    def _piles_in(self, reader: TopicReader, extent: Extent) -> defaultdict[int, _Piles]:
        found: defaultdict[int, _Piles] = defaultdict(dict)
        for letters in Scan(self._contract, self._ledger, Filters()).batches(reader, extent):
            _sort_into(found, letters)
            self._rest()
        return found


def _sort_into(found: defaultdict[int, _Piles], letters: list[DeadLetter]) -> None:
    for cause, partition, offsets, oldest in by_cause(letters):
        pile = found[partition].setdefault((cause.stream, cause.letter.reason), _Pile(BitMap64(), oldest))
        pile.offsets.update(offsets)
        pile.oldest = min(pile.oldest, oldest)


def _span_of(partition: int, offset: int) -> _Span:
    return _Span(partition, offset - offset % SPAN)


def _within(span: _Span, offsets: range) -> range:
    return range(max(span.first, offsets.start), min(span.first + SPAN, offsets.stop))
