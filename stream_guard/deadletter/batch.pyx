# cython: auto_pickle=False
"""One transaction of a replay: dead letters that now pass, and what the ledger is to say of them."""

cimport cython

from stream_guard.deadletter.letters cimport DeadLetter
from stream_guard.deadletter.rejudge cimport Passing
from stream_guard.routing.dispatcher cimport Original

from collections import defaultdict

from pyroaring import BitMap64

from stream_guard.deadletter.ledger import State
from stream_guard.routing.dispatcher import Dispatcher


@cython.final
cdef class ReplayBatch:
    cdef readonly object order, changes, edited, blocked
    cdef readonly list refused
    cdef readonly Py_ssize_t replayed, superseded, already_done, view_letters, behind_newer
    cdef object edits, redeliver
    cdef dict overtaken

    def __init__(self, destinations, sink, gate, order=None, edits=None):
        self.edits, self.order, self.overtaken = edits, order, gate.overtaken if gate else {}
        self.redeliver = Dispatcher(destinations, sink, gate, order, replaying=True).redeliver
        self.changes, self.edited, self.blocked = defaultdict(BitMap64), defaultdict(BitMap64), defaultdict(BitMap64)
        self.refused = []

    def write(self, list passing not None, ledger):
        cdef Py_ssize_t index, start = 0
        for index in range(1, len(passing) + 1):
            cause = (<Passing?>passing[start]).dead.cause
            if index == len(passing) or (<Passing?>passing[index]).dead.cause is not cause:
                self.write_run(passing[start:index], cause, ledger.settled[cause.stream])
                start = index

    cdef write_run(self, list run, cause, settled):
        cdef Passing each
        cdef DeadLetter dead
        cdef list replayed = []
        cdef bint by_hand, was_edited = cause.letter.edited
        _, topic_id, partition, consumer = stream = cause.stream
        cdef Original original = Original(cause.place, topic_id, partition, 0, None, None, (), 0)
        for each in run:
            dead, offset = each.dead, <object>each.dead.offset
            if offset in settled:
                self.already_done += 1
                continue
            by_hand = self.edits is not None and self.edits.changes(dead)
            original.offset, original.timestamp, original.edited = dead.offset, dead.timestamp, by_hand or was_edited
            original.key, original.value, original.headers = dead.key, dead.value, dead.headers
            if self.order is not None:
                self.order.stream = stream
                if self.order.awaited(consumer, original) is not None:
                    self.blocked[stream].add(offset)
                    continue
            verdict = self.redeliver(original, each.judged, consumer)
            withheld = self.take_overtaken(stream, offset) if self.overtaken else None
            if withheld:
                self.superseded += 1
            elif (fault := verdict.fault) is not None:
                self.refused.append((dead, fault))
                continue
            else:
                replayed.append(offset)
                if by_hand:
                    self.edited[stream].add(offset)
                self.behind_newer += withheld is not None
                for view in verdict.views:
                    self.view_letters += view.fault is not None
            if self.order is not None:
                self.order.settle(original)
        if replayed:
            self.changes[stream, State.REPLAYED].update(replayed)
            self.replayed += len(replayed)

    cdef take_overtaken(self, stream, offset):
        """Whether the record was withheld from its own destination; None if nothing there was newer."""
        for consumer, withheld in self.overtaken.items():
            if withheld:
                self.changes[stream._replace(consumer=consumer), State.SUPERSEDED].add(offset)
        own = self.overtaken.get(stream.consumer)
        self.overtaken.clear()
        return own
