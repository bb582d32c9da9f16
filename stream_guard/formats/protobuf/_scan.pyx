# cython: boundscheck=False, wraparound=False
"""Runs a plan over a message's bytes: judges them, and copies the fields that the reader keeps.

Protobuf's own parsers cannot judge: they hide a retyped field among the unknown ones, cut numbers down to
size, and do not say where a message is broken.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from libc.stdint cimport INT32_MIN, UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from stream_guard.formats.protobuf._wire cimport (
    BAD_TAG, BAD_VARINT, CUT_SHORT, GROUP, GROUP_END, LENGTH, OK, TOO_DEEP,
    Cursor, Integer, Status, Token, as_integer, cursor_over, integer_of, read_number, read_token,
)
from stream_guard.formats.utf8 cimport is_utf8

from google.protobuf.message import DecodeError

from stream_guard.formats.protobuf.indexes import Unframed
from stream_guard.formats.protobuf.links import MISSING
from stream_guard.formats.protobuf.model import MAX_NUMBER
from stream_guard.formats.protobuf.well_known import Problem
from stream_guard.shape import Kind
from stream_guard.verdict import MAX_DEPTH, MAX_ITEMS, Fault, Reason

cdef enum:
    TABLE_SIZE = 128
    STACK_COUNTERS = 64
    NO_INDEX = -1
    ANY_KEY = -2

cdef int max_depth = MAX_DEPTH
cdef Py_ssize_t max_items = MAX_ITEMS

NESTED_TOO_DEEP = Problem(Reason.LIMIT_EXCEEDED, f"messages are nested more than {MAX_DEPTH} deep")
NOT_UTF8 = Problem(Reason.MALFORMED_PAYLOAD, "the string is not valid UTF-8")
_TOO_MANY = Problem(Reason.LIMIT_EXCEEDED, f"the record holds more than {MAX_ITEMS:,} items")
_OVER_32_BITS = Problem(Reason.MALFORMED_PAYLOAD, "the integer has more than its type's 32 bits")
_BAD_BOOLEAN = Problem(Reason.MALFORMED_PAYLOAD, "the boolean is neither 0 nor 1")
_STRANGER = Problem(Reason.UNKNOWN_FIELD, "no schema declares this field")
_UNREADABLE = {
    CUT_SHORT: Problem(Reason.MALFORMED_PAYLOAD, "the message is cut short"),
    BAD_VARINT: Problem(Reason.MALFORMED_PAYLOAD, "a varint is too long"),
    BAD_TAG: Problem(Reason.MALFORMED_PAYLOAD, "a tag has no valid field number or wire type"),
    TOO_DEEP: NESTED_TOO_DEEP,
}
_WIRE_NAMES = ("a varint", "8 fixed bytes", "a length and bytes", "a group", None, "4 fixed bytes")


cdef struct Place:
    Place* parent
    PyObject* label
    Py_ssize_t index


@cython.final
cdef class Step:
    """What to do on meeting one field number. The attributes are described in `_scan.pyi`."""

    cdef str label, declared_type
    cdef uint64_t number
    cdef int wire
    cdef bint kept, repeated, is_map, packable, is_integer, is_boolean, is_text, bounded, absence_only_warns
    cdef Integer written, read
    cdef object refusal, type_refusal, overflow, rivalry, out_of_bounds, absence
    cdef int64_t low, high
    cdef public Plan inner
    cdef public object undeclared, unknown_symbol, inspect
    cdef public dict symbols
    cdef public Py_ssize_t counter, written_oneof, read_oneof

    def __init__(self, link, bounds):
        field = link.written
        read = link.read or field
        self.label, self.declared_type = link.label, field.declared_type
        self.number, self.wire, self.kept = field.number, field.storage.wire, link.read is not None
        self.repeated, self.is_map = field.repeated, field.is_map
        self.packable = field.repeated and self.wire != LENGTH and self.wire != GROUP
        self.is_integer = field.storage.kind is Kind.INT
        self.is_boolean = field.storage.kind is Kind.BOOL
        self.is_text = Kind.STRING in (field.storage.kind, read.storage.kind)
        self.written, self.read = integer_of(field.storage), integer_of(read.storage)
        self.refusal, self.type_refusal = link.refusal, link.type_refusal
        self.overflow, self.rivalry = link.overflow, link.rivalry
        if bounds:
            self.bounded = True
            self.low, self.high, self.out_of_bounds = bounds


@cython.final
cdef class Plan:
    """The steps for one pair of messages."""

    cdef list table, required
    cdef dict steps
    cdef Py_ssize_t counters
    cdef uint64_t max_number
    cdef bint minds_strangers, rejects_unknown

    def __init__(self, max_number, unknown_fields):
        self.table, self.steps, self.required = [None] * TABLE_SIZE, {}, []
        self.counters = 1  # Counter 0 stands for "in no oneof".
        self.max_number = max_number
        self.minds_strangers = unknown_fields != "ignore"
        self.rejects_unknown = unknown_fields == "reject"

    def new_counter(self):
        self.counters += 1
        return self.counters - 1

    def add(self, uint64_t number, Step step not None):
        self.steps[number] = step
        if number < TABLE_SIZE:
            self.table[number] = step

    def require(self, Step step not None, absence=MISSING, bint only_warns=False):
        step.absence, step.absence_only_warns = absence, only_warns
        self.required.append(step)

    cpdef Scan check(self, data, Py_ssize_t start):
        cdef Scan scan = Scan.__new__(Scan)
        scan.warnings = ()
        fault = scan.message(self, cursor_over(data, start), NULL, 1)
        scan.complete = fault is None
        if scan.fault is None:
            scan.fault = fault
        return scan

    def prune(self, data, Py_ssize_t start):
        cdef Cursor cursor = cursor_over(data, start)
        # No tag or length grows in the copy.
        cdef uint8_t* buffer = <uint8_t*>PyMem_Malloc(cursor.end - cursor.at + 1)
        if buffer == NULL:
            raise MemoryError
        try:
            return buffer[: self.copy(cursor, buffer, 1) - buffer]
        finally:
            PyMem_Free(buffer)

    cdef inline Step step_for(self, uint64_t number):
        return <Step>(self.table[number] if number < TABLE_SIZE else self.steps.get(number))

    cdef uint8_t* copy(self, Cursor cursor, uint8_t* out, int depth) except NULL:
        cdef Token token
        cdef Step step
        cdef uint8_t* body
        cdef Py_ssize_t size
        cdef const uint8_t* field_start
        cdef uint8_t* field_out
        while cursor.at < cursor.end:
            field_start, field_out = cursor.at, out
            if depth > max_depth or read_token(&cursor, &token, self.max_number, max_depth, 0) != OK:
                raise ValueError("only a message that has passed can be pruned")
            step = self.step_for(token.number)
            if step is None or not step.kept or step.refusal is not None or step.type_refusal is not None:
                continue
            body = field_out + (token.body.at - field_start)
            size = token.body.end - token.body.at
            if step.inner is None:
                memcpy(body, token.body.at, size)
            else:
                size = step.inner.copy(token.body, body, depth + 1) - body
            out = write_varint(out, step.number << 3 | token.wire)
            if token.wire == LENGTH:
                out = write_varint(out, size)
            memmove(out, body, size)
            out += size
            if token.wire == GROUP:
                out = write_varint(out, step.number << 3 | GROUP_END)
        return out


@cython.final
@cython.freelist(4)
cdef class Scan:
    """One pass over one message. Its methods return the fault that ends the pass, if any."""

    cdef readonly object fault
    cdef readonly tuple warnings
    cdef readonly bint complete, needs_merging, has_surplus
    cdef Py_ssize_t items
    cdef set warned

    cdef object message(self, Plan plan, Cursor cursor, Place* place, int depth):
        cdef uint32_t on_stack[STACK_COUNTERS]
        if depth > max_depth:
            return fault_at(NESTED_TOO_DEEP, place)
        if plan.counters <= STACK_COUNTERS:
            memset(on_stack, 0, plan.counters * sizeof(uint32_t))
            return self.fields(plan, cursor, place, depth, on_stack)
        cdef uint32_t* counts = <uint32_t*>PyMem_Calloc(plan.counters, sizeof(uint32_t))
        if counts == NULL:
            raise MemoryError
        try:
            return self.fields(plan, cursor, place, depth, counts)
        finally:
            PyMem_Free(counts)

    cdef object fields(self, Plan plan, Cursor cursor, Place* parent, int depth, uint32_t* counts):
        cdef Token token
        cdef Status status
        cdef Step step
        cdef Place place
        while cursor.at < cursor.end:
            status = read_token(&cursor, &token, plan.max_number, max_depth - depth, 0)
            step = plan.step_for(token.number)
            if step is None:
                fault = self.stranger(plan, token.number, status, parent)
            else:
                place = Place(parent, <PyObject*>step.label, NO_INDEX)
                fault = self.field(plan, step, &token, status, &place, depth, counts)
            if fault is not None:
                return fault
        for step in plan.required:
            # The pass goes on: a later piece of the same message may still bring the field.
            if not counts[step.counter] and self.fault is None:
                place = Place(parent, <PyObject*>step.label, NO_INDEX)
                if not step.absence_only_warns:
                    self.fault = fault_at(step.absence, &place)
                elif self.is_first(step):
                    self.warnings += (fault_at(step.absence, &place),)
        return None

    cdef inline object stranger(self, Plan plan, uint64_t number, Status status, Place* parent):
        if status != OK:
            return fault_at(_UNREADABLE[status], parent)
        self.has_surplus = True
        if not plan.minds_strangers or not self.is_first(plan):
            return None
        path = path_of(parent)
        # The last number stands for a sample's undeclared key, and would tell its author nothing.
        revealed = None if number == MAX_NUMBER else f"{path}.{number}"
        fault = Fault(_STRANGER.reason, f"{path}[*]", _STRANGER.detail, revealed_path=revealed)
        return self.unknown(plan, fault)

    cdef inline object field(
        self, Plan plan, Step step, Token* token, Status status, Place* place, int depth, uint32_t* counts
    ):
        cdef bint packed = step.packable and token.wire == LENGTH
        if status != OK:
            if token.wire == step.wire:
                place.index = next_index(step, counts)
            return fault_at(_UNREADABLE[status], place)
        if token.wire != step.wire and not packed:
            detail = f"expected {step.declared_type}, but the field is written as {_WIRE_NAMES[token.wire]}"
            return Fault(Reason.TYPE_MISMATCH, path_of(place), detail)
        if not step.kept:
            self.has_surplus = True
        if packed and token.body.at == token.body.end:
            self.has_surplus = True
            return None
        if step.refusal is not None:
            return fault_at(step.refusal, place)
        if step.undeclared is not None and self.is_first(step):
            fault = self.unknown(plan, fault_at(step.undeclared, place))
            if fault is not None:
                return fault
        if packed:
            return self.packed(step, token.body, place, counts)
        problem = self.count(step, place, counts)
        if problem is None:
            if step.inner is not None:
                return self.message(step.inner, token.body, place, depth + 1)
            problem = check_bytes(step, token.body) if token.wire == LENGTH else check_number(step, token.raw)
        return None if problem is None else fault_at(problem, place)

    cdef object packed(self, Step step, Cursor cursor, Place* place, uint32_t* counts):
        cdef uint64_t raw
        cdef Status status
        while cursor.at < cursor.end:
            problem = self.count(step, place, counts)
            if problem is None:
                status = read_number(&cursor, step.wire, &raw)
                problem = check_number(step, raw) if status == OK else _UNREADABLE[status]
            if problem is not None:
                return fault_at(problem, place)
        return None

    cdef inline object count(self, Step step, Place* place, uint32_t* counts):
        """Note one more value of a field. Returns the problem with its being there, if any."""
        place.index = next_index(step, counts)
        if step.repeated:
            self.items += 1
            if self.items > max_items:
                place.index = NO_INDEX
                return _TOO_MANY
        elif counts[step.counter] or (step.written_oneof and counts[step.written_oneof]):
            self.needs_merging = True
        elif step.read_oneof and counts[step.read_oneof]:
            return step.rivalry
        counts[step.counter] += 1
        counts[step.written_oneof] = counts[step.read_oneof] = 1
        return step.type_refusal

    cdef bint is_first(self, object subject) except -1:
        """A field is reported once a record, however often it occurs."""
        if self.warned is None:
            self.warned = set()
        if subject in self.warned:
            return False
        self.warned.add(subject)
        return True

    cdef object unknown(self, Plan plan, object fault):
        if plan.rejects_unknown:
            return fault
        self.warnings += (fault,)
        return None


cdef inline Py_ssize_t next_index(Step step, uint32_t* counts) noexcept:
    if step.is_map:
        return ANY_KEY
    return <Py_ssize_t>counts[step.counter] if step.repeated else NO_INDEX


cdef inline object check_number(Step step, uint64_t raw):
    if not step.is_integer:
        return _BAD_BOOLEAN if step.is_boolean and raw > 1 else None
    # A negative int32 is written with all 64 bits.
    cdef bint extends_sign = step.written.is_signed and not step.written.zigzag
    if step.written.narrow and raw > UINT32_MAX and not (extends_sign and INT32_MIN <= <int64_t>raw < 0):
        return _OVER_32_BITS
    cdef int64_t value = as_integer(raw, step.written)
    if value != as_integer(raw, step.read) or (value < 0 and step.written.is_signed != step.read.is_signed):
        return step.overflow
    if step.bounded and not step.low <= value <= step.high:
        return step.out_of_bounds
    return None if step.symbols is None else step.symbols.get(value, step.unknown_symbol)


cdef inline object check_bytes(Step step, Cursor body):
    cdef Py_ssize_t size = body.end - body.at
    if step.is_text and not is_utf8(body.at, size):
        return NOT_UTF8
    return None if step.inspect is None else step.inspect(body.at[:size])


cdef inline uint8_t* write_varint(uint8_t* out, uint64_t value) noexcept:
    while value > 0x7F:
        out[0] = value & 0x7F | 0x80
        out += 1
        value >>= 7
    out[0] = value
    return out + 1


cdef object fault_at(object problem, Place* place):
    return Fault(problem.reason, path_of(place), problem.detail)


cdef str path_of(Place* place):
    cdef list steps = []
    while place != NULL:
        if place.index != NO_INDEX:
            steps.append("[*]" if place.index == ANY_KEY else f"[{place.index}]")
        steps.append(<str>place.label)
        place = place.parent
    return "$" + "".join(reversed(steps))


include "judging.pxi"
