"""The keys whose records this process must keep back, for `order: per_key`."""

from collections import Counter
from collections.abc import Collection
from typing import TypeAlias

from stream_guard.deadletter.keeper import Standing
from stream_guard.routing.dispatcher import Original
from stream_guard.routing.headers import Mark
from stream_guard.routing.order import (
    Order,
    QueueName,
    Truncate,
    TruncateAhead,
    Truncates,
    is_queued,
    queue_of,
)

MAX_KEYS = 200_000
MAX_LETTERS = 5_000_000
"""For one contract in one process. They bound its memory."""

Place: TypeAlias = tuple[int, str | None]
"""A raw partition, and a view or None."""


class Holds(Order):
    """The front of each queue. It grows with our own dead letters, and shrinks only by `adopt`.

    A key that is held for too long costs nothing but time: its records join the queue, and are released.
    """

    def __init__(self, truncates: Truncates) -> None:
        super().__init__(truncates)
        self.cleared: dict[int, Truncate] = {}
        """By partition, the truncate that may pass."""
        self.stale: Counter[int] = Counter()
        self._fronts: dict[Place, dict[QueueName, int]] = {}
        self._letters: Counter[int] = Counter()
        self._uncommitted: list[tuple[Place, QueueName, int, bool]] = []
        self._uncommitted_stale: list[int] = []
        self._meanwhile: dict[tuple[Place, QueueName], tuple[int, bool]] | None = None
        """While a standing is being made: each queue's first new letter, and whether it follows another."""

    @property
    def keys(self) -> int:
        """A key counts once for each topic that it is held from."""
        return sum(map(len, self._fronts.values()))

    @property
    def empty(self) -> bool:
        return not self._fronts

    def full(self, partitions: int) -> set[int]:
        """Once a limit is reached, the partitions that have more than their share of it."""
        full: set[int] = set()
        keys = Counter[int]()
        for (partition, _), fronts in self._fronts.items():
            keys[partition] += len(fronts)
        for counts, limit in ((keys, MAX_KEYS), (self._letters, MAX_LETTERS)):
            if counts.total() >= limit:
                full.update(partition for partition, count in counts.items() if count * partitions >= limit)
        return full

    def awaited(self, consumer: str | None, original: Original) -> int | None:
        if original.key is None and consumer is None and self._is_truncate(original):
            truncate = Truncate(original.partition, original.offset, original.timestamp)
            if truncate != self.cleared.get(truncate.partition):
                raise TruncateAhead(truncate)
        return super().awaited(consumer, original) if not self.empty else None

    def committed(self) -> int:
        """Returns how many truncates the transaction could not deliver."""
        for place, name, offset, follows in self._uncommitted:
            self._letters[place[0]] += 1
            if self._meanwhile is not None:
                self._meanwhile.setdefault((place, name), (offset, follows))
        self.stale.update(undelivered := self._uncommitted_stale)
        self._uncommitted, self._uncommitted_stale = [], []
        return len(undelivered)

    def rewind(self) -> None:
        for place, name, offset, _ in self._uncommitted:
            if self._fronts[place].get(name) == offset:
                del self._fronts[place][name]
        self._uncommitted, self._uncommitted_stale = [], []

    def expect(self) -> None:
        """A standing is asked for now. Like `adopt` and `keep_only`, only between transactions."""
        self._meanwhile = {}

    def adopt(self, standing: Standing, partitions: Collection[int]) -> set[int]:
        """Returns the partitions in which new letters follow others that have gone meanwhile."""
        assert self._meanwhile is not None
        self._fronts, self._letters, self.stale = dict(standing.fronts), standing.letters, standing.stale
        unfinished = set()
        for (place, name), (offset, follows) in self._meanwhile.items():
            fronts = self._fronts.setdefault(place, {})
            if name not in fronts:
                fronts[name] = offset
                if follows:
                    unfinished.add(place[0])
        self._meanwhile = None
        self.keep_only(partitions)
        return unfinished.intersection(partitions)

    def keep_only(self, partitions: Collection[int]) -> None:
        self._fronts = {place: each for place, each in self._fronts.items() if place[0] in partitions}
        for counts in (self._letters, self.stale):
            for partition in counts.keys() - set(partitions):
                del counts[partition]

    def _first(self, consumer: str | None, original: Original, name: QueueName) -> int | None:
        fronts = self._fronts.get((original.partition, consumer))
        return fronts.get(name) if fronts else None

    def _join(self, consumer: str | None, original: Original, mark: Mark, follows: bool) -> None:
        if mark is Mark.STALE:
            self._uncommitted_stale.append(original.partition)
        if is_queued(original.key, mark, follows):
            place, name = (original.partition, consumer), queue_of(original.key)
            self._fronts.setdefault(place, {}).setdefault(name, original.offset)
            self._uncommitted.append((place, name, original.offset, follows))
