cimport cython

cdef enum:
    GAUGES = 64


@cython.final
cdef class OutgoingHeaders:
    cdef char* data
    cdef Py_ssize_t count, capacity
    cdef Py_ssize_t size
    """Of the names and values."""

    cdef void clear(self) noexcept
    cdef int extend(self, headers) except -1
    cdef int add(self, str name, bytes value, long long number, bint numbered) except -1
    cdef Py_ssize_t used(self) noexcept
    cdef char* room(self, Py_ssize_t wanted) except NULL


@cython.final
cdef class Outlet:
    cdef readonly list errors
    """Why records were not added or delivered. Kafka would commit the rest all the same, so we must not."""
    cdef readonly bint full
    """Whether some partition has enough waiting to send it."""
    cdef Py_ssize_t[GAUGES] waiting
    """Bytes, by a hash of the topic and partition. Two that share a gauge only seem full sooner."""
    cdef object refusals, producer
    cdef void* client
    cdef dict handles
    """The addresses of the client's topic handles, which spare it a search for each record."""
    cdef str last_topic
    cdef void* last_handle
    cdef Py_ssize_t usual_size, batch_bytes, record_weight, header_weight
    cdef double earliest, latest
    cdef bint needs_key

    cpdef send(self, str topic, int partition, key, value, headers, long long timestamp, tag, long long serial=*)
    cdef bint enqueue(
        self, str topic, int partition, key, value, OutgoingHeaders headers, long long timestamp
    ) except -1
    cdef void* handle_of(self, str topic) except? NULL
    cdef void release_handles(self) noexcept
