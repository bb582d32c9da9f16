"""Threads for calls that may never return."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread, current_thread
from typing import TypeAlias, TypeVar

T = TypeVar("T")

_Inbox: TypeAlias = SimpleQueue[Callable[[], None] | None]


class Threads:
    """Each call gets a thread at once. One that is free is used again, as every commit and flush needs one.

    Unlike an executor's, they are never too few, and do not keep the process alive.
    """

    def __init__(self, idle_seconds: float = 2.0) -> None:
        self._idle_seconds = idle_seconds
        self._idle: dict[Thread, _Inbox] = {}
        """Whoever takes a thread out of here owes it a call or None, unless that is the thread itself."""

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def work() -> None:
            try:
                future.set_result(call())
            except Exception as error:  # noqa: BLE001 (raised again for whoever asks for the result)
                future.set_exception(error)

        try:
            _, inbox = self._idle.popitem()
        except KeyError:
            Thread(target=self._serve, args=(inbox := SimpleQueue(),), daemon=True).start()
        inbox.put(work)
        return future

    def dismiss(self) -> None:
        """End those that are free."""
        with suppress(KeyError):
            while True:
                thread, inbox = self._idle.popitem()
                inbox.put(None)
                thread.join()

    def _serve(self, inbox: _Inbox) -> None:
        thread, call = current_thread(), inbox.get()
        while call:
            call()
            del call  # It may hold a Kafka client, which must not outlive its use.
            self._idle[thread] = inbox
            try:
                call = inbox.get(timeout=self._idle_seconds)
            except Empty:
                call = None if self._idle.pop(thread, None) else inbox.get()
