# Applies what repairs did to a draft, while the original bytes are read again.
#
# What they did not touch is therefore never encoded from its decoded value, and comes out exactly as usual.

cdef object Member = problems.Member


cdef child(parent, step):
    """None where the draft differs from the bytes, as it does below a map key that was written twice."""
    if type(step) is int:
        return parent[step] if isinstance(parent, list) and step < len(parent) else None
    if not isinstance(parent, dict):
        return None
    return parent.get(step.written if type(step) is Member else step.decode())


@cython.final
cdef class Edit(Wrapper):
    cdef Node written, removed, replaced
    cdef object encode

    def __init__(self, inner, encode, written, removed, replaced):
        Wrapper.__init__(self, inner)
        self.encode = encode
        self.written, self.removed, self.replaced = nodes((written, removed, replaced))

    cdef object read(self, Walk walk):
        cdef tuple steps = walk.steps()
        parent, last = walk.draft, steps[-1]
        for index in range(len(steps) - 1):
            parent = child(parent, steps[index])
        cdef bint is_field = type(last) is Member and isinstance(parent, dict)
        value = parent.get(last.name) if is_field else child(parent, last)
        cdef bint repaired = type(value) is Repaired
        if not (repaired or (is_field and last.written is not None and last.written not in parent)):
            return self.inner.read(walk)
        self.written.read(walk)
        if walk.fault is not None:
            return None
        if not repaired or self.encode is None:
            return self.removed.read(walk)
        edit = self.encode((<Repaired>value).value, steps)
        if type(edit) is not bytes:
            walk.fault = edit
            return None
        cdef Input message = walk.source
        walk.source = input_of(edit, 0)
        value = self.replaced.read(walk)
        walk.source = message
        walk.add(len(edit))
        return value
