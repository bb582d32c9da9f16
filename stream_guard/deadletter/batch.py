"""One transaction of a replay: dead letters that now pass, and what the ledger is to say of them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from pyroaring import BitMap64

from stream_guard.deadletter.backlog import BatchOrder
from stream_guard.deadletter.edits import Edits
from stream_guard.deadletter.ledger import Ledger, State, Stream
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.rejudge import Passing
from stream_guard.deadletter.scan import Cause
from stream_guard.deadletter.supersession import Supersession
from stream_guard.routing.destinations import Destinations
from stream_guard.routing.dispatcher import Dispatcher, Original
from stream_guard.routing.sinks import Sink
from stream_guard.verdict import Fault


class ReplayBatch:
    """Its counts hold only if the transaction commits."""

    def __init__(
        self,
        destinations: Destinations,
        sink: Sink,
        gate: Supersession | None,
        order: BatchOrder | None = None,
        edits: Edits | None = None,
    ) -> None:
        self._edits = edits
        self._dispatcher = Dispatcher(destinations, sink, gate, order, replaying=True)
        self._gate = gate
        self.order = order
        self.changes: defaultdict[tuple[Stream, State], BitMap64] = defaultdict(BitMap64)
        self.edited: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        self.blocked: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        """They pass, but an earlier dead letter of their key is still pending."""
        self.replayed = self.superseded = self.already_done = self.view_letters = self.behind_newer = 0
        self.refused: list[tuple[DeadLetter, Fault]] = []

    def write(self, passing: list[Passing], ledger: Ledger) -> None:
        for cause, run in groupby(passing, attrgetter("dead.cause")):
            self._write_run(run, cause, ledger.settled[cause.stream])

    def _write_run(self, run: Iterable[Passing], cause: Cause, settled: BitMap64) -> None:
        order, edits, overtaken = self.order, self._edits, self._gate.overtaken if self._gate else {}
        _, topic_id, partition, consumer = stream = cause.stream
        place, was_edited, replayed = cause.place, cause.letter.edited, []
        for each in run:
            if (offset := (dead := each.dead).offset) in settled:
                self.already_done += 1
                continue
            original = Original(
                place, topic_id, partition, offset, dead.key, dead.value, dead.headers, dead.timestamp
            )
            by_hand = edits is not None and edits.changes(dead)
            if by_hand or was_edited:
                original.edited = True
            if order:
                order.stream = stream
                if order.awaited(consumer, original) is not None:
                    self.blocked[stream].add(offset)
                    continue
            verdict = self._dispatcher.redeliver(original, each.judged, consumer)
            withheld = self._take_overtaken(overtaken, stream, offset) if overtaken else None
            if withheld:
                self.superseded += 1
            elif verdict.fault:
                self.refused.append((dead, verdict.fault))
                continue
            else:
                replayed.append(offset)
                if by_hand:
                    self.edited[stream].add(offset)
                if withheld is not None:
                    self.behind_newer += 1
                for view in verdict.views:
                    self.view_letters += view.fault is not None
            if order:
                order.settle(original)
        if replayed:
            self.changes[stream, State.REPLAYED].update(replayed)
            self.replayed += len(replayed)

    def _take_overtaken(self, overtaken: dict[str | None, bool], stream: Stream, offset: int) -> bool | None:
        """Whether the record was withheld from its own destination; None if nothing there was newer."""
        for consumer, withheld in overtaken.items():
            if withheld:
                self.changes[stream._replace(consumer=consumer), State.SUPERSEDED].add(offset)
        own = overtaken.get(stream.consumer)
        overtaken.clear()
        return own
