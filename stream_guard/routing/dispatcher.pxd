cimport cython


@cython.final
@cython.no_gc
cdef class Original:
    cdef readonly object topic_id, key, value, headers
    cdef readonly long long offset, timestamp
    cdef readonly int partition
    cdef readonly bytes place
    cdef tuple source  # With the offset, it tells the message from all others.
    cdef public bint edited  # Whether its value or headers were mended by hand, and so are not the raw topic's.
