# cython: auto_pickle=False
"""An incident's dead letters differ only in offsets and timestamp, so the rest is parsed once."""

cimport cython

from stream_guard.kafka.messages cimport Consumed, as_consumed

from stream_guard.routing import headers as ours

# As C variables, which are not looked up again for each record.
cdef tuple BLOCK_START = ours.BLOCK_START
cdef str ORIGIN = ours.ORIGIN, TIMESTAMP = ours.TIMESTAMP, WAITS_FOR = ours.WAITS_FOR
cdef object new_tuple = tuple.__new__

cdef enum:
    MAX_CAUSES = 4096, MOST_DIGITS = 18


cdef inline Py_ssize_t trailing_number(bytes text, long long* number) noexcept:
    """Reads the digits that end `text`, as many as always fit. Returns where they start."""
    cdef const char* data = text
    cdef Py_ssize_t start = len(text)
    cdef long long unit = 1
    number[0] = 0
    while start > max(len(text) - MOST_DIGITS, 0) and c'0' <= data[start - 1] <= c'9':
        start -= 1
        number[0] += unit * (data[start] - c'0')
        unit *= 10
    return start


@cython.final
cdef class LetterReader:
    cdef object kind, last_cause
    cdef dict causes
    cdef list last_shared

    def __init__(self, kind):
        self.kind, self.causes = kind, {}

    def read(self, message, parse_whole, /):
        cdef Consumed record = as_consumed(message)
        if not record.header_list:
            return parse_whole(message, ())
        cdef list headers = record.header_list
        cdef Py_ssize_t start = 0, count = len(headers)
        while start < count and headers[start] != BLOCK_START:
            start += 1
        if count - start < 3:
            return parse_whole(message, headers)
        (first, origin), (last, stamp) = headers[start + 1], headers[count - 1]
        if <str>first != ORIGIN or <str>last != TIMESTAMP or not origin or not stamp:
            return parse_whole(message, headers)
        cdef long long offset, timestamp
        cdef bytes place = (<bytes?>origin)[:trailing_number(<bytes?>origin, &offset)]
        if len(place) == len(origin) or not place.endswith(b"/") or trailing_number(<bytes?>stamp, &timestamp):
            return parse_whole(message, headers)

        cdef list shared = headers[start + 1 : count - 2 if <str>headers[count - 2][0] == WAITS_FOR else count - 1]
        shared[:1] = [place]
        if shared != self.last_shared:
            if (cause := self.causes.get(tuple(shared))) is None:
                return self.learn(parse_whole(message, headers), headers, start, tuple(shared))
            self.last_cause = cause
        self.last_shared = shared  # Neighbours share their headers' objects, which makes them quick to compare.
        fields = (self.last_cause, offset, timestamp, record.key_bytes, record.value_bytes, headers[:start], message)
        return new_tuple(self.kind, fields)

    cdef learn(self, dead, list headers, Py_ssize_t start, tuple shared):
        # A block that the producer sent along, or a second origin in ours, makes the short cut wrong.
        if dead and len(dead.headers) == start and ORIGIN not in [name for name, _ in headers[start + 2 :]]:
            if len(self.causes) >= MAX_CAUSES:
                self.causes.clear()
            self.causes[shared] = dead.cause
        return dead
