"""Avro's bytes. Every read goes through `take` or `take_varint`, and every write through `reserve`."""

from cpython.mem cimport PyMem_Realloc
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memmove

from stream_guard.formats.utf8 cimport is_ascii


cdef struct Input:
    const uint8_t* at
    const uint8_t* end


cdef struct Output:
    bint on  # While off, nothing is written, so one plan serves both output modes.
    uint8_t* data
    Py_ssize_t size
    Py_ssize_t capacity


cdef enum Varint:
    WHOLE, CUT_SHORT, TOO_WIDE


cdef enum Plain:
    NOT_PLAIN, PLAIN_INT, PLAIN_LONG, PLAIN_TEXT


cdef inline Input input_of(bytes data, Py_ssize_t start) noexcept:
    cdef const uint8_t* first = data
    return Input(first + min(max(start, 0), len(data)), first + len(data))


cdef inline const uint8_t* take(Input* source, int64_t length) noexcept:
    """The next `length` bytes, or NULL if there are not that many."""
    if length < 0 or length > source.end - source.at:
        return NULL
    source.at += length
    return source.at - length


cdef inline Varint take_varint(Input* source, int bits, int64_t* value) noexcept:
    cdef uint64_t zigzag = 0, byte
    cdef int shift = 0
    while source.at < source.end:
        byte = source.at[0]
        source.at += 1
        if shift + 7 > bits and byte >> (bits - shift):
            return TOO_WIDE
        zigzag |= (byte & 0x7F) << shift
        if byte < 0x80:
            value[0] = <int64_t>(zigzag >> 1) ^ -<int64_t>(zigzag & 1)
            return WHOLE
        shift += 7
    return CUT_SHORT


cdef inline int reserve(Output* out, Py_ssize_t more) except -1:
    cdef void* grown
    if more >= out.capacity - out.size:
        grown = PyMem_Realloc(out.data, out.size + out.size // 2 + more + 16)
        if grown == NULL:
            raise MemoryError
        out.data = <uint8_t*>grown
        out.capacity = out.size + out.size // 2 + more + 16
    return 0


cdef inline int put(Output* out, const uint8_t* data, Py_ssize_t length) except -1:
    if out.on:
        reserve(out, length)
        memcpy(out.data + out.size, data, length)
        out.size += length
    return 0


cdef inline int put_varint(Output* out, int64_t value) except -1:
    cdef uint64_t zigzag = (<uint64_t>value << 1) ^ <uint64_t>(value >> 63)
    if out.on:
        reserve(out, 10)
        while zigzag >= 0x80:
            out.data[out.size] = <uint8_t>(zigzag | 0x80)
            out.size += 1
            zigzag >>= 7
        out.data[out.size] = <uint8_t>zigzag
        out.size += 1
    return 0


cdef inline int put_again(Output* out, Py_ssize_t start, Py_ssize_t end) except -1:
    """Append a copy of what was written between two offsets."""
    reserve(out, end - start)  # First, because growing moves the bytes to be copied.
    return put(out, out.data + start, end - start)


cdef inline void cut(Output* out, Py_ssize_t start, Py_ssize_t end) noexcept:
    """Remove what was written between two offsets."""
    memmove(out.data + start, out.data + end, out.size - end)
    out.size -= end - start


cdef inline const uint8_t* plain_end(Input source, Plain plain) noexcept:
    """Where a value ends, if it is valid and can be copied as it is. Otherwise NULL."""
    cdef int64_t value
    if source.at < source.end and source.at[0] < 0x80:
        value = (source.at[0] >> 1) ^ -(source.at[0] & 1)
        source.at += 1
    elif take_varint(&source, 32 if plain == PLAIN_INT else 64, &value) != WHOLE or source.at[-1] == 0:
        return NULL  # A last byte of zero is padding, which re-encoding drops.
    if plain == PLAIN_TEXT and not (take(&source, value) and is_ascii(source.at - value, value)):
        return NULL
    return source.at


cdef inline bint is_uuid(const uint8_t* text, Py_ssize_t length) noexcept:
    cdef uint8_t digits = 0
    cdef int i
    if length != 36 or not text[8] == text[13] == text[18] == text[23] == c"-":
        return False
    for i in range(36):
        digits += (<uint8_t>(text[i] - c"0") < 10) | (<uint8_t>((text[i] | 0x20) - c"a") < 6)
    return digits == 32


cdef inline Py_ssize_t significant_length(const uint8_t* number, Py_ssize_t length) noexcept:
    """Of a big-endian two's-complement integer, without the bytes that only repeat its sign."""
    while length > 1 and number[0] == (0xFF if number[1] & 0x80 else 0):
        number += 1
        length -= 1
    return length
