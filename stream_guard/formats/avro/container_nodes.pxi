# Nodes for unions, arrays, maps and records.

cdef inline Py_ssize_t pass_plain(Input* source, const uint8_t* plains, Py_ssize_t* offsets) noexcept:
    """Move past values of these kinds, up to NOT_PLAIN or one that `read` must judge. Returns how many.

    `offsets` starts with that of the first value's copy, and gets those that follow.
    """
    cdef Py_ssize_t passed = 0
    cdef const uint8_t* end
    while plains[passed] and (end := plain_end(source[0], <Plain>plains[passed])) != NULL:
        if offsets:
            offsets[passed + 1] = offsets[passed] + (end - source.at)
        source.at, passed = end, passed + 1
    return passed


cdef inline int copy_up_to(Walk walk, const uint8_t* end) except -1:
    put(&walk.out, walk.source.at, end - walk.source.at)
    walk.source.at = end
    return 0


@cython.final
cdef class Union(Node):
    cdef readonly tuple branches

    def __init__(self, branches):
        self.branches = nodes(branches)

    cdef object read(self, Walk walk):
        cdef int64_t index
        if walk.choice(len(self.branches), &index):
            return (<Node>self.branches[<Py_ssize_t>index]).read(walk)


@cython.final
cdef class Collection(Wrapper):
    cdef bint keyed, keep, unique

    def __init__(self, inner, keyed, keep, unique):
        Wrapper.__init__(self, inner)
        self.keyed, self.keep, self.unique = keyed, keep, unique

    cdef object read(self, Walk walk):
        cdef Step step
        cdef int64_t count, size = 0, total = 0, first_count = 0
        cdef Py_ssize_t count_at = walk.out.size, items_at = 0, end
        cdef const uint8_t* block
        cdef bint sized
        if not walk.enter(&step):
            return None
        items = ({} if self.keyed else []) if self.keep and walk.builds() else None
        while walk.fault is None and walk.varint(64, &count) and count:
            if not walk.items - MAX_ITEMS <= count <= MAX_ITEMS - walk.items:
                walk.fail(problems.TOO_MANY_ITEMS)
                break
            sized = count < 0
            if sized and not walk.varint(64, &size):
                break
            count = -count if sized else count
            walk.items += count
            if total == 0:
                first_count = count
                put_varint(&walk.out, count)
                items_at = walk.out.size
            block = walk.source.at
            self.read_block(walk, items, total, count)
            total += count
            # Readers that skip the block trust its size, and would see other data than we did.
            if sized and walk.fault is None and walk.source.at - block != size:
                walk.fail(problems.BAD_BLOCK_SIZE)
        walk.leave()
        if self.unique and walk.fault is None and items is not None and walk.builds() and len(items) < total:
            walk.fail(problems.KEY_TWICE)
        walk.last_count = total
        if total != first_count and walk.out.on:  # Several blocks are written as one.
            end = walk.out.size
            put_varint(&walk.out, total)
            put_again(&walk.out, items_at, end)
            cut(&walk.out, count_at, end)
        put_varint(&walk.out, 0)
        return items

    cdef inline int read_block(self, Walk walk, items, int64_t first, int64_t count) except -1:
        cdef Step* step = walk.step
        cdef int64_t index, copied = 0 if self.keyed or items is not None else self.copy_plain(walk, count)
        for index in range(first + copied, first + count):
            if not self.keyed:
                step.index = index
            elif not self.read_key(walk):
                break
            value = self.inner.read(walk)
            if items is not None and walk.builds() and (walk.fault is None or value is not None):
                if self.keyed:
                    items[PyUnicode_DecodeUTF8(<char*>step.key, step.key_length, NULL)] = value
                else:
                    (<list>items).append(value)
            step.index, step.key = -1, NULL
            if walk.fault is not None:
                break
        return 0

    cdef inline int64_t copy_plain(self, Walk walk, int64_t count) except -1:
        """Spares most items the call to `read`. Returns how many come before the first that needs it."""
        cdef uint8_t[2] scalar = [self.inner.plain, NOT_PLAIN]
        cdef const uint8_t* plains = scalar
        if type(self.inner) is Record and (<Record>self.inner).flat and walk.depth < MAX_DEPTH:
            plains = (<Record>self.inner).plains
        cdef const uint8_t* end = walk.source.at
        cdef Input source = walk.source
        cdef int64_t copied = 0
        while copied < count and plains[0] and not plains[pass_plain(&source, plains, NULL)]:
            end, copied = source.at, copied + 1
        copy_up_to(walk, end)
        return copied

    cdef inline bint read_key(self, Walk walk) except -1:
        cdef int64_t length
        cdef const uint8_t* key = walk.span(length) if walk.varint(64, &length) else NULL
        if key == NULL:
            return False
        if not is_utf8(key, length):
            walk.fail(problems.BAD_UTF8)
            return False
        put_varint(&walk.out, length)
        put(&walk.out, key, length)
        walk.step.key, walk.step.key_length = key, length
        return True


