# cython: auto_pickle=False
"""All that happens to the messages of one writer: repairs, resolution, rules and views."""

cimport cython

from typing import NamedTuple

from stream_guard import framing
from stream_guard import verdict as verdicts
from stream_guard.formats.base import Screening
from stream_guard.framing import lookalikes
from stream_guard.rules.repairs import Repairer

# As C variables, which are not looked up again for each record.
cdef object Fault = verdicts.Fault, Verdict = verdicts.Verdict
cdef object ACCEPTED = verdicts.Outcome.ACCEPTED, CONVERTED = verdicts.Outcome.CONVERTED
cdef object REJECTED = verdicts.Outcome.REJECTED
cdef object without_schema_id = framing.without_schema_id
cdef frozenset OF_THE_BYTES = lookalikes.OF_THE_BYTES
cdef bytes ENVELOPE_MARK = lookalikes.ENVELOPE_MARK

cdef enum:
    SHARED_VERDICTS = 64

cdef extern from "string.h":
    void* memmem(const void* whole, size_t whole_size, const void* part, size_t part_size)


cdef inline bint may_be_envelope(message) except -1:
    cdef const char* text = message
    # Most framings start with a zero, which no text does.
    return text[0] and memmem(text, len(message), <const char*>ENVELOPE_MARK, len(ENVELOPE_MARK)) != NULL


def rejected(fault, schema_id=None):
    return Verdict(REJECTED, None, schema_id, fault)


def count_each(list shared not None):
    """As `Counter`, and quick where one or two make up most of them."""
    cdef dict counts = {}
    cdef Py_ssize_t of_last = 0, of_other = 0
    last = other = None
    for verdict in shared:
        if verdict is not last:
            last, of_last, other, of_other = other, of_other, last, of_last
        if verdict is not last:
            if of_last:
                counts[last] = counts.get(last, 0) + of_last
            last, of_last = verdict, 0
        of_last += 1
    for verdict, count in ((other, of_other), (last, of_last)):
        if count:
            counts[verdict] = counts.get(verdict, 0) + count
    return counts


class Target(NamedTuple):
    """A reader, and how its records are to be written."""

    reader: object
    options: object
    finish: object = None
    """As in a Label."""
    instead: object = None
    """Stands in for the resolver of a view that cannot be judged."""
    redact: object = None
    """From the bytes that the reader gives to those that may be written, or to a fault."""


@cython.final
@cython.no_gc
@cython.freelist(128)
cdef class Judged:
    """One message's verdict, beside the value and headers to write for it.

    The verdict holds nothing of the message, so that records can share it and be counted by its identity.
    """

    def __init__(self, verdict, value=None, headers=None, tuple views=()):
        self.verdict, self.value, self.headers, self.views = verdict, value, headers, views

    @property
    def record(self):
        """A screened message is decoded only if someone asks."""
        return self.decoded if self.decode is None else self.decode(self.data, self.start)[1]

    def whole(self):
        """A verdict of this message's own, with its bytes and fields."""
        shared, views = self.verdict, tuple([view.whole() for view in self.views]) if self.views else ()
        return Verdict(
            shared.outcome, self.value, shared.schema_id, shared.fault, shared.warnings, shared.repairs,
            views, self.record, self.headers,
        )


cdef Judged judged(verdict, value, headers):
    cdef Judged result = Judged.__new__(Judged)
    result.verdict, result.value, result.headers, result.views = verdict, value, headers, ()
    return result


