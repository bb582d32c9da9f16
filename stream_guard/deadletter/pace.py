"""How much of the process's CPU the count of pending dead letters may take."""

from threading import Event
from time import monotonic, process_time, thread_time

_STINT_SECONDS = 0.005
"""Of CPU between two rests. Each costs a switch of threads, and leaves the processor's cache cold."""
_SHARE_IN_A_BACKLOG = 0.015
_NAP_SECONDS = 0.05
"""Between the looks at whether a backlog is over."""


class Pace:
    """Half a core; but during a `backlog` of raw records, nearly all the CPU is left to forwarding.

    The thread that counts calls `rest`, and another tells it of backlogs. No rest outlasts `closing`.
    """

    def __init__(self, closing: Event) -> None:
        self.backlog = False
        self._closing = closing
        self._expected_until = 0.0
        self._rested_at = 0.0

    def expect_backlog(self, seconds: float) -> None:
        self._expected_until = monotonic() + seconds

    def rest(self) -> None:
        """For as long as the stint took; in a backlog, until the process has done far more of other work."""
        if (spent := thread_time() - self._rested_at) < _STINT_SECONDS:
            return
        repaid, seconds = process_time() + spent * (1 / _SHARE_IN_A_BACKLOG - 1), spent
        while not self._closing.wait(seconds) and self._thrifty and process_time() < repaid:
            seconds = _NAP_SECONDS
        self.rested()

    def rested(self) -> None:
        """What the thread has done so far needs no rest."""
        self._rested_at = thread_time()

    @property
    def _thrifty(self) -> bool:
        return self.backlog or monotonic() < self._expected_until
