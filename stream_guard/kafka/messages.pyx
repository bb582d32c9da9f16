# cython: auto_pickle=False
"""Consumed messages, in a form that compiled code reads without a call.

The client's own `Message` costs more to make and to ask than a record does to judge. So on a tested client
a batch is filled straight from librdkafka. On any other it is filled from `Consumer.consume`.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_Clear, PyErr_ExceptionMatches, PyErr_Occurred
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_XDECREF, PyObject
from cpython.unicode cimport PyUnicode_AsUTF8
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcmp, strcmp

from stream_guard.kafka.native cimport client_of, function

from confluent_kafka import KafkaError, KafkaException, cimpl

cdef extern from "Python.h":
    PyObject* PyObject_CallMethodNoArgs(object, object)

cdef extern from *:
    object owned "(PyObject*)" (PyObject* result)  # Cython takes the reference, or raises if it is NULL.

cdef extern from *:
    void prefetch "__builtin_prefetch" (const void* address) noexcept

cdef list unreadable = []


@cython.final
@cython.no_gc
cdef class Consumed:
    """It answers as a `Message` does, but for `headers`, which is as `read_headers`."""

    def error(self):
        return None

    def topic(self):
        return self.topic_name

    def partition(self):
        return self.partition_number

    def offset(self):
        return self.position

    def key(self):
        return self.key_bytes

    def value(self):
        return self.value_bytes

    def headers(self):
        return self.header_list

    def timestamp(self):
        return self.clock, self.millis

    def __len__(self):
        return self.size


cpdef read_headers(message):
    """A message's headers, which must not be changed; None if a name is not UTF-8.

    Never call `Message.headers`: on such a name it returns a corrupt list, and also sets an exception.
    Python makes a SystemError of that.
    """
    if type(message) is Consumed:
        return (<Consumed>message).header_list
    cdef PyObject* found = PyObject_CallMethodNoArgs(message, "headers")
    if PyErr_Occurred():
        Py_XDECREF(found)
        if not (PyErr_ExceptionMatches(UnicodeDecodeError) or PyErr_ExceptionMatches(SystemError)):
            return owned(NULL)
        PyErr_Clear()
        message.set_headers(unreadable)  # The message would hand out the corrupt list next time.
        return None
    headers = owned(found)
    return None if headers is unreadable else headers or ()


cdef Consumed as_consumed(message):
    if type(message) is Consumed:
        return <Consumed>message
    cdef Consumed copy = Consumed.__new__(Consumed)
    copy.topic_name, copy.partition_number, copy.position = message.topic(), message.partition(), message.offset()
    copy.key_bytes, copy.value_bytes, copy.header_list = message.key(), message.value(), read_headers(message)
    copy.clock, copy.millis = message.timestamp()
    copy.size = len(message)
    return copy


def consume(consumer, Py_ssize_t count, double seconds):
    """As `Consumer.consume`, with a `Consumed` for each record. An error is still a `Message`."""
    cdef void* client = client_of(consumer, cimpl.Consumer) if LINKED else NULL
    if client != NULL:
        return take(<PyObject*>consumer, client, count, <int>(seconds * 1000))
    return [each if each.error() is not None else as_consumed(each) for each in consumer.consume(count, seconds)]


def total_size(messages):
    """Of their values."""
    cdef Py_ssize_t total = 0
    for message in messages:
        total += (<Consumed>message).size if type(message) is Consumed else len(message)
    return total


def forget(list messages not None, Py_ssize_t count):
    """As `del messages[:count]`. They have left the processor's cache by now, so each is asked for early."""
    cdef Py_ssize_t index
    for index in reversed(range(count)):  # So that the next ones are laid out forwards.
        if index >= 8 and type(soon := messages[index - 8]) is Consumed:
            prefetch(<void*>(<Consumed>soon).value_bytes)
        messages[index] = None
    del messages[:count]


def runs(list messages not None):
    """Cut into lists: an error alone, or else records of one partition with rising offsets."""
    cdef list found = []
    cdef Py_ssize_t index, start = 0
    for index in range(1, len(messages) + 1):
        if index == len(messages) or not follows(messages[index], messages[index - 1]):
            found.append(messages[start:index])
            start = index
    return found


cdef inline bint follows(message, earlier) noexcept:
    return (
        type(message) is Consumed and type(earlier) is Consumed
        and (<Consumed>message).partition_number == (<Consumed>earlier).partition_number
        and (<Consumed>message).position > (<Consumed>earlier).position
    )


def in_turns(list messages not None, Py_ssize_t size):
    """The partitions' records in turns of `size`, each partition's in their order."""
    cdef dict by_partition = {}
    cdef list dealt = [], records, left
    cdef Py_ssize_t start = 0
    for run in runs(messages):
        by_partition.setdefault(run[0].partition(), []).extend(run)
    left = list(by_partition.values())
    while left:
        for records in left:
            dealt += records[start : start + size]
        start += size
        left = [records for records in left if len(records) > start]
    return dealt


def unseen(list messages, read, on_error):
    """The messages at or past `read[partition]`, which is moved past them.

    A rebalance that begins during `consume` can make the client fetch that batch again.
    """
    cdef list fresh = []
    for run in runs(messages):
        if run[0].error() is not None:
            on_error(run[0])
        elif run[-1].offset() >= (due := read[run[0].partition()]):
            fresh += run if run[0].offset() >= due else [each for each in run if each.offset() >= due]
            read[run[0].partition()] = run[-1].offset() + 1
    return fresh


include "direct_consume.pxi"
