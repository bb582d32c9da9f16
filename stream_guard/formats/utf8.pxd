"""Tells whether bytes are text, without making a string of them."""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy


cdef inline uint64_t high_bits(const uint8_t* eight) noexcept:
    cdef uint64_t word
    memcpy(&word, eight, 8)
    return word & 0x8080808080808080ULL


cdef inline bint is_ascii(const uint8_t* text, Py_ssize_t length) noexcept:
    cdef uint64_t seen = 0
    cdef Py_ssize_t i
    if length < 8:
        for i in range(length):
            if text[i] & 0x80:
                return False
        return True
    if length <= 16:
        return high_bits(text) | high_bits(text + length - 8) == 0
    # In overlapping steps of 64 bytes, as the processor would guess the end of a finer loop wrongly.
    cdef const uint8_t* last = text + length - 16
    cdef const uint8_t* at
    while True:
        for i in range(4):
            at = text if text < last else last
            seen |= high_bits(at) | high_bits(at + 8)
            text = at + 16
        if at == last:
            return seen == 0


cdef inline bint is_utf8(const uint8_t* text, Py_ssize_t length) noexcept:
    cdef const uint8_t* end = text + length
    cdef uint8_t lead, low, high
    cdef int tail, i
    if is_ascii(text, length):
        return True
    while text < end:
        lead = text[0]
        if lead < 0x80:
            text += 8 if end - text >= 8 and not high_bits(text) else 1
            continue
        tail = 1 if lead < 0xE0 else 2 if lead < 0xF0 else 3
        # The second byte's range rules out overlong forms, surrogates and all above U+10FFFF.
        low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
        high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
        if not 0xC2 <= lead <= 0xF4 or end - text <= tail or not low <= text[1] <= high:
            return False
        for i in range(2, tail + 1):
            if text[i] & 0xC0 != 0x80:
                return False
        text += tail + 1
    return True
