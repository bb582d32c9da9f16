# cython: auto_pickle=False
"""Runs a plan over raw bytes: validates them, writes them under the reader, and builds the selected values.

A plan is a graph of nodes, which `plan.py` builds. A node's `read` consumes one written value, and returns
it if the node keeps it. The first problem is left in `walk.fault`, and every node then returns what it has.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t

from stream_guard.formats.avro.wire cimport (
    CUT_SHORT, NOT_PLAIN, PLAIN_INT, PLAIN_LONG, PLAIN_TEXT, WHOLE, Input, Output, Plain, Varint, cut, input_of,
    is_uuid, plain_end, put, put_again, put_varint, reserve, significant_length, take, take_varint,
)
from stream_guard.formats.draft cimport Draft, Repaired
from stream_guard.formats.utf8 cimport is_utf8

from stream_guard import verdict
from stream_guard.formats.avro import problems
from stream_guard.formats.avro.problems import locate, locate_again

# Included, since a call into another module could not be inlined.
include "walk.pxi"


cdef class Node:
    """Reads nothing, which is how null is written."""

    cdef Plain plain  # Set if the value is neither kept, converted nor checked beyond its encoding.

    cdef object read(self, Walk walk):
        return None


cdef class Wrapper(Node):
    cdef readonly Node inner

    def __init__(self, Node inner not None):
        self.inner = inner


cdef tuple nodes(candidates):
    """Checked once here, because reading casts without a check."""
    cdef tuple checked = tuple(candidates)
    for each in checked:
        if not isinstance(each, Node):
            raise TypeError("a plan consists of nodes")
    return checked


include "scalar_nodes.pxi"
include "container_nodes.pxi"
include "resolution_nodes.pxi"
include "edit_nodes.pxi"
include "demand_nodes.pxi"


@cython.final
cdef class OpenDraft(Draft):
    cdef bytes data
    cdef Py_ssize_t start


@cython.final
cdef class Program:
    cdef readonly Node root
    cdef bytes prefix
    cdef bint keep

    def __init__(self, Node root not None, bytes prefix=None, keep=False):
        self.root, self.prefix, self.keep = root, prefix, keep

    def run(self, bytes data not None, Py_ssize_t start, /):
        return self.judge(data, start, None, self.keep)

    def open(self, bytes data not None, Py_ssize_t start, /):
        reading = self.judge(data, start, None, self.keep)
        if type(reading) is not tuple:
            return reading
        cdef OpenDraft draft = OpenDraft.__new__(OpenDraft)
        _, draft.record, draft.event_type, _ = <tuple>reading
        draft.data, draft.start = data, start
        return draft

    def close(self, OpenDraft draft not None, /):
        return self.judge(<bytes?>draft.data, draft.start, draft.record, self.keep)

    cdef object judge(self, bytes data, Py_ssize_t start, draft, bint on_trust):
        if len(data) - MAX_BYTES > start:
            return problems.TOO_LARGE
        cdef Walk walk = Walk.__new__(Walk)
        walk.source, walk.draft, walk.on_trust = input_of(data, start), draft, on_trust
        if self.prefix is not None:
            walk.out.on = True
            reserve(&walk.out, len(data) + 64)
            put(&walk.out, self.prefix, len(self.prefix))
        value = self.root.read(walk)
        if walk.fault is not None:
            return walk.fault
        if walk.source.at != walk.source.end:
            return problems.TRAILING_BYTES
        if walk.doubted:
            return None
        if not walk.builds():
            return self.judge(data, start, draft, False)
        return (
            PyBytes_FromStringAndSize(<char*>walk.out.data, walk.out.size) if walk.out.on else data,
            value if self.keep else None,
            walk.event_type,
            () if walk.warnings is None else tuple(walk.warnings.values()),
        )

    def doubts(self, bytes data not None, /):
        cdef Walk walk = Walk.__new__(Walk)
        walk.source = input_of(data, 0)
        self.root.read(walk)
        return walk.doubted or walk.fault is not None

    def scan(self, bytes data not None, Py_ssize_t start, /):
        cdef Walk walk = Walk.__new__(Walk)
        walk.source = input_of(data, start)
        value = self.root.read(walk)
        return value, len(data) - (walk.source.end - walk.source.at), walk.fault


def varint(int64_t value):
    cdef uint8_t[16] room  # More than any needs, so that it is never grown.
    cdef Output out = Output(True, &room[0], 0, sizeof(room))
    put_varint(&out, value)
    return room[:out.size]
