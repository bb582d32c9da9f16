# Judges a few messages before any is written. The judge's code and scratch memory then stay in the cache.

cdef enum:
    STRETCH_RECORDS = 64
    STRETCH_BYTES = 32_768  # What is judged and then finds the outlet full must be judged again.

cdef extern from *:
    """
    #ifndef CLOCK_MONOTONIC_COARSE
    #define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
    #endif
    """
    int CLOCK_MONOTONIC_COARSE


cdef inline double steady_clock() noexcept:
    """To a few milliseconds, which makes it cheap enough to read for each record."""
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now)
    return now.tv_sec + now.tv_nsec * 1e-9


cdef list judge_stretch(list messages, Py_ssize_t first, Judge judge, existed_by, double deadline):
    """At least the first message. It ends before a later one that must wait for the registry."""
    cdef double now = time(), grace = REGISTRATION_GRACE
    cdef list stretch = []
    cdef Py_ssize_t index, size = 0
    cdef long long millis = 0
    cdef Consumed message
    cdef Judged judged
    timestamp = None  # One object serves the records of a millisecond.
    for index in range(first, min(first + STRETCH_RECORDS, len(messages))):
        message = as_consumed(messages[index])
        if timestamp is None or message.millis != millis:
            timestamp = millis = message.millis
        key, value, headers = message.key_bytes, message.value_bytes, message.header_list
        try:
            judged = Judged(UNREADABLE) if headers is None else judge.judge(value, key, headers, timestamp, now, grace)
        except (SchemaPending, RegistryUnavailable) as cause:
            if stretch:
                break
            if not isinstance(cause, SchemaPending):
                raise
            received = existed_by(message.partition_number, message.position)
            judged = judge.judge(value, key, headers, timestamp, received, grace)
        stretch.append(judged)
        size += message.size
        if size >= STRETCH_BYTES or steady_clock() >= deadline:
            break
    return stretch
