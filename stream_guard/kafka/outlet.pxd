cimport cython

cdef enum:
    GAUGES = 64


@cython.final
cdef class Outlet:
    cdef readonly list errors
    """Why records were not added or delivered. Kafka would commit the rest all the same, so we must not."""
    cdef readonly bint full
    """Whether some partition has a whole batch waiting."""
    cdef Py_ssize_t[GAUGES] waiting
    """Bytes, by a hash of the topic and partition. Two that share a gauge only seem full sooner."""
    cdef object refusals, producer
    cdef void* client
    cdef Py_ssize_t usual_size, batch_bytes
    cdef double earliest, latest
    cdef bint needs_key

    cpdef send(self, str topic, int partition, key, value, headers, long long timestamp, tag)
    cdef bint enqueue(self, str topic, int partition, key, value, headers, long long timestamp) except -1
