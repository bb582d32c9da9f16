"""The benchmark must not call a target met on the strength of noise."""

import random

import pytest

from scripts.src.benchmark.estimate import Estimate
from scripts.src.benchmark.report import verdict


def heats(chance, ratio, between=0.03, within=0.14):
    """As noisy as a shared machine makes them."""
    processes = [ratio * chance.lognormvariate(0, between) for _ in range(4)]
    return [[each * chance.lognormvariate(0, within) for _ in range(12)] for each in processes]


def test_the_interval_mostly_holds_the_true_ratio_and_tells_a_tenth_apart():
    chance = random.Random(1)
    estimates = [Estimate.of(heats(chance, 1.3)) for _ in range(20)]
    assert sum(each.low <= 1.3 <= each.high for each in estimates) >= 18
    assert sum(each.high < 1.3 * 1.1 for each in estimates) >= 14


def test_processes_that_differ_widen_it_however_steady_their_rounds_are():
    assert Estimate.of([[ratio] * 12 for ratio in (1.0, 1.2, 1.4, 1.6)]) == (1.0, 1.3, 1.6)


@pytest.mark.parametrize(
    ("figure", "sense", "said"),
    [
        (Estimate(1.3, 1.4, 1.5), "at least", "met"),
        (Estimate(1.25, 1.4, 1.5), "at least", "**too close to call**"),
        (Estimate(1.1, 1.2, 1.29), "at least", "**missed**"),
        (Estimate(0.8, 0.9, 1.0).inverse, "at most", "met"),
        (Estimate(0.7, 0.9, 1.0).inverse, "at most", "**too close to call**"),
        (1.31, "at most", "**missed**"),
    ],
)
def test_a_target_is_met_only_if_the_whole_interval_meets_it(figure, sense, said):
    assert verdict(figure, sense, 1.3) == said
