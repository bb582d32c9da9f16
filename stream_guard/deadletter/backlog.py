"""The pending dead letters of each key in the order of their origins, as the topics tell it."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeAlias

from pyroaring import BitMap64

from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Ledger, Stream
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.pointers import read_back
from stream_guard.deadletter.scan import Scan
from stream_guard.deadletter.site import Site
from stream_guard.kafka.reads import Extent, TopicReader
from stream_guard.routing.dispatcher import Original
from stream_guard.routing.headers import Mark
from stream_guard.routing.order import EVERY_KEY, Order, QueueName, Truncates, is_queued, queue_of
from stream_guard.verdict import Fault

Chosen: TypeAlias = Mapping[Stream, BitMap64]
Queue: TypeAlias = "array[int]"


class Backlog:
    """It follows the dead-letter topic, and goes by the ledger that it is given for what is settled.

    The topic's own order is not relied on: it changes when the topic gains partitions.
    """

    def __init__(
        self,
        site: Site,
        ledger: Ledger,
        partitions: Collection[int] | None = None,
        on_batch: Callable[[], None] = lambda: None,
    ) -> None:
        """`partitions` are those that a guard owns; by default, all count. `on_batch` may raise, to stop."""
        self.ledger = ledger
        self.waiting: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        """Those that are due as soon as they are at the front of their queue."""
        self.stuck: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        """Those that were tried, and stay pending."""
        self.stale: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        """Truncates that their destination could not take."""
        self.expired: list[tuple[Stream, int]] = []
        """Retention has deleted them. What waits for one goes on waiting, until somebody discards it."""
        self.overtaken = False
        """Whether some did not hold up their key, so that its later records may have been delivered."""
        self._site = site
        self._partitions = partitions
        self._on_batch = on_batch
        self._queues: defaultdict[Stream, dict[QueueName, Queue]] = defaultdict(dict)
        self._scan = Scan(site.contract, ledger, Filters())
        self._read_to: dict[int, int] = {}
        self._ledger_position = -1
        self._signposts: defaultdict[Stream, list[tuple[int, int, int]]] = defaultdict(list)
        """For each batch read: its highest raw offset, and its partition and start on the topic."""
        self._keys_left_behind: list[DeadLetter] = []
        self._unmet: dict[tuple[Stream, int], QueueName] = {}

    def catch_up(self, reader: TopicReader) -> None:
        """To the topic's very end, past open transactions: a letter that is missed would be overtaken."""
        topic, position = self._site.contract.topics.dead_letter, self.ledger.position
        extent = {
            number: range(max(held.start, self._read_to.get(number, 0)), held.stop)
            for number, held in reader.extent(topic, unstable=True).items()
        }
        for batch in self._scan.batches(reader, extent):
            self._index(batch)
            self._on_batch()
        while self._keys_left_behind:
            whole = read_back(reader, self._keys_left_behind[-1])
            pointer = self._keys_left_behind.pop()
            self._enter(pointer if isinstance(whole, Fault) else whole)
        for (stream, offset), name in self._unmet.items():
            if offset not in self._scan.seen[stream]:
                self.add(stream, name, offset)
                self.expired.append((stream, offset))
        self._unmet.clear()
        self._read_to |= {number: offsets.stop for number, offsets in extent.items()}
        self._ledger_position = position

    def follow_ledger(self, reader: TopicReader) -> None:
        """Whoever settled something may have written dead letters for the views along with it."""
        if self.ledger.position != self._ledger_position:
            self.catch_up(reader)

    def add(self, stream: Stream, name: QueueName, offset: int) -> None:
        queues = self._queues[stream]
        if (queue := queues.get(name)) is None:
            queues[name] = array("q", [offset])
        elif offset > queue[-1]:
            queue.append(offset)
        elif queue[place := bisect_left(queue, offset)] != offset:
            queue.insert(place, offset)

    def first(self, stream: Stream, name: QueueName, after: int | None = None) -> int | None:
        """The first pending offset of a queue, or the first that follows `after`."""
        if (queue := self._queues[stream].get(name)) is None:
            return None
        settled, place = self.ledger.settled[stream], 0 if after is None else bisect_right(queue, after)
        while place < len(queue) and queue[place] in settled:
            place += 1
        found = queue[place] if place < len(queue) else None
        if after is None and found is None:
            del self._queues[stream][name]
        elif after is None:
            del queue[:place]
        return found

    def fronts(self) -> Iterator[tuple[Stream, QueueName, int, int]]:
        """Each queue that has pending letters, with the first of them and its length."""
        for stream, queues in list(self._queues.items()):
            for name in list(queues):
                if (first := self.first(stream, name)) is not None:
                    yield stream, name, first, len(queues[name])

    def due(self) -> Chosen:
        """From the front of each queue, the letters that wait for nothing else."""
        due: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        for stream, name, first, _ in self.fronts():
            waiting, stuck, settled = self.waiting[stream], self.stuck[stream], self.ledger.settled[stream]
            if first not in waiting:
                continue
            barrier = None if name is EVERY_KEY else self.first(stream, EVERY_KEY)
            for offset in self._queues[stream][name]:
                if offset in settled:
                    continue
                if offset not in waiting or offset in stuck or (barrier is not None and barrier < offset):
                    break
                due[stream].add(offset)
        return due

    def extent_of(self, chosen: Chosen) -> Extent:
        """A part of the dead-letter topic that holds them all."""
        starts: dict[int, int] = {}
        for stream, offsets in chosen.items():
            least = offsets.min()
            for highest, number, start in self._signposts[stream]:
                if highest >= least:
                    starts[number] = min(start, starts.get(number, start))
        return {number: range(start, self._read_to.get(number, 0)) for number, start in starts.items()}

    def _index(self, batch: list[DeadLetter]) -> None:
        signposts: dict[tuple[Stream, int], tuple[int, int]] = {}
        for dead in batch:
            stream = dead.cause.stream
            if self._partitions is not None and stream.partition not in self._partitions:
                continue
            place = stream, dead.letter_partition
            highest, start = signposts.get(place) or (0, dead.letter_offset)
            signposts[place] = max(highest, dead.offset), start
            if dead.key is None and dead.cause.letter.pointer:
                self._keys_left_behind.append(dead)
            else:
                self._enter(dead)
        for (stream, number), (highest, start) in signposts.items():
            self._signposts[stream].append((highest, number, start))

    def _enter(self, dead: DeadLetter) -> None:
        stream, mark, awaited = dead.cause.stream, dead.cause.letter.mark, dead.waits_for
        if mark is Mark.STALE:
            self.stale[stream].add(dead.offset)
        if not is_queued(dead.key, mark, awaited is not None):
            return
        current = self._site.is_current(stream)
        if not current and self._partitions is not None:
            return  # An earlier raw topic's hold up nothing. A command releases them, unless superseded.
        self.overtaken = self.overtaken or mark is None or not current
        self.add(stream, name := queue_of(dead.key), dead.offset)
        if awaited is not None:
            self.waiting[stream].add(dead.offset)
            if awaited not in dead.cause.seen and awaited not in dead.cause.settled:
                # Only a truncate holds up more than one key.
                alone = self._unmet.get((stream, awaited), name) == name
                self._unmet[stream, awaited] = name if alone else EVERY_KEY


