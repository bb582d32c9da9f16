"""The records that stand for one window."""

from collections.abc import Sequence
from random import Random
from time import time
from typing import Any

from stream_guard.guard import Guard, SchemaPending
from stream_guard.monitoring.drift.observation import Observation, Observer
from stream_guard.monitoring.drift.reservoir import Reservoir
from stream_guard.verdict import Verdict

_SMALL_MESSAGE = 4096


class Sample:
    """Most picks are displaced by later ones, so a small message is kept as it is until it is needed."""

    def __init__(self, guard: Guard, size: int) -> None:
        """Raises ContractError."""
        self._guard = guard
        self._size = size
        self._random = Random(0)
        self._observer = Observer(guard, self._random)
        self._reader = guard.with_fields(self._observer.selection)
        self.clear()

    @property
    def offered(self) -> int:
        return self._reservoir.offered

    def clear(self) -> None:
        self._reservoir = Reservoir(self._size, self._random)
        self._unread: dict[int, Any] = {}
        self._observed: dict[int, Observation | None] = {}

    def offer(self, messages: Sequence[Any], verdicts: Sequence[Verdict]) -> None:
        passed: Sequence[int] = range(len(verdicts))
        if any(verdict.fault for verdict in set(verdicts)):  # Records share a few verdicts.
            passed = [index for index, verdict in enumerate(verdicts) if verdict.fault is None]
        for index, slot in self._reservoir.picks(len(passed)):
            message = self._unread[slot] = messages[passed[index]]
            if _weight(message) > _SMALL_MESSAGE:
                self._read(slot)

    def observations(self) -> list[Observation]:
        for slot in list(self._unread):
            self._read(slot)
        return list(filter(None, self._observed.values()))

    def _read(self, slot: int) -> None:
        """The message is judged again, so that the others never pay for decoding these fields."""
        message = self._unread.pop(slot)
        key, timestamp = message.key(), message.timestamp()[1]
        try:
            judged = self._reader.judge.judge(message.value(), key, message.headers(), timestamp, time(), 0)
        except SchemaPending:
            # The loop's guard has learnt something since this copy was made.
            self._reader = self._guard.with_fields(self._observer.selection)
            self._observed[slot] = None
        else:
            self._observed[slot] = self._observer.observe(judged.record, key, message.partition(), timestamp)


def _weight(message: Any) -> int:
    weight = len(message) + len(message.key() or b"")
    for name, value in message.headers() or ():
        weight += len(name) + len(value or b"") + 100
    return weight
