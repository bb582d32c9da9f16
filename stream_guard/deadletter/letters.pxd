cimport cython


@cython.final
@cython.no_gc
cdef class DeadLetter:
    cdef readonly object cause, headers
    cdef readonly bytes key, value
    cdef readonly long long offset, timestamp, rejected_at, letter_offset
    cdef readonly int letter_partition
    cdef object marked_headers
