# cython: boundscheck=False, wraparound=False
"""Measures text against the limits before a parser builds anything from it.

Nothing here decides whether text is well formed: that is left to the parsers.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from stream_guard.verdict import MAX_DECIMAL_DIGITS, MAX_DEPTH, MAX_ITEMS

cdef enum:
    LEVELS = 256
    KEYS = 2048
    KEYS_IN_ONE_OBJECT = 128
    _UNSURE = 1
    _ROUND = 2
    _TOO_DEEP = 4
    _TOO_MANY = 8
    _TOO_LONG = 16

UNSURE, ROUND, TOO_DEEP, TOO_MANY, TOO_LONG = _UNSURE, _ROUND, _TOO_DEEP, _TOO_MANY, _TOO_LONG

cdef Py_ssize_t max_depth = min(MAX_DEPTH, LEVELS - 1)
cdef Py_ssize_t max_items = MAX_ITEMS
cdef Py_ssize_t max_digits = MAX_DECIMAL_DIGITS

ctypedef const unsigned char* Cursor

cdef extern from *:
    """
    #define bits_before_first(word) (PY_LITTLE_ENDIAN ? __builtin_ctzll(word) : __builtin_clzll(word))
    """
    unsigned int bits_before_first(uint64_t word)

cdef struct Level:
    bint is_object
    Py_ssize_t members
    Py_ssize_t first_key


@cython.final
cdef class Front:
    cdef object accepts, prefix, judge_parsed

    def __init__(self, accepts, prefix, judge_parsed):
        self.accepts, self.prefix, self.judge_parsed = accepts, prefix, judge_parsed

    def run(self, bytes data not None, Py_ssize_t start, /):
        cdef bytes body = data[start:]
        cdef int scanned = scan_json(body)
        message = data if self.prefix is None else self.prefix + body
        if self.accepts is not None and not scanned & ~_ROUND:
            try:
                if self.accepts(body):
                    return message, None, None, ()
            except ValueError:
                pass  # Not JSON, or deeper than that validator goes. Parsing it tells which.
        return self.judge_parsed(message, body, scanned)


cpdef int scan_json(bytes text) except -1:
    # A bytes object ends in a NUL, which stops every loop below that does not look at `end`.
    cdef Cursor at = <Cursor><const char*>text
    cdef Cursor end = at + len(text)
    cdef Cursor first
    cdef Level levels[LEVELS]
    cdef uint64_t keys[KEYS]
    cdef Py_ssize_t depth = 0, items = 0, key_count = 0
    cdef int found = 0
    cdef bint wants_key = False, escaped
    cdef unsigned char byte
    while at < end:
        byte = at[0]
        at += 1
        if byte in b" \t\r\n:":
            continue
        if byte == c',':
            wants_key = depth > 0 and levels[depth].is_object
            continue
        if byte == c'}' or byte == c']':
            if depth == 0:
                return _UNSURE
            key_count = levels[depth].first_key
            depth -= 1
            wants_key = False
            continue
        if depth > 0 and not levels[depth].is_object:
            items += 1
            if items > max_items:
                return _TOO_MANY
        if byte == c'"':
            first = at
            at = string_end(at, end, &escaped)
            if wants_key:
                wants_key = False
                levels[depth].members += 1
                if levels[depth].members > max_items:
                    return _TOO_MANY
                # An escape can spell the same key in another way.
                if found & _UNSURE or escaped or not is_new_key(first, at, keys, levels[depth].first_key, key_count):
                    found |= _UNSURE
                else:
                    key_count += 1
            if at < end:
                at += 1
        elif byte == c'{' or byte == c'[':
            depth += 1
            if depth > max_depth:
                return _TOO_DEEP
            wants_key = byte == c'{'
            levels[depth] = Level(wants_key, 0, key_count)
        elif byte == c'-' or c'0' <= byte <= c'9':
            at = number_end(at if byte == c'-' else at - 1, &found)
            if found & _TOO_LONG:
                return _TOO_LONG
        elif byte in b"tfn":
            while c'a' <= at[0] <= c'z':
                at += 1
        else:
            return _UNSURE
    return found


cdef inline uint64_t word_at(Cursor at) noexcept:
    cdef uint64_t word
    memcpy(&word, at, 8)
    return word


cdef inline uint64_t matches(uint64_t word, unsigned char byte) noexcept:
    """The high bit of each byte of `word` that is `byte`."""
    cdef uint64_t low_bits = 0x7F7F7F7F7F7F7F7FULL
    word ^= 0x0101010101010101ULL * byte
    return ~(((word & low_bits) + low_bits) | word | low_bits)


cdef inline Cursor next_mark(Cursor at, Cursor end) noexcept:
    """The next quote or backslash, or else `end`."""
    cdef uint64_t marks
    while end - at >= 8:
        if marks := matches(word_at(at), c'"') | matches(word_at(at), c'\\'):
            return at + bits_before_first(marks) // 8
        at += 8
    while at < end and at[0] not in b'"\\':
        at += 1
    return at


cdef inline Cursor string_end(Cursor at, Cursor end, bint* escaped) noexcept:
    escaped[0] = False
    while (at := next_mark(at, end)) < end and at[0] != c'"':
        escaped[0] = True
        at += 2 if at + 1 < end else 1
    return at


cdef inline bint is_new_key(
    Cursor at, Cursor end, uint64_t* keys, Py_ssize_t first, Py_ssize_t count
) noexcept:
    """Whether a key surely differs from the earlier keys of its object. If so, it joins them."""
    cdef uint64_t digest = 0xCBF29CE484222325ULL
    cdef Py_ssize_t index
    if count == KEYS or count - first == KEYS_IN_ONE_OBJECT:
        return False
    while end - at >= 8:
        digest = (digest ^ (digest >> 32) ^ word_at(at)) * 0x9E3779B97F4A7C15ULL
        at += 8
    while at < end:
        digest = (digest ^ at[0]) * 0x100000001B3ULL
        at += 1
    for index in range(first, count):
        if keys[index] == digest:
            return False
    keys[count] = digest
    return True


cdef inline Cursor number_end(Cursor at, int* found) noexcept:
    cdef Py_ssize_t whole = 0, fraction = 0, exponent = 0
    cdef bint only_zeros = True, negative
    cdef bint below_one = at[0] == c'0'
    while c'0' <= at[0] <= c'9':
        whole += 1
        at += 1
    if at[0] == c'.':
        at += 1
        whole -= below_one
        while c'0' <= at[0] <= c'9':
            only_zeros = only_zeros and at[0] == c'0'
            fraction += 1
            at += 1
        if only_zeros:
            found[0] |= _ROUND
    if at[0] == c'e' or at[0] == c'E':
        found[0] |= _ROUND
        at += 1
        negative = at[0] == c'-'
        if negative or at[0] == c'+':
            at += 1
        while c'0' <= at[0] <= c'9':
            exponent = min(exponent * 10 + (at[0] - c'0'), 10 * max_digits)
            at += 1
        if negative:
            exponent = -exponent
    if max(whole + exponent, 0) + max(fraction - exponent, 0) > max_digits:
        found[0] |= _TOO_LONG
    return at


def csv_is_too_large(bytes text not None):
    cdef Cursor at = <Cursor><const char*>text
    cdef Cursor end = at + len(text)
    cdef Py_ssize_t lines = 0, separators = 0
    cdef bint quoted = False, at_cell_start = True
    cdef unsigned char byte
    while at < end:
        byte = at[0]
        at += 1
        if byte == c'"':
            # A quote opens only at the start of a cell, or straight after one that closed: an escape.
            if quoted or at_cell_start:
                quoted = not quoted
                at_cell_start = True
        elif quoted:
            continue
        elif byte == c'\n' or (byte == c'\r' and at[0] != c'\n'):
            lines += at < end
            separators = 0
            at_cell_start = True
        else:
            at_cell_start = byte in b",;\t|"
            separators += at_cell_start
        if lines > max_items or separators >= max_items:
            return True
    return False


def cell_may_pass_limit(bytes text not None):
    """Whether some part of a CSV would, if its column made it a number or JSON. It errs towards yes."""
    cdef Cursor at = <Cursor><const char*>text
    cdef Cursor end = at + len(text)
    cdef Py_ssize_t opened = 0, commas = 0
    cdef int found = 0
    cdef bint quoted = False, in_word = False
    cdef unsigned char byte
    while at < end:
        byte = at[0]
        if not in_word and (c'0' <= byte <= c'9' or (byte == c'.' and c'0' <= at[1] <= c'9')):
            at, in_word = number_end(at, &found), True
        else:
            at += 1
            in_word = c'a' <= (byte | 0x20) <= c'z' or c'0' <= byte <= c'9'
            quoted ^= byte == c'"'
            opened += (byte in b"[{") - (opened > 0 and byte in b"]}")
            commas += byte == c','
            if byte == c'\n' and not quoted:
                opened = commas = 0
        if found & _TOO_LONG or opened > max_depth or commas >= max_items:
            return True
    return False
