# Nodes for unions, arrays, maps and records.

@cython.final
cdef class Union(Node):
    cdef readonly tuple branches

    def __init__(self, branches):
        self.branches = nodes(branches)

    cdef object read(self, Walk walk):
        cdef int64_t index
        if walk.choice(len(self.branches), &index):
            return (<Node>self.branches[index]).read(walk)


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
        cdef int64_t index
        for index in range(first, first + count):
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


cdef inline bint copy_plain(Walk walk, Plain plain) except -1:
    """Spares most fields the call to `read`, which still judges whatever this declines."""
    cdef const uint8_t* end = plain_end(walk.source, plain) if plain else NULL
    if end == NULL:
        return False
    put(&walk.out, walk.source.at, end - walk.source.at)
    walk.source.at = end
    return True


@cython.final
cdef class Record(Node):
    cdef readonly tuple fields, members
    cdef tuple keys, order
    cdef bint keep

    def __init__(self, keep):
        self.keep, self.fields = keep, ()

    def define(self, fields, members, keys, order):
        if not len(fields) == len(members) == len(keys) or not set(order or ()) <= set(range(len(fields))):
            raise ValueError("a record's members, keys and order must go with its fields")
        self.fields, self.members, self.keys, self.order = nodes(fields), members, keys, order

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
        cdef Py_ssize_t index
        cdef const uint8_t* before
        if not walk.enter(&step):
            return None
        cdef dict record = {} if self.keep and walk.builds() else None
        for index in range(len(self.fields)):
            if not copy_plain(walk, (<Node>self.fields[index]).plain):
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
            if offsets:
                offsets[index + 1] = walk.out.size
        walk.leave()
        return record
