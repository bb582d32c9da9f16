"""One transaction of a replay: dead letters that now pass, and what the ledger is to say of them."""

from collections import defaultdict

from pyroaring import BitMap64

from stream_guard.deadletter.backlog import BatchOrder
from stream_guard.deadletter.edits import Edits
from stream_guard.deadletter.ledger import Ledger, State, Stream
from stream_guard.deadletter.scan import DeadLetter
from stream_guard.deadletter.supersession import Supersession
from stream_guard.guard.route import Judged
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

    def write(self, passing: list[tuple[DeadLetter, Judged]], ledger: Ledger) -> None:
        """Each is judged for the dead letter's own destination."""
        order, overtaken = self.order, self._gate.overtaken if self._gate else {}
        last_cause = None
        for dead, judged in passing:
            cause, offset, timestamp, key, value, headers, _ = dead
            if cause is not last_cause:  # They come in long runs.
                _, topic_id, partition, consumer = stream = cause.stream
                last_cause, settled, replayed = cause, ledger.settled[stream], None
            if offset in settled:
                self.already_done += 1
                continue
            original = Original(cause.place, topic_id, partition, offset, key, value, headers, timestamp)
            by_hand = self._edits is not None and self._edits.changes(dead)
            original.edited = by_hand or cause.letter.edited
            if order:
                order.stream = stream
                if order.awaited(consumer, original) is not None:
                    self.blocked[stream].add(offset)
                    continue
            overtaken.clear()
            verdict = self._dispatcher.redeliver(original, judged, consumer)
            for each in overtaken:
                if overtaken[each]:
                    self.changes[stream._replace(consumer=each), State.SUPERSEDED].add(offset)
            if overtaken.get(consumer):
                self.superseded += 1
            elif verdict.fault:
                self.refused.append((dead, verdict.fault))
                continue
            else:
                replayed = self.changes[stream, State.REPLAYED] if replayed is None else replayed
                replayed.add(offset)
                self.replayed += 1
                if by_hand:
                    self.edited[stream].add(offset)
                self.behind_newer += consumer in overtaken
                for view in verdict.views:
                    self.view_letters += view.fault is not None
            if order:
                order.settle(original)
