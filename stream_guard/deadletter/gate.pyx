# cython: auto_pickle=False
"""Tells, record by record, whether a newer one of its key has already reached a topic."""

cimport cython

from stream_guard.routing.dispatcher cimport Original

cdef enum:
    TIME_BITS = 43, OFFSET_BITS = 20


@cython.final
cdef class KeyGate:
    cdef readonly dict overtaken
    cdef object index, latest, skipping
    cdef dict mirrors, places, uncommitted
    cdef bint by_time
    cdef dict offered_to
    cdef object offered_key, offered_position
    """Of the record that was last asked about, and the uncommitted positions that it would join."""

    def __init__(self, index, mirrors, places, skipping, by_time):
        self.index, self.latest, self.skipping, self.by_time = index, index.latest, skipping, by_time
        self.mirrors, self.places, self.overtaken, self.uncommitted = dict(mirrors), dict(places), {}, {}

    cpdef long long position(self, long long offset, long long timestamp) noexcept:
        if not self.by_time:
            return offset
        # Within one millisecond, the offset's low bits decide.
        return min(max(timestamp, 0), (1LL << TIME_BITS) - 1) << OFFSET_BITS | offset % (1LL << OFFSET_BITS)

    def withholds(self, consumer, Original original not None):
        topic, key, self.offered_to = self.mirrors[consumer], original.key, None
        if key is None or (first_place := self.places.get(topic)) is None:
            return False
        place, position = first_place + original.partition, <object>self.position(original.offset, original.timestamp)
        if (keys := self.uncommitted.get(place)) is None:
            keys = self.uncommitted[place] = {}
        self.offered_to, self.offered_key, self.offered_position = keys, key, position
        if self.offered_to.get(key, -1) <= position and self.latest(place, key) <= position:
            return False
        withheld = self.overtaken[consumer] = topic in self.skipping
        return withheld

    def sent(self):
        if self.offered_to is not None:
            self.offered_to[self.offered_key] = self.offered_position

    def begin(self):
        self.uncommitted.clear()
        self.overtaken.clear()

    def pretend_committed(self):
        self.index.add([(place, *each) for place, keys in self.uncommitted.items() for each in keys.items()])
