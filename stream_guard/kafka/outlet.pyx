# cython: auto_pickle=False
"""Adds records to a producer's queue.

`Producer.produce` spends more on parsing its arguments than the guard does on judging a record. On a tested
client this makes the same call to the same library, and leaves all that is unusual to `Producer.produce`.
"""

cimport cython
from cpython.long cimport PyLong_AsVoidPtr, PyLong_FromVoidPtr
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from stream_guard.kafka.native cimport client_of, function

from functools import partial

from confluent_kafka import KafkaException, cimpl

from stream_guard.kafka.refusals import Record, refusal_in

# From rdkafka.h, whose binary interface is stable: the tags of rd_kafka_producev's arguments, and a flag.
cdef enum:
    END = 0, TOPIC_HANDLE = 2, PARTITION = 3, VALUE = 4, KEY = 5, FLAGS = 7, TIMESTAMP = 8, HEADERS = 10
    COPY = 2

# At least what Kafka's framing adds to their bytes, so that no batch is due before `full`.
cdef enum:
    BATCH_FRAMING = 100, RECORD_FRAMING = 24, HEADER_FRAMING = 6

# About what the client's memory adds.
cdef enum:
    RECORD_MEMORY = 250, HEADER_MEMORY = 70

ctypedef int (*Produce)(void* client, ...) noexcept
ctypedef void* (*NewHeaders)(size_t count) noexcept
ctypedef int (*AddHeader)(void* headers, const char*, Py_ssize_t, const char*, Py_ssize_t) noexcept
ctypedef void* (*NewHandle)(void* client, const char* topic, void* settings) noexcept
ctypedef void (*Release)(void* anything) noexcept

cdef Produce produce = <Produce>function("rd_kafka_producev")
cdef NewHeaders new_headers = <NewHeaders>function("rd_kafka_headers_new")
cdef AddHeader add_header = <AddHeader>function("rd_kafka_header_add")
cdef Release free_headers = <Release>function("rd_kafka_headers_destroy")
cdef NewHandle new_handle = <NewHandle>function("rd_kafka_topic_new")
cdef Release release_handle = <Release>function("rd_kafka_topic_destroy")
cdef bint LINKED = produce and new_headers and add_header and free_headers and new_handle and release_handle


cdef struct Span:
    const char* data  # NULL for null, which Kafka tells from empty.
    size_t size


cdef inline Span span(bytes data) noexcept:
    return Span(NULL, 0) if data is None else Span(data, len(data))


include "outgoing_headers.pxi"


def _report_alone(errors, refusals, tag, error, message):
    if error is not None:
        errors.append(error)
        refusals.blame(message, tag, error)


@cython.final
@cython.no_gc_clear  # The handles must go before their producer does.
cdef class Outlet:
    """The sink of a transaction. It outlives the producers that it is connected to."""

    def __cinit__(self):
        self.handles = {}

    def __dealloc__(self):
        self.release_handles()

    def __init__(self, refusals):
        self.refusals, self.errors = refusals, []
        self.begin()

    @property
    def direct(self):
        return self.client != NULL

    def connect(self, producer, *, transactional=False):
        """Keeps the producer alive until the next call."""
        self.release_handles()
        self.producer = producer
        # A direct write draws no delivery report. Only a transaction fails by itself when a record does.
        self.client = client_of(producer, cimpl.Producer) if transactional and LINKED else NULL

    def begin(self, bint distant=False):
        """It is `full` at a whole batch for `distant` brokers, and for others at a batch's worth of memory."""
        self.errors.clear()
        self.record_weight = RECORD_FRAMING if distant else RECORD_MEMORY
        self.header_weight = HEADER_FRAMING if distant else HEADER_MEMORY
        self.usual_size, self.earliest, self.latest, self.needs_key = self.refusals.begin()
        self.batch_bytes = self.refusals.batch_bytes
        self.emptied()

    def emptied(self):
        self.full = False
        memset(self.waiting, 0, sizeof(self.waiting))

    cpdef send(self, str topic, int partition, key, value, headers, long long timestamp, tag, long long serial=0):
        """A refusal that cannot be foretold aborts the batch, and is known in a later attempt."""
        report = None
        cdef OutgoingHeaders outgoing = headers if type(headers) is OutgoingHeaders else OutgoingHeaders(headers)
        cdef Py_ssize_t size = span(key).size + span(value).size + outgoing.size
        if (
            size > self.usual_size
            or (timestamp > 0 and not self.earliest <= timestamp <= self.latest)
            or (key is None and self.needs_key)
        ):
            record = Record(topic, partition, key, value, list(outgoing), timestamp)
            if refusal := self.refusals.of(record, (tag, serial)):
                return refusal
            if self.refusals.travels_alone(size):
                report = partial(_report_alone, self.errors, self.refusals, (tag, serial))
        cdef Py_ssize_t weight = size + self.record_weight + self.header_weight * outgoing.count
        cdef Py_ssize_t* gauge = &self.waiting[(<size_t>hash(topic) + partition) % GAUGES]
        gauge[0] += weight
        self.full |= gauge[0] + weight + BATCH_FRAMING > self.batch_bytes  # With another like it.
        if report is None and self.client and self.enqueue(topic, partition, key, value, outgoing, timestamp):
            return None
        try:
            self.producer.produce(topic, value, key, partition, report, None, timestamp, list(outgoing))
        except KafkaException as error:
            if refusal := refusal_in(error.args[0]):
                return refusal
            self.errors.append(error.args[0])
        return None

    cdef bint enqueue(
        self, str topic, int partition, key, value, OutgoingHeaders headers, long long timestamp
    ) except -1:
        cdef Span key_span = span(key), value_span = span(value), name, content
        cdef void* handle = self.handle_of(topic)
        cdef void* copied = new_headers(headers.count)
        cdef const char* at = headers.data
        cdef bint failed = handle == NULL
        for _ in range(headers.count):
            at = read_header(at, &name, &content)
            failed = failed or add_header(copied, name.data, name.size, content.data, content.size)
        failed = failed or produce(
            self.client, <int>FLAGS, <int>COPY,
            <int>TOPIC_HANDLE, handle, <int>PARTITION, <int32_t>partition,
            <int>KEY, key_span.data, key_span.size, <int>VALUE, value_span.data, value_span.size,
            <int>TIMESTAMP, <int64_t>timestamp, <int>HEADERS, copied, <int>END,
        )
        if failed:  # Otherwise the record owns them.
            free_headers(copied)
        return not failed

    cdef void* handle_of(self, str topic) except? NULL:
        """NULL if the client refuses the name."""
        if topic is not self.last_topic:
            if (address := self.handles.get(topic)) is None:
                name = topic.encode()
                address = self.handles[topic] = PyLong_FromVoidPtr(new_handle(self.client, name, NULL))
            self.last_topic, self.last_handle = topic, PyLong_AsVoidPtr(address)
        return self.last_handle

    cdef void release_handles(self) noexcept:
        for address in self.handles.values():
            if address:
                release_handle(PyLong_AsVoidPtr(address))
        self.handles.clear()
        self.last_topic, self.last_handle = None, NULL
