"""Fits the process's memory to its work: batches of thousands of short-lived objects, without cycles."""

import ctypes
import gc
import sys
from importlib import import_module
from types import ModuleType

_M_MXFAST, _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = 1, -1, -3, -8
MALLOC_OPTIONS = {
    # glibc's fast bins only put off merging a batch's freed headers until they have left the cache.
    _M_MXFAST: 0,
    # Each arena keeps its own peak, and the default is eight for each core. But with too few, a thread
    # that fetches often gets the loop's arena, and waiting for its lock adds a fifth to the CPU.
    _M_ARENA_MAX: 8,
    # The next batch needs the same pages again, and the kernel would have to clear them anew.
    _M_TRIM_THRESHOLD: 16 * 2**20,
    _M_MMAP_THRESHOLD: 4 * 2**20,
}


def tune_for_batches() -> None:
    gc.set_threshold(50_000)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, value in MALLOC_OPTIONS.items():
            mallopt(option, value)


def collect_garbage_rarely() -> None:
    """For dead letters, whose many headers would make the search for cycles double the cost."""
    gc.set_threshold(1_000_000)


def load_libraries_bare() -> None:
    """They would import rich, pygments, greenlet and asyncio, 7 MB, for features that `run` never uses."""
    stand_ins = {"rich": None, "greenlet": None, "asyncio": _Deferred("asyncio")}
    for name, stand_in in stand_ins.items():
        sys.modules.setdefault(name, stand_in)  # type: ignore[arg-type]
    import_module("structlog")
    import_module("confluent_kafka")
    for name, stand_in in stand_ins.items():
        if sys.modules[name] is stand_in:
            del sys.modules[name]


class _Deferred(ModuleType):
    """Imports the module of its name when it is first used. `LazyLoader` would at any `import` of it."""

    def __getattr__(self, name: str) -> object:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)
