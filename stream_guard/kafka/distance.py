"""Whether the brokers answer so late that fewer round trips are worth more memory and CPU."""

_SLOW_ROUND_TRIP = 0.004
"""Seconds. From about here on, waiting for a small batch takes longer than judging its records."""
_SLOW_COMMITS = 8
"""In a row, as one pause of a broker says nothing of the way to it."""
_ROUND_TRIPS_OF_A_TRANSACTION = 3
"""At its commit: two for the offsets, beside which the last records travel, and one to end it."""


class Distance:
    """It goes by commits, whose time depends little on how much was written before them."""

    def __init__(self, transactional: bool) -> None:
        self._slow_seconds = _SLOW_ROUND_TRIP * (_ROUND_TRIPS_OF_A_TRANSACTION if transactional else 1)
        self._slow_in_a_row = 0

    @property
    def far(self) -> bool:
        return self._slow_in_a_row >= _SLOW_COMMITS

    def note_commit(self, seconds: float) -> None:
        self._slow_in_a_row = self._slow_in_a_row + 1 if seconds > self._slow_seconds else 0
