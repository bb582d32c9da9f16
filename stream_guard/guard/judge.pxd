cimport cython

from stream_guard.guard.route cimport Judged, Route


@cython.final
cdef class PartJudge:
    cdef object router
    cdef frozenset id_headers
    cdef dict by_prefix, by_headers
    cdef list at_hand
    cdef Py_ssize_t prefix_size

    cdef Judged judge(self, bytes message, headers, timestamp, key, double received, double grace)
    cdef Route by_start(self, bytes message, Py_ssize_t size)
    cdef tuple ids_in(self, headers)
    cdef Judged judge_stranger(self, bytes message, headers, timestamp, key, tuple ids, double refused_since)


@cython.final
cdef class Judge:
    cdef PartJudge values, keys
    cdef bint needs_key, takes_tombstones, has_text_keys
    cdef object tombstone, cdc

    cpdef Judged judge(self, bytes value, bytes key, headers, timestamp, double received, double grace)
