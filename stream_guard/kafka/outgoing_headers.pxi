# The headers of the record that is being written.

cdef enum:
    MOST_DIGITS = 20  # Of a 64-bit number, with its sign.


cdef struct Sizes:
    Py_ssize_t name
    Py_ssize_t value  # NULL_SIZE for null.

cdef enum:
    NULL_SIZE = -1


cdef inline const char* read_header(const char* at, Span* name, Span* value) noexcept:
    """Returns where the next one starts."""
    cdef Sizes sizes
    memcpy(&sizes, at, sizeof(Sizes))
    name[0] = Span(at + sizeof(Sizes), sizes.name)
    value[0] = Span(NULL, 0) if sizes.value == NULL_SIZE else Span(name.data + name.size, sizes.value)
    return name.data + name.size + value.size


cdef inline Py_ssize_t write_number(char* room, long long number) noexcept:
    """Returns how many characters it took."""
    cdef unsigned long long rest = -<unsigned long long>number if number < 0 else <unsigned long long>number
    cdef char[MOST_DIGITS] digits
    cdef Py_ssize_t first = MOST_DIGITS
    while rest or first == MOST_DIGITS:
        first -= 1
        digits[first], rest = c'0' + rest % 10, rest // 10
    if number < 0:
        first -= 1
        digits[first] = c'-'
    memcpy(room, &digits[first], MOST_DIGITS - first)
    return MOST_DIGITS - first


@cython.final
cdef class OutgoingHeaders:
    """Copies of them, end to end: each as its sizes, its name and its value.

    One buffer serves record after record, so that none needs a list, tuples or bytes of its own.
    """

    def __init__(self, headers=()):
        self.extend(headers)

    def __dealloc__(self):
        PyMem_Free(self.data)

    def __iter__(self):
        cdef const char* at = self.data
        cdef Span name, value
        cdef list headers = []
        for _ in range(self.count):
            at = read_header(at, &name, &value)
            headers.append((name.data[:name.size].decode(), value.data[:value.size] if value.data else None))
        return iter(headers)

    cdef void clear(self) noexcept:
        self.count = self.size = 0

    cdef int extend(self, headers) except -1:
        if type(headers) is not OutgoingHeaders:
            for name, value in headers:
                self.add(name, value, 0, False)
            return 0
        cdef OutgoingHeaders other = <OutgoingHeaders>headers
        cdef char* end = self.room(other.used() + 1)  # First, as it may move what is to be copied.
        if other.count:
            memcpy(end, other.data, other.used())
        self.count, self.size = self.count + other.count, self.size + other.size
        return 0

    cdef int add(self, str name, bytes value, long long number, bint numbered) except -1:
        """If `numbered`, the value goes on with the number's digits."""
        cdef Sizes sizes
        cdef const char* text = PyUnicode_AsUTF8AndSize(name, &sizes.name)
        cdef Span content = span(value)
        cdef char* entry = self.room(sizeof(Sizes) + sizes.name + content.size + MOST_DIGITS)
        cdef char* value_at = entry + sizeof(Sizes) + sizes.name
        memcpy(entry + sizeof(Sizes), text, sizes.name)
        if value is not None:
            memcpy(value_at, content.data, content.size)
            content.size += write_number(value_at + content.size, number) if numbered else 0
        sizes.value = NULL_SIZE if value is None else <Py_ssize_t>content.size
        memcpy(entry, &sizes, sizeof(Sizes))
        self.count += 1
        self.size += sizes.name + content.size
        return 0

    cdef inline Py_ssize_t used(self) noexcept:
        return self.size + self.count * sizeof(Sizes)

    cdef inline char* room(self, Py_ssize_t wanted) except NULL:
        cdef Py_ssize_t used = self.used()
        cdef void* grown
        if used + wanted > self.capacity:
            if (grown := PyMem_Realloc(self.data, 2 * used + wanted)) == NULL:
                raise MemoryError
            self.data, self.capacity = <char*>grown, 2 * used + wanted
        return self.data + used