@cython.final
cdef class Route:
    """Built when a writer is first met, and then used for each of its messages."""

    def __init__(
        self, wire, writer, schema_id, target, repairs=None, checks=None, views=(), explain=None, hide=None,
        event=None, pick=None,
    ):
        """With `pick`, a message's headers choose another route for it: the one for its `event` type."""
        self.event, self.pick = event, pick
        self.redact, self.view_redactors = target.redact, [view.redact for view in views]
        self.wire, self.schema_id, self.target, self.view_targets = wire, schema_id, target, views
        self.check = checks.run if checks else None
        self.finish, self.view_finishes = target.finish, [view.finish for view in views]
        self.explain, self.hide = explain, hide
        options = target.options
        self.resolver = Repairer(repairs, options) if repairs else wire.resolve(writer, target.reader, options)
        self.run, self.repair = self.resolver.run, self.resolver.repair if repairs else None
        if checks and checks.screen and hide is None and isinstance(self.resolver, Screening):
            demand, selection, self.check_rest = checks.screen
            self.screen = self.resolver.screen(demand, selection)
        self.view_runs = self.runs_of_views(writer)
        self.re_encodes, self.has_writer = options.prefix is not None, writer is not None
        self.accepted, self.converted = Verdict(ACCEPTED, None, schema_id), Verdict(CONVERTED, None, schema_id)
        self.verdicts = {}

    def runs_of_views(self, writer):
        return [
            view.instead or self.wire.resolve(writer, view.reader, view.options).run for view in self.view_targets
        ]

    cpdef Judged judge(self, message, data, start, headers, timestamp, key):
        """Judge `message`, whose body is `data[start:]`. `key` is as rules see it."""
        cdef tuple repaired = (), views = (), warnings
        if self.pick is not None:
            route = self.pick(headers)
            if type(route) is Fault:
                return self.reject(route)
            return (<Route?>route).judge(message, data, start, headers, timestamp, key)
        reading = None if self.screen is None else self.screen(data, start)
        cdef bint screened = reading is not None
        if self.repair is not None:
            reading, repaired = <tuple?>self.repair(data, start)
        elif not screened:
            reading = self.run(data, start)
        if type(reading) is Fault:
            # The test spares most rejections a Python call.
            if self.explain is not None and ((<tuple>reading)[0] in OF_THE_BYTES or may_be_envelope(message)):
                reading = self.explain(reading, message, headers)
            return self.reject(reading)
        value, record, event_type, warnings = <tuple?>reading
        if self.event is not None and event_type is not None and event_type != self.event:
            detail = f"the record is a {event_type}, but its header says {self.event}"
            return self.reject(Fault(verdicts.Reason.TYPE_MISMATCH, "$", detail))
        if self.hide is not None:
            self.hide(record)
        check = self.check_rest if screened else self.check
        if check is not None and (found := check(record, event_type, timestamp, key, headers)):
            if type(found) is Fault:
                return self.reject(found)
            warnings += found

        written = value
        if self.redact is not None and type(written := self.redact(value)) is Fault:
            return self.reject(written)
        cdef Judged result = (
            self.re_encoded(message, written, headers, self.finish) if self.re_encodes
            else judged(self.accepted, message, headers)
        )
        if screened:
            result.decode, result.data, result.start = self.run, data, start
        else:
            result.decoded = record
        if self.view_runs:
            result.views = self.judge_views(message, data, start, headers, value if repaired else None)
            views = tuple([(<Judged>view).verdict for view in result.views])
            for view in views:
                if found := view.warnings:
                    warnings = tuple(dict.fromkeys(warnings + found))
        if warnings or repaired or views:
            outcome = ACCEPTED if result.verdict is self.accepted else CONVERTED
            result.verdict = self.shared(outcome, None, warnings, repaired, views)
        return result

    cdef tuple judge_views(self, message, data, start, headers, repaired):
        # From the record as written, so that a view keeps a field that the contract's reader drops.
        cdef list runs = self.view_runs, views = []
        cdef Judged view
        if repaired is not None:
            if self.repaired_view_runs is None:
                writer = self.target.reader if self.has_writer else None
                self.repaired_view_runs = self.runs_of_views(writer)
            runs, data, start = self.repaired_view_runs, repaired, len(self.target.options.prefix)
        cdef Py_ssize_t index
        for index in range(len(runs)):
            reading, redact, finish = runs[index](data, start), self.view_redactors[index], self.view_finishes[index]
            value = reading if type(reading) is Fault else (<tuple?>reading)[0]
            if redact is not None and type(value) is not Fault:
                value = redact(value)
            if type(value) is Fault:
                views.append(self.reject(value))
            else:
                view = self.re_encoded(message, value, headers, finish)
                if warnings := (<tuple>reading)[3]:
                    view.verdict = self.shared(view.verdict.outcome, None, warnings, (), ())
                views.append(view)
        return tuple(views)

    cdef Judged re_encoded(self, message, value, headers, finish):
        if finish is not None:
            value, labelled = finish(value, headers)
            return judged(self.accepted if labelled is headers and value == message else self.converted, value, labelled)
        if value == message:
            return judged(self.accepted, message, headers)
        return judged(self.converted, value, without_schema_id(headers) if headers else headers)

    cdef Judged reject(self, fault):
        return judged(self.shared(REJECTED, fault, (), (), ()), None, None)

    cdef shared(self, outcome, fault, tuple warnings, tuple repaired, tuple views):
        key = fault if fault is not None else (outcome, warnings, repaired, views)
        if key is self.last_key or key == self.last_key:  # Quicker than hashing it.
            return self.last_verdict
        if (verdict := self.verdicts.get(key)) is None:
            if len(self.verdicts) >= SHARED_VERDICTS:
                self.verdicts.clear()
            verdict = Verdict(outcome, None, self.schema_id, fault, warnings, repaired, views)
            self.verdicts[key] = verdict
        self.last_key, self.last_verdict = key, verdict
        return verdict
