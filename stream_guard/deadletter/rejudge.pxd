cimport cython

from stream_guard.deadletter.letters cimport DeadLetter
from stream_guard.guard.route cimport Judged


@cython.final
@cython.no_gc
cdef class Passing:
    cdef readonly DeadLetter dead
    cdef readonly Judged judged
    cdef readonly Py_ssize_t weight
