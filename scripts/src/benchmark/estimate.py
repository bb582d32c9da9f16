"""What many noisy rounds say of a ratio, and how surely."""

import random
import statistics
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A median within its 95% confidence interval."""

    low: float
    middle: float
    high: float

    @classmethod
    def of(cls, heats: Sequence[Sequence[float]]) -> Self:
        """By the bootstrap. Rounds of one heat share a process, so heats are drawn first, and then rounds."""
        draw = random.Random(0).choices
        medians = [
            statistics.median(chain(*(draw(heat, k=len(heat)) for heat in draw(heats, k=len(heats)))))
            for _ in range(_RESAMPLES)
        ]
        low, *_, high = statistics.quantiles(medians, n=40)
        return cls(*(round(each, 3) for each in (low, statistics.median(chain(*heats)), high)))

    @property
    def inverse(self) -> "Estimate":
        return Estimate(1 / self.high, 1 / self.middle, 1 / self.low)

    def __str__(self) -> str:
        return f"{self.middle:.2f} ({self.low:.2f} to {self.high:.2f})"
