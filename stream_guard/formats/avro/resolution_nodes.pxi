# Nodes for what the reader adds, drops or refuses.

@cython.final
cdef class Default(Node):
    cdef bytes encoded
    cdef object value

    def __init__(self, bytes encoded not None, value):
        self.encoded, self.value = encoded, value

    cdef object read(self, Walk walk):
        walk.add(len(self.encoded))
        put(&walk.out, self.encoded, len(self.encoded))
        return self.value


@cython.final
cdef class Branch(Wrapper):
    cdef int64_t index

    def __init__(self, inner, index):
        Wrapper.__init__(self, inner)
        self.index = index

    cdef object read(self, Walk walk):
        put_varint(&walk.out, self.index)
        return self.inner.read(walk)


@cython.final
cdef class Event(Wrapper):
    cdef object name

    def __init__(self, inner, name):
        Wrapper.__init__(self, inner)
        self.name = name

    cdef object read(self, Walk walk):
        walk.event_type = self.name
        return self.inner.read(walk)


@cython.final
cdef class Convert(Wrapper):
    cdef object make

    def __init__(self, inner, make):
        Wrapper.__init__(self, inner)
        self.make = make

    cdef object read(self, Walk walk):
        value = self.inner.read(walk)
        return None if value is None else self.make(value)


@cython.final
cdef class Drop(Wrapper):
    cdef object read(self, Walk walk):
        cdef bint writing = walk.out.on
        walk.out.on = False
        self.inner.read(walk)
        walk.out.on = writing


@cython.final
cdef class Warn(Wrapper):
    cdef object warning

    def __init__(self, inner, warning):
        Wrapper.__init__(self, inner)
        self.warning = warning

    cdef object read(self, Walk walk):
        value = self.inner.read(walk)
        if walk.warnings is None:
            walk.warnings = {}
        if self not in walk.warnings:
            walk.warnings[self] = walk.here(self.warning)
        return value


@cython.final
cdef class Refuse(Wrapper):
    cdef readonly object problem

    def __init__(self, inner, problem):
        Wrapper.__init__(self, inner)
        self.problem = problem

    cdef object read(self, Walk walk):
        self.inner.read(walk)
        if walk.fault is None:
            walk.fail(self.problem)
