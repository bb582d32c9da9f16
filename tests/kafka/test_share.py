"""The size of transactions, where each takes a fixed part of the time-out and a part for its records."""

import pytest

from stream_guard.kafka.share import next_share


def run(share, fixed, when_full, transactions=100):
    """The share and the time used of each; one that outlasts the time-out fails."""
    history = []
    for _ in range(transactions):
        used = fixed + when_full * share
        history.append((share, used))
        share = next_share(share, used, committed=used <= 1)
    return history


@pytest.mark.parametrize("fixed", [0.3, 0.6, 0.9])
def test_slow_brokers_do_not_shrink_transactions_that_commit(fixed):
    assert {share for share, _ in run(1.0, fixed, when_full=0.01)} == {1.0}


@pytest.mark.parametrize("fixed", [0, 0.3, 0.6])
def test_the_size_recovers_from_an_outage_while_the_brokers_are_still_slow(fixed):
    share = 1.0
    for _ in range(20):
        share = next_share(share, used=5, committed=False)
    assert run(share, fixed, when_full=0.01)[-1][0] == 1.0


@pytest.mark.parametrize("fixed", [0, 0.3, 0.6])
@pytest.mark.parametrize("when_full", [1.5, 20, 500])
def test_over_a_narrow_link_the_size_settles_where_it_fits(fixed, when_full):
    history = run(1.0, fixed, when_full)
    assert all(used <= 1 for _, used in history[6:])
    assert history[-1][1] > 0.7


def test_a_quick_failure_says_nothing_of_the_size():
    assert next_share(0.5, used=0.1, committed=False) == 0.5
