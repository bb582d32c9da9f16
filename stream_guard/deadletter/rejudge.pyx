# cython: auto_pickle=False
"""A dead letter's verdict under the current contract."""

cimport cython

from stream_guard.deadletter.letters cimport DeadLetter
from stream_guard.guard.judge cimport Judge
from stream_guard.guard.route cimport Judged

from functools import lru_cache, partial
from time import time

from stream_guard.deadletter.pointers import read_back
from stream_guard.guard import SchemaPending
from stream_guard.routing.headers import Mark
from stream_guard.routing.order import STALE
from stream_guard.verdict import Fault, Reason

cdef enum:
    HEADER_OVERHEAD = 200

UNDELIVERABLE = Reason.UNDELIVERABLE
NO_VIEW = Fault(UNDELIVERABLE, None, "the contract no longer has the view that it was rejected for")
TOO_LATE = Fault(
    UNDELIVERABLE, None, f"{STALE}; now it would erase newer rows too, so take a new snapshot and discard it"
)


@cython.final
@cython.no_gc
cdef class Passing:
    """A dead letter that may be delivered."""


cdef inline Py_ssize_t size_of(data) except -1:
    return 0 if data is None else len(data)


cdef Passing passing(DeadLetter dead, Judged judged):
    cdef Passing result = Passing.__new__(Passing)
    result.dead, result.judged = dead, judged
    result.weight = size_of(dead.key) + size_of(dead.value) + size_of(judged.value)
    for name, value in dead.headers:
        result.weight += HEADER_OVERHEAD + len(name) + size_of(value)
    for view in judged.views:
        result.weight += size_of((<Judged>view).value)
    return result


def find_obstacle(destinations, view_numbers, partition, consumer):
    if consumer is not None and consumer not in view_numbers:
        return NO_VIEW
    if lacking := destinations.lacking(partition, consumer):
        return Fault(UNDELIVERABLE, None, f"the topic {lacking[0]} has no partition {partition}")
    return None


@cython.final
cdef class Rejudge:
    """It may wait for the registry or the raw topic, so it is never used inside a transaction."""

    cdef object guard, reader, edits, obstacle_for
    cdef Judge current
    cdef dict view_numbers
    cdef double began
    cdef object cause, consumer, obstacle
    cdef bint may_be_left_behind, is_truncate
    """These five are of the last dead letter's cause, which most share with the one before."""

    def __init__(self, destinations, guard, reader, edits=None):
        self.guard, self.current, self.reader, self.edits = guard, guard.judge, reader, edits
        self.view_numbers = {view.name: number for number, view in enumerate(guard.contract.views)}
        self.obstacle_for = lru_cache(4096)(partial(find_obstacle, destinations, self.view_numbers))
        self.began = time()

    def judge(self, DeadLetter dead not None):
        if dead.cause is not self.cause:
            self.turn_to(dead.cause)
        if self.obstacle is not None:
            return self.obstacle
        if self.may_be_left_behind:
            if isinstance(whole := read_back(self.reader, dead), Fault):
                return whole
            dead = whole
        if self.edits and (mend := self.edits.of(dead)) and (edited := mend.message):
            if isinstance(edited, Fault):
                return edited
            dead = dead.holding(dead.key, edited.value, edited.headers)
        cdef Judged judged
        try:
            judged = self.current.judge(dead.value, dead.key, dead.headers, dead.timestamp, self.began, 0)
        except SchemaPending:
            judged = self.guard.judge_waiting(dead.value, dead.key, dead.headers, dead.timestamp, self.began)
        maybe_late = dead.key is None and not self.is_truncate and judged.verdict.fault is None
        if maybe_late and self.guard.truncates(dead.value, dead.headers):
            return TOO_LATE
        if self.consumer is not None and judged.views:
            judged = judged.views[self.view_numbers[self.consumer]]
        return judged.verdict.fault or passing(dead, judged)

    cdef turn_to(self, cause):
        letter = cause.letter
        self.obstacle = self.obstacle_for(cause.stream.partition, letter.consumer)
        self.may_be_left_behind = bool(letter.pointer) or letter.reason is UNDELIVERABLE
        self.cause, self.consumer, self.is_truncate = cause, letter.consumer, letter.mark is Mark.TRUNCATE
