# The state of one pass over a message, and the limits that it keeps.

cdef Py_ssize_t MAX_BYTES = verdict.MAX_BYTES
cdef int64_t MAX_ITEMS = verdict.MAX_ITEMS
cdef int MAX_DEPTH = verdict.MAX_DEPTH

cdef enum:
    UNWRITTEN_FIELD_COST = 8
    FEW_VALUES = 20_000


cdef struct Step:
    # Where the walk is inside one record or collection. Steps live on the C stack.
    Step* outer
    PyObject* member
    int64_t index  # Negative outside an item.
    const uint8_t* key
    Py_ssize_t key_length


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Walk:
    """One pass over one message."""

    cdef Input source
    cdef Output out
    cdef Step* step
    cdef int depth
    cdef int64_t items, added
    cdef int64_t last_count  # The items of the collection that ended last.
    cdef bint doubted
    cdef bint on_trust  # Not yet known to pass, and so not worth building many values for.
    cdef object fault, event_type, draft
    cdef dict warnings

    def __dealloc__(self):
        PyMem_Free(self.out.data)

    cdef tuple steps(self):
        cdef list found = []
        cdef Step* step = self.step
        while step:
            if step.member:
                found.append(<object>step.member)
            elif step.key:
                found.append(step.key[:step.key_length])
            elif step.index >= 0:
                found.append(step.index)
            step = step.outer
        found.reverse()
        return tuple(found)

    cdef object here(self, problem):
        cdef tuple steps = self.steps()
        for step in steps:
            if type(step) is bytes:
                return locate(problem, steps)
        return locate_again(problem, steps)

    cdef object fail(self, problem):
        self.fault = self.here(problem)

    cdef inline bint enter(self, Step* step) except -1:
        if self.depth == MAX_DEPTH:
            self.fail(problems.TOO_DEEP)
            return False
        step[0] = Step(self.step, NULL, -1, NULL, 0)
        self.step = step
        self.depth += 1
        return True

    cdef inline void leave(self) noexcept:
        self.step = self.step.outer
        self.depth -= 1

    cdef inline int add(self, int64_t size) except -1:
        """Count what the message's own bytes do not pay for, so that a few cannot stand for endless work."""
        self.added += size
        if self.added > MAX_BYTES and self.fault is None:
            self.fail(problems.TOO_MUCH_ADDED)
        return 0

    cdef inline bint builds(self) noexcept:
        return not self.on_trust or self.items + self.added // UNWRITTEN_FIELD_COST <= FEW_VALUES

    cdef inline bint varint(self, int bits, int64_t* value) except -1:
        cdef Varint found = take_varint(&self.source, bits, value)
        if found != WHOLE:
            self.fail(problems.TRUNCATED if found == CUT_SHORT else problems.TOO_WIDE[bits])
        return found == WHOLE

    cdef inline const uint8_t* span(self, int64_t length) except? NULL:
        cdef const uint8_t* data = take(&self.source, length)
        if data == NULL:
            self.fail(problems.NEGATIVE_LENGTH if length < 0 else problems.TRUNCATED)
        return data

    cdef inline bint choice(self, Py_ssize_t choices, int64_t* index) except -1:
        if self.varint(32, index) and not 0 <= index[0] < choices:
            self.fail(problems.BAD_INDEX)
        return self.fault is None
