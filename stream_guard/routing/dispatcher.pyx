# cython: auto_pickle=False
"""The one place that turns a verdict into records: for the clean topic, the views and the dead letters."""

cimport cython
from libc.math cimport INFINITY
from posix.time cimport clock_gettime, timespec

from stream_guard.guard.judge cimport Judge
from stream_guard.guard.route cimport Judged
from stream_guard.kafka.messages cimport Consumed, as_consumed
from stream_guard.kafka.outlet cimport OutgoingHeaders, Outlet

from dataclasses import replace
from time import time

from stream_guard.errors import KafkaUnavailable, RegistryUnavailable
from stream_guard.guard import REGISTRATION_GRACE, SchemaPending
from stream_guard.guard.route import rejected
from stream_guard.kafka.headers import UNREADABLE_HEADERS
from stream_guard.routing import headers as ours
from stream_guard.routing.order import held
from stream_guard.verdict import Fault, Reason

# As C variables, which are not looked up again for each record.
cdef object ORIGIN = ours.ORIGIN, TIMESTAMP = ours.TIMESTAMP, BLOCK_START = ours.BLOCK_START
cdef tuple REPLAYED = (ours.REPLAY_MARK,), REPLAYED_EDITED = (ours.REPLAY_MARK, ours.EDIT_MARK)
cdef long long EARLIEST_TIMESTAMP = ours.EARLIEST_TIMESTAMP
cdef object UNREADABLE = rejected(UNREADABLE_HEADERS)

include "judging.pxi"


cdef int add_block(
    OutgoingHeaders headers, bytes place, long long offset, cause, tuple marks, long long timestamp
) except -1:
    headers.add(BLOCK_START[0], BLOCK_START[1], 0, False)
    headers.add(ORIGIN, place, offset, True)
    headers.extend(cause)
    headers.extend(marks)
    return headers.add(TIMESTAMP, b"", timestamp, True)


def letter_block(bytes place not None, long long offset, tuple cause, long long timestamp):
    """What follows the original headers of a dead letter. `cause` is from `cause_headers`."""
    block = OutgoingHeaders()
    add_block(block, place, offset, cause, (), timestamp)
    return list(block)


@cython.final
@cython.no_gc
cdef class Original:
    """A message as it stands on the raw topic. `place` is its origin header up to the offset."""

    def __init__(self, bytes place not None, topic_id, partition, offset, key, value, headers, timestamp):
        self.place, self.topic_id, self.source = place, topic_id, (place, topic_id)
        self.partition, self.offset, self.timestamp = partition, offset, timestamp
        self.key, self.value, self.headers = key, value, headers