@cython.final
cdef class Record(Node):
    cdef readonly tuple fields, members
    cdef tuple keys, order
    cdef bytes plains  # Each field's `plain`, and then NOT_PLAIN.
    cdef bint keep
    cdef bint flat  # Whether it is nothing but its plain fields.

    def __init__(self, keep):
        self.keep = keep
        self.define((), (), (), None)

    def define(self, fields, members, keys, order):
        if not len(fields) == len(members) == len(keys) or not set(order or ()) <= set(range(len(fields))):
            raise ValueError("a record's members, keys and order must go with its fields")
        self.fields, self.members, self.keys, self.order = nodes(fields), members, keys, order
        self.plains = bytes([(<Node>field).plain for field in self.fields] + [NOT_PLAIN])
        self.flat = not self.keep and order is None and all(self.plains[:-1])

    cdef object read(self, Walk walk):
        if self.order is None or not walk.out.on:
            return self.read_fields(walk, NULL)
        cdef Py_ssize_t index, count = len(self.fields)
        cdef Py_ssize_t* offsets = <Py_ssize_t*>PyMem_Malloc((count + 1) * sizeof(Py_ssize_t))
        if offsets == NULL:
            raise MemoryError
        try:
            offsets[0] = walk.out.size
            record = self.read_fields(walk, offsets)
            if walk.fault is None:
                for index in self.order:
                    put_again(&walk.out, offsets[index], offsets[index + 1])
                cut(&walk.out, offsets[0], offsets[count])
            return record
        finally:
            PyMem_Free(offsets)

    @cython.boundscheck(False)  # `define` gave the tuples one length.
    @cython.wraparound(False)
    cdef inline object read_fields(self, Walk walk, Py_ssize_t* offsets):
        cdef Step step
        cdef Py_ssize_t index = 0
        cdef const uint8_t* before
        if not walk.enter(&step):
            return None
        cdef dict record = {} if self.keep and walk.builds() else None
        while (index := self.copy_plain(walk, index, offsets)) < len(self.fields):
            step.member = <PyObject*>self.members[index]
            before = walk.source.at
            value = (<Node>self.fields[index]).read(walk)
            if walk.source.at == before:
                walk.add(UNWRITTEN_FIELD_COST)
            if record is not None and self.keys[index] is not None:
                if walk.fault is None or value is not None:
                    record[self.keys[index]] = value
            if walk.fault is not None:
                break
            index += 1
            if offsets:
                offsets[index] = walk.out.size
        walk.leave()
        return record

    cdef inline Py_ssize_t copy_plain(self, Walk walk, Py_ssize_t index, Py_ssize_t* offsets) except -1:
        """Spares most fields the call to `read`. Returns the first from `index` on that needs it."""
        cdef const uint8_t* plains = self.plains
        cdef Input source = walk.source
        index += pass_plain(&source, plains + index, offsets + index if offsets else NULL)
        copy_up_to(walk, source.at)
        return index
