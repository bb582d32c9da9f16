# Nodes that test a value's bytes once `inner` has found them valid. A miss is no fault: it leaves a doubt.

cdef class Tested(Wrapper):
    """By itself, it doubts every value."""

    cdef object read(self, Walk walk):
        cdef Input written = walk.source
        value = self.inner.read(walk)
        written.end = walk.source.at
        if walk.fault is None and not self.passes(written, walk):
            walk.doubted = True
        return value

    cdef bint passes(self, Input written, Walk walk) except -1:
        return False


cdef class Bounded(Tested):
    cdef int64_t least, most
    cdef frozenset among, excluded

    def __init__(self, inner, least, most, frozenset among=None, frozenset excluded=None):
        Wrapper.__init__(self, inner)
        self.least, self.most, self.among, self.excluded = least, most, among, excluded or None

    cdef inline bint lists(self) noexcept:
        return self.among is not None or self.excluded is not None

    cdef inline bint allows(self, value) except -1:
        if self.among is not None and value not in self.among:
            return False
        return self.excluded is None or value not in self.excluded


@cython.final
cdef class TestedInteger(Bounded):
    cdef bint passes(self, Input written, Walk walk) except -1:
        cdef int64_t value
        if take_varint(&written, 64, &value) != WHOLE or not self.least <= value <= self.most:
            return False
        return not self.lists() or self.allows(value)


cdef class TestedBytes(Bounded):
    cdef bint passes(self, Input written, Walk walk) except -1:
        cdef int64_t length
        if take_varint(&written, 64, &length) != WHOLE or not self.least <= self.size(written) <= self.most:
            return False
        return not self.lists() or self.allows(written.at[:written.end - written.at])

    cdef int64_t size(self, Input content) noexcept:
        return content.end - content.at


@cython.final
cdef class TestedText(TestedBytes):
    cdef int64_t size(self, Input content) noexcept:
        cdef int64_t characters = 0
        while content.at < content.end:
            characters += content.at[0] & 0xC0 != 0x80
            content.at += 1
        return characters


@cython.final
cdef class TestedArray(Bounded):
    cdef bint passes(self, Input written, Walk walk) except -1:
        return self.least <= walk.last_count <= self.most


@cython.final
cdef class TestedReal(Tested):
    cdef double least, most

    def __init__(self, inner, least, most):
        Wrapper.__init__(self, inner)
        self.least, self.most = least, most

    cdef bint passes(self, Input written, Walk walk) except -1:
        cdef Py_ssize_t width = written.end - written.at
        return width in (4, 8) and self.least <= unpack_real(written.at, width) <= self.most
