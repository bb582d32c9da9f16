# cython: auto_pickle=False
"""Dead letters as they are read. An incident's differ only in offsets and timestamp, so the rest is parsed once."""

cimport cython
from libc.limits cimport LLONG_MAX
from libc.string cimport memcmp

from stream_guard.kafka.messages cimport Consumed, as_consumed

from stream_guard.routing import headers as ours

# As C variables, which are not looked up again for each record.
cdef tuple BLOCK_START = ours.BLOCK_START
cdef str ORIGIN = ours.ORIGIN, TIMESTAMP = ours.TIMESTAMP, WAITS_FOR = ours.WAITS_FOR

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
@cython.no_gc
cdef class DeadLetter:
    """It does not keep its message, whose many headers would outweigh the record."""

    def __init__(self, cause, offset, timestamp, headers, message):
        fill(self, cause, offset, timestamp, headers, as_consumed(message), cause.letter.mark is not None)

    @property
    def origin(self):
        return ours.Origin(self.cause.stream.topic, self.cause.stream.partition, self.offset)

    @property
    def waits_for(self):
        origin = self.marked_headers and ours.parse_waits_for(self.marked_headers)
        return origin.offset if origin else None

    def holding(self, key, value, headers):
        cdef DeadLetter other = DeadLetter.__new__(DeadLetter)
        other.cause, other.offset, other.timestamp = self.cause, self.offset, self.timestamp
        other.letter_partition, other.letter_offset = self.letter_partition, self.letter_offset
        other.rejected_at, other.marked_headers = self.rejected_at, self.marked_headers
        other.key, other.value, other.headers = key, value, headers
        return other


cdef DeadLetter fill(
    DeadLetter dead, cause, long long offset, long long timestamp, headers, Consumed message, bint marked
):
    dead.cause, dead.offset, dead.timestamp = cause, offset, timestamp
    dead.letter_partition, dead.letter_offset = message.partition_number, message.position
    dead.rejected_at, dead.marked_headers = message.millis, message.header_list if marked else None
    dead.key, dead.value, dead.headers = message.key_bytes, message.value_bytes, headers
    return dead


def by_cause(list letters not None):
    """For each cause and dead-letter partition, the origin offsets and the earliest time of rejection."""
    cdef dict offsets = {}, earliest = {}
    cdef DeadLetter dead, last = None
    cdef list run
    cdef long long run_earliest = 0
    for dead in letters:
        if last is None or dead.cause is not last.cause or dead.letter_partition != last.letter_partition:
            kind = dead.cause, dead.letter_partition
            run, run_earliest = offsets.setdefault(kind, []), earliest.setdefault(kind, dead.rejected_at)
        run.append(dead.offset)
        if dead.rejected_at < run_earliest:
            earliest[kind] = run_earliest = dead.rejected_at
        last = dead
    return [(*each, offsets[each], earliest[each]) for each in offsets]


def keys_of(list letters not None, set streams not None, set keyed not None):
    cdef list keys = []
    cdef long long oldest = LLONG_MAX
    cdef DeadLetter dead, last = None
    for dead in letters:
        if last is None or dead.cause is not last.cause or last.key is None:
            streams.add(dead.cause.stream)
            if dead.key is not None:
                keyed.add(dead.cause.stream)
        if dead.key is not None:
            keys.append(dead.key)
            oldest = min(oldest, dead.timestamp)
        last = dead
    return keys, oldest


@cython.final
cdef class LetterReader:
    cdef object passed_over, repeated
    cdef dict causes
    cdef object last_cause
    cdef bytes last_place
    cdef list last_shared
    """The headers between the origin and those that end the block."""
    cdef bint last_marked

    def __init__(self, passed_over, repeated):
        self.passed_over, self.repeated, self.causes = passed_over, repeated, {}

    def pending(self, list messages, parse_whole, admits, room):
        cdef list pending = []
        cdef Py_ssize_t most = len(messages) if room is None else min(room, len(messages))
        cdef DeadLetter dead
        cdef bint is_ours = False, wanted = False
        cause = None
        for message in messages:
            if (dead := self.read(as_consumed(message), parse_whole)) is None:
                continue
            if dead.cause is not cause:  # They come in long runs.
                cause = dead.cause
                is_ours, wanted, seen, see, settled = cause.ours, cause.wanted, cause.seen, cause.seen.add, cause.settled
            offset = <object>dead.offset
            if not is_ours:
                self.passed_over.other_contracts += 1
            elif not wanted or (admits is not None and not admits(dead)):
                continue
            elif offset in seen:
                self.passed_over.duplicates += 1
                self.repeated[cause.stream].add(offset)
            else:
                see(offset)
                if offset in settled:
                    self.passed_over.settled += 1
                    continue
                pending.append(dead)
                if len(pending) == most:
                    break
        return pending

    cdef DeadLetter read(self, Consumed message, parse_whole):
        if not message.header_list:
            return parse_whole(message, ())
        cdef list headers = message.header_list
        cdef Py_ssize_t start = 0, count = len(headers)
        while start < count and headers[start] != BLOCK_START:
            start += 1
        if count - start < 3:
            return parse_whole(message, headers)
        cdef bytes origin, stamp
        (first, origin), (last, stamp) = headers[start + 1], headers[count - 1]
        if <str>first != ORIGIN or <str>last != TIMESTAMP or not origin or not stamp:
            return parse_whole(message, headers)
        cdef long long offset, timestamp
        cdef Py_ssize_t place_size = trailing_number(origin, &offset)
        if not 0 < place_size < len(origin) or (<char*>origin)[place_size - 1] != c'/':
            return parse_whole(message, headers)
        if trailing_number(stamp, &timestamp):
            return parse_whole(message, headers)

        cdef Py_ssize_t end = count - 2 if <str>headers[count - 2][0] == WAITS_FOR else count - 1
        if not self.is_like_last(origin, place_size, headers, start + 2, end):
            place, shared = origin[:place_size], headers[start + 2 : end]
            if (cause := self.causes.get((place, *shared))) is None:
                return self.learn(parse_whole(message, headers), headers, start, (place, *shared))
            self.last_cause, self.last_marked = cause, cause.letter.mark is not None
            self.last_place, self.last_shared = place, shared
        original = headers[:start] if start else ()
        return fill(DeadLetter.__new__(DeadLetter), self.last_cause, offset, timestamp, original, message, self.last_marked)

    cdef bint is_like_last(
        self, bytes origin, Py_ssize_t place_size, list headers, Py_ssize_t first, Py_ssize_t end
    ) except -1:
        if self.last_place is None or len(self.last_place) != place_size or len(self.last_shared) != end - first:
            return False
        cdef Py_ssize_t index
        for index in range(end - first):
            if (header := headers[first + index]) is not self.last_shared[index]:
                if header != self.last_shared[index]:
                    return False
                self.last_shared[index] = header  # Its neighbours have the same object, which is quick to compare.
        return not memcmp(<char*>origin, <char*>self.last_place, place_size)

    cdef DeadLetter learn(self, DeadLetter dead, list headers, Py_ssize_t start, tuple shared):
        # A block that the producer sent along, or a second origin in ours, makes the short cut wrong.
        if dead and len(dead.headers) == start and ORIGIN not in [name for name, _ in headers[start + 2 :]]:
            if len(self.causes) >= MAX_CAUSES:
                self.causes.clear()
            self.causes[shared] = dead.cause
        return dead
