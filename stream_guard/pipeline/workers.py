"""Keeps blocking calls off the loop, so that one contract's wait never holds up another."""

from collections.abc import Callable, Generator
from concurrent.futures import Future
from threading import Event
from time import monotonic
from typing import Any, TypeAlias, TypeVar

from stream_guard.threads import Threads

T = TypeVar("T")

Steps: TypeAlias = Generator[float | Future[Any], None, T]
"""Work that takes turns on the loop. It yields the seconds that it can wait, or the job that it waits for."""


class Stopped(Exception):
    """Ends work that was only waiting when it was told to stop."""


class Workers:
    """Its threads do not keep the process alive past the shutdown deadline."""

    def __init__(self) -> None:
        self.threads = Threads()
        self._finished = Event()

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future = self.threads.submit(call)
        future.add_done_callback(lambda _: self._finished.set())
        return future

    def rest(self, seconds: float) -> None:
        """Sleep, but only until a call finishes."""
        self._finished.wait(seconds)
        self._finished.clear()


class Turns:
    """The ways in which one lane waits while the others go on."""

    def __init__(self, workers: Workers) -> None:
        self.stopping = False
        self._workers = workers

    def result_of(self, job: Future[T]) -> Steps[T]:
        """A stop leaves the job behind."""
        while not job.done():
            if self.stopping:
                raise Stopped
            yield job
        return job.result()

    def attempt(self, call: Callable[[], T]) -> Steps[T]:
        return self.result_of(self._workers.submit(call))

    def finish(self, call: Callable[[], T]) -> Steps[T]:
        """Wait for a call to its end, even on a stop."""
        job = self._workers.submit(call)
        while not job.done():
            yield job
        return job.result()

    def sleep(self, seconds: float) -> Steps[None]:
        """Always lets the others have a turn."""
        until = monotonic() + seconds
        while True:
            if self.stopping:
                raise Stopped
            yield max(until - monotonic(), 0)
            if monotonic() >= until:
                return


class Backoff:
    """Seconds to wait before each further attempt."""

    def __init__(self, first: float = 0.1, longest: float = 5.0) -> None:
        self.failures = 0
        self._first, self._longest = first, longest

    def next(self) -> float:
        self.failures += 1
        return min(self._first * 2.0 ** min(self.failures - 1, 10), self._longest)

    def reset(self) -> None:
        self.failures = 0
