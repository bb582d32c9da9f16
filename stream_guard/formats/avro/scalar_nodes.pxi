# Nodes for values that hold no others.

cdef extern from "Python.h":
    int PyFloat_Pack4(double value, char* packed, int little_endian) except -1
    int PyFloat_Pack8(double value, char* packed, int little_endian) except -1
    double PyFloat_Unpack4(const char* packed, int little_endian) except? -1
    double PyFloat_Unpack8(const char* packed, int little_endian) except? -1


@cython.final
cdef class Boolean(Node):
    cdef object read(self, Walk walk):
        cdef const uint8_t* data = walk.span(1)
        if data == NULL:
            return None
        if data[0] > 1:
            return walk.fail(problems.BAD_BOOLEAN)
        put(&walk.out, data, 1)
        return data[0] == 1


cdef inline double unpack_real(const uint8_t* data, Py_ssize_t width) except? -1:
    return PyFloat_Unpack4(<char*>data, 1) if width == 4 else PyFloat_Unpack8(<char*>data, 1)


cdef int put_real(Output* out, double value, int width) except -1:
    cdef char packed[8]
    if width == 4:
        PyFloat_Pack4(value, packed, 1)
    else:
        PyFloat_Pack8(value, packed, 1)
    return put(out, <uint8_t*>packed, width)


@cython.final
cdef class Integer(Node):
    cdef int bits, real_width
    cdef int64_t day
    cdef object make

    def __init__(self, bits, real_width, day, make):
        self.bits, self.real_width, self.day, self.make = bits, real_width, day, make
        if not (real_width or day or make):
            self.plain = PLAIN_INT if bits == 32 else PLAIN_LONG

    cdef object read(self, Walk walk):
        cdef int64_t value
        cdef double real
        if not walk.varint(self.bits, &value):
            return None
        if self.real_width:
            real = <double><float>value if self.real_width == 4 else <double>value
            put_real(&walk.out, real, self.real_width)
            return None if self.make is None else self.make(real)
        if self.day and not 0 <= value < self.day:
            return walk.fail(problems.OUTSIDE_THE_DAY)
        put_varint(&walk.out, value)
        if self.make is None:
            return None
        return value if self.make is int else self.make(value)


@cython.final
cdef class Real(Node):
    cdef int width, reader_width
    cdef bint keep

    def __init__(self, width, reader_width, keep):
        if width not in (4, 8) or reader_width not in (4, 8):
            raise ValueError("a float has 4 bytes and a double 8")
        self.width, self.reader_width, self.keep = width, reader_width, keep

    cdef object read(self, Walk walk):
        cdef const uint8_t* data = walk.span(self.width)
        if data == NULL:
            return None
        if self.width == self.reader_width:
            put(&walk.out, data, self.width)  # As bytes, so that a NaN keeps its payload.
        else:
            put_real(&walk.out, unpack_real(data, self.width), self.reader_width)
        return unpack_real(data, self.width) if self.keep else None


cpdef enum Length:
    PREFIXED = -1
    REST = -2


@cython.final
cdef class Blob(Node):
    cdef int64_t length
    cdef Py_ssize_t safe_length
    cdef bint write_length, utf8
    cdef readonly bint uuid
    cdef object check, make

    def __init__(self, length, *, write_length, utf8, uuid, check, safe_length, make):
        self.length, self.write_length, self.utf8, self.uuid = length, write_length, utf8, uuid
        self.check, self.safe_length, self.make = check, safe_length, make
        if length == PREFIXED and write_length and utf8 and not (uuid or check or make):
            self.plain = PLAIN_TEXT

    cdef object read(self, Walk walk):
        cdef int64_t length = self.length
        if length == REST:
            length = walk.source.end - walk.source.at
        elif length == PREFIXED and not walk.varint(64, &length):
            return None
        cdef const uint8_t* data = walk.span(length)
        if data == NULL:
            return None
        if self.utf8 and not is_utf8(data, length):
            return walk.fail(problems.BAD_UTF8)
        if self.uuid and not is_uuid(data, length):
            return walk.fail(problems.BAD_UUID)
        if self.check is not None and not 0 < significant_length(data, length) <= self.safe_length:
            problem = self.check(data[:length])
            if problem is not None:
                return walk.fail(problem)
        if self.write_length:
            put_varint(&walk.out, length)
        put(&walk.out, data, length)
        if self.make is None:
            return None
        if self.make is str:
            return PyUnicode_DecodeUTF8(<char*>data, length, NULL)
        return self.make(data[:length])


@cython.final
cdef class Enum(Node):
    cdef readonly tuple indexes
    cdef tuple symbols
    cdef object unknown

    def __init__(self, indexes, symbols, unknown):
        self.indexes, self.symbols, self.unknown = indexes, symbols, unknown

    cdef object read(self, Walk walk):
        cdef int64_t written
        if not walk.choice(len(self.indexes), &written):
            return None
        index = self.indexes[<Py_ssize_t>written]
        if index is None:
            return walk.fail(self.unknown)
        put_varint(&walk.out, <Py_ssize_t>index)
        return self.symbols[<Py_ssize_t>index]