@cython.final
cdef class Dispatcher:
    """Writes the bytes that it is handed: an outcome never chooses them.

    It keeps no record and knows of no commit. Its methods raise KafkaUnavailable if a dead letter is refused.
    """

    cdef object contract, sink, gate, order
    cdef list consumers, topics
    """Of the clean topic, then of each view."""
    cdef str letter_topic
    cdef int letter_partitions
    cdef bint replaying, observing
    cdef bint keys_are_free
    """Whether the order was empty when `forward` was called, and has got no dead letter since."""
    cdef object last_rejection, last_consumer, last_topic_id
    cdef OutgoingHeaders last_cause, outgoing

    def __init__(self, destinations, sink, gate=None, order=None, *, replaying=False):
        self.contract, self.sink, self.gate, self.order = destinations.contract, sink, gate, order
        self.consumers, self.topics = list(destinations.mirrors), list(destinations.mirrors.values())
        self.outgoing = OutgoingHeaders()
        self.letter_topic = self.contract.topics.dead_letter
        self.letter_partitions = 0 if sink is None else destinations.partitions[self.letter_topic]
        self.replaying, self.observing = replaying, self.contract.mode == "observe" and not replaying

    def forward(
        self, list messages not None, list verdicts, Judge judge not None, topic_id, existed_by, double seconds=INFINITY
    ):
        """Judge and write raw messages, appending each one's verdict as changed by any topic's refusal.

        Stops early once `seconds` have passed, or the outlet is full. What is judged by then gets as long again to
        be written.
        Raises SchemaPending, RegistryUnavailable or what `order` does, having written nothing for that message.
        `existed_by` gives the time at which a partition's offset was first known to exist.
        """
        cdef double written_by, deadline = steady_clock() + seconds
        cdef Py_ssize_t done = 0
        cdef Original raw = None
        cdef Judged judged
        cdef Consumed message
        self.keys_are_free = self.order is not None and self.order.empty
        while done < len(messages):
            stretch = judge_stretch(messages, done, judge, existed_by, deadline)
            written_by = steady_clock() + seconds  # So that slow judging is not thrown away.
            for judged in stretch:
                message = as_consumed(messages[done])
                if raw is None or message.partition_number != raw.partition:
                    place = ours.place_of(self.contract.topics.raw, message.partition_number)
                    raw = Original(place, topic_id, message.partition_number, 0, None, None, (), 0)
                raw.offset, raw.timestamp = message.position, message.millis
                raw.key, raw.value = message.key_bytes, message.value_bytes
                raw.headers = () if message.header_list is None else message.header_list
                verdicts.append(judged.verdict if self.sink is None else self.dispatch(raw, judged))
                done += 1
                if (type(self.sink) is Outlet and (<Outlet>self.sink).full) or steady_clock() >= written_by:
                    return
            if steady_clock() >= deadline:
                return

    def redeliver(self, Original original not None, Judged judged not None, consumer):
        """Write a dead letter that now passes, to the view that it was rejected for or else everywhere.

        Returns its verdict as changed by any refusal. If that is a rejection, nothing was written.
        """
        if consumer is None:
            return self.dispatch(original, judged)
        return self.deliver(original, judged, self.consumers.index(consumer)) or judged.verdict

    cdef dispatch(self, Original raw, Judged judged):
        verdict = judged.verdict
        if (awaited := self.awaited(None, raw)) is not None:
            return self.hold(raw, verdict, None, awaited)
        # Asking for the fault costs a look-up, and only a rejection or a tombstone has no value.
        if judged.value is None and verdict.fault is not None:
            if not self.observing or verdict is UNREADABLE:
                return self.write_letter(raw, verdict, None)
        if (refused := self.deliver(raw, judged, 0)) is not None:
            if refused is verdict:  # Withheld, and so from the views as well.
                return verdict
            return refused if self.replaying else self.write_letter(raw, refused, None)

        cdef Judged view
        cdef Py_ssize_t index
        for index in range(1, len(self.topics)):
            # Only an observed record gets here rejected, and so without verdicts for the views.
            view = judged.views[index - 1] if judged.views else judged
            consumer = self.consumers[index]
            if (awaited := self.awaited(consumer, raw)) is not None:
                refused = self.hold(raw, view.verdict, consumer, awaited)
            elif view.value is None and view.verdict.fault is not None and not self.observing:
                refused = self.write_letter(raw, view.verdict, consumer)
            elif (refused := self.deliver(raw, view, index)) is not None and refused is not view.verdict:
                refused = self.write_letter(raw, refused, consumer)
            if refused is not None and refused is not view.verdict and (views := verdict.views):
                verdict = replace(verdict, views=(*views[: index - 1], refused, *views[index:]))
        return verdict

    cdef inline awaited(self, consumer, Original raw):
        if self.order is None or (self.keys_are_free and raw.key is not None):
            return None
        return self.order.awaited(consumer, raw)

    cdef hold(self, Original raw, verdict, consumer, awaited):
        """A bad record keeps its own reason, so that it is seen and counted before its turn comes."""
        return self.write_letter(raw, verdict if verdict.fault else held(verdict.schema_id), consumer, awaited)

    cdef deliver(self, Original raw, Judged judged, Py_ssize_t index):
        """None once it is written; the same verdict if the gate withholds it; or else the topic's rejection."""
        topic = self.topics[index]
        if self.gate is not None and self.gate.withholds(self.consumers[index], raw):
            return judged.verdict
        value, headers = judged.value, judged.headers
        if self.observing and (index == 0 or value is None):
            value, headers = raw.value, raw.headers
        self.start_with(headers).add(ORIGIN, raw.place, raw.offset, True)
        if self.replaying:
            self.outgoing.extend(REPLAYED_EDITED if raw.edited else REPLAYED)
        cdef long long timestamp = raw.timestamp or EARLIEST_TIMESTAMP
        refusal = self.send(topic, raw.partition, raw.key, value, timestamp, raw.source, raw.offset)
        if refusal is not None:
            fault = Fault(Reason.UNDELIVERABLE, None, f"the topic {topic} refuses the record: {refusal.why}")
            return rejected(fault, judged.verdict.schema_id)
        if self.gate is not None:
            self.gate.sent()
        return None

    cdef write_letter(self, Original raw, rejection, consumer, awaited=None):
        """Whole; or if that is too large, as a pointer without the value; or without key and headers too."""
        cdef tuple queued = ()
        if self.order is not None:
            self.keys_are_free = False
            rejection, queued = self.order.enqueue(consumer, raw, rejection, awaited)
        if raw.edited:
            queued = (ours.EDIT_MARK, *queued)
        cause = self.cause(rejection, consumer, raw.topic_id)
        key, value, headers = raw.key, raw.value, raw.headers
        cdef int form, partition = raw.partition % self.letter_partitions
        for form in range(3):
            if form == 1:
                value = None
            elif form == 2:
                key, headers = None, ()
            add_block(self.start_with(headers), raw.place, raw.offset, cause, queued, raw.timestamp)
            if form:
                self.outgoing.add(ours.POINTER, ours.pointer_to(raw.value).encode(), 0, False)
            tag = (raw.source, consumer, form)
            if (refusal := self.send(self.letter_topic, partition, key, value, 0, tag, raw.offset)) is None:
                return rejection
            if not refusal.too_large:
                break
        raise KafkaUnavailable(
            f"the dead-letter topic {self.letter_topic} refuses the dead letter of {raw.place.decode()}{raw.offset}: "
            f"{refusal.why}; nothing is lost: mend the topic's settings, and start again"
        )

    cdef inline OutgoingHeaders start_with(self, headers):
        self.outgoing.clear()
        if headers:
            self.outgoing.extend(headers)
        return self.outgoing

    cdef inline send(self, str topic, int partition, key, value, long long timestamp, tag, long long offset):
        if type(self.sink) is Outlet:  # The same call, but in C.
            return (<Outlet>self.sink).send(topic, partition, key, value, self.outgoing, timestamp, tag, offset)
        return self.sink.send(topic, partition, key, value, self.outgoing, timestamp, tag, offset)

    cdef cause(self, rejection, consumer, topic_id):
        """Most dead letters share theirs with the one before."""
        if not (
            rejection is self.last_rejection and consumer is self.last_consumer and topic_id is self.last_topic_id
        ):
            self.last_rejection, self.last_consumer, self.last_topic_id = rejection, consumer, topic_id
            self.last_cause = OutgoingHeaders(
                ours.cause_headers(self.contract.name, rejection.fault, rejection.schema_id, consumer, topic_id)
            )
        return self.last_cause