class BatchOrder(Order):
    """The backlog as it will be if one transaction of a replay commits."""

    def __init__(self, backlog: Backlog, truncates: Truncates) -> None:
        super().__init__(truncates)
        self.stream: Stream
        """Of the dead letter that is being written."""
        self._backlog = backlog
        self._left: dict[tuple[Stream, QueueName], int] = {}
        self._joined: defaultdict[tuple[Stream, QueueName], list[int]] = defaultdict(list)

    def settle(self, original: Original) -> None:
        """It leaves the front of its queue."""
        name = queue_of(original.key)
        if self._first(self.stream.consumer, original, name) == original.offset:
            self._left[self.stream, name] = original.offset

    def committed(self) -> None:
        for (stream, name), offsets in self._joined.items():
            for offset in offsets:
                self._backlog.add(stream, name, offset)

    def _first(self, consumer: str | None, original: Original, name: QueueName) -> int | None:
        queue = self._queue(consumer, name)
        first = self._backlog.first(*queue, self._left.get(queue))
        if joined := self._joined.get(queue):
            return joined[0] if first is None else min(first, joined[0])
        return first

    def _join(self, consumer: str | None, original: Original, mark: Mark, follows: bool) -> None:
        if is_queued(original.key, mark, follows):
            self._joined[self._queue(consumer, queue_of(original.key))].append(original.offset)

    def _queue(self, consumer: str | None, name: QueueName) -> tuple[Stream, QueueName]:
        stream = self.stream
        return stream if consumer == stream.consumer else stream._replace(consumer=consumer), name
