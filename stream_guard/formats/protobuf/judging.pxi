# What is done for each message, around the scan of its bytes.

_MERGED_TOO_DEEP = Fault(Reason.LIMIT_EXCEEDED, "$", "a message that repeats a single field is nested over 100 deep")


cpdef judge(Plan plan, writer, data, Py_ssize_t start):
    cdef Scan scan = plan.check(data, start)
    if scan.needs_merging and scan.complete:
        try:
            data, start = writer.python_class.FromString(data[start:]).SerializePartialToString(), 0
        except DecodeError:
            return _MERGED_TOO_DEEP
        scan = plan.check(data, start)
    return scan.fault or (scan, data, start)


cdef class MessagePair:
    cdef readonly object written, read, prefix, decoder
    cdef readonly Plan plan
    cdef object name

    def __init__(self, written, read, Plan plan not None, prefix, decoder):
        self.written, self.read, self.name = written, read, read.name
        self.plan, self.prefix, self.decoder = plan, prefix, decoder


@cython.final
cdef class Runner:
    cdef dict usual
    cdef Py_ssize_t usual_length
    cdef object find

    def __init__(self, dict usual not None, usual_length, find):
        self.usual, self.usual_length, self.find = usual, usual_length, find

    def run(self, data, Py_ssize_t start, /):
        cdef MessagePair event = None
        cdef Scan scan
        cdef bint is_sample = False
        cdef Py_ssize_t end = start + self.usual_length
        if type(data) is bytes:
            event = self.usual.get((<bytes>data)[start:end])
        if event is None:
            found = self.find(data, start)
            if type(found) is Fault:
                return found
            event, end = found
            is_sample = type(data) is Unframed
        judged = judge(event.plan, event.written, data, end)
        if type(judged) is not tuple:
            return judged
        scan, fields, end = <tuple>judged
        record = None if event.decoder is None else event.decoder.decode(fields, end)
        if event.prefix is not None:
            data = event.prefix + (event.plan.prune(fields, end) if scan.has_surplus else fields[end:])
            if is_sample:
                data = Unframed.of(event.read, data)
        return data, record, event.name, scan.warnings
