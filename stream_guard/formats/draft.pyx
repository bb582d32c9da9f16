# cython: auto_pickle=False
"""A record under repair. As Python classes, these would cost more than most repairs do."""

cimport cython


@cython.final
cdef class Repaired:
    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        return type(other) is Repaired and self.value == (<Repaired>other).value


cdef class Draft:
    def __init__(self, record, event_type):
        self.record, self.event_type = record, event_type


cpdef put_repaired(holder, former_name, name, value):
    cdef Repaired repaired = Repaired.__new__(Repaired)
    repaired.value = value
    if former_name is not None and former_name != name:
        holder.pop(former_name, None)
    holder[name] = repaired
