cimport cython


@cython.final
cdef class Judged:
    cdef readonly object verdict, value, headers
    cdef readonly tuple views
    cdef object decoded, decode, data, start


cdef Judged judged(verdict, value, headers)


@cython.final
cdef class Route:
    cdef object wire, schema_id, target, view_targets, repair, resolver, run, check, screen, check_rest
    cdef object accepted, converted, finish, explain, hide, event, pick, redact
    cdef list view_runs, repaired_view_runs, view_finishes, view_redactors
    cdef dict verdicts
    cdef object last_key, last_verdict
    cdef bint re_encodes, has_writer

    cpdef Judged judge(self, message, data, start, headers, timestamp, key)
    cdef tuple judge_views(self, message, data, start, headers, repaired)
    cdef Judged re_encoded(self, message, value, headers, finish)
    cdef Judged reject(self, fault)
    cdef shared(self, outcome, fault, tuple warnings, tuple repaired, tuple views)
