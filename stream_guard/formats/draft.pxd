cimport cython


@cython.final
cdef class Repaired:
    cdef public object value


cdef class Draft:
    cdef public object record, event_type


cpdef put_repaired(holder, former_name, name, value)
