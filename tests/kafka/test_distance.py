import pytest

from stream_guard.kafka.distance import Distance


@pytest.mark.parametrize(
    ("transactional", "commits", "far"),
    [
        (True, [], False),
        (True, [0.04] * 8, True),
        (True, [0.01] * 50, False),
        (False, [0.01] * 8, True),
        (True, [5.0] * 7, False),
        (True, [0.04, 0.04, 0.04, 0.005] * 20, False),
        (True, [0.04] * 50 + [0.005], False),
    ],
)
def test_brokers_are_far_only_while_every_commit_is_slow(transactional, commits, far):
    distance = Distance(transactional)
    for seconds in commits:
        distance.note_commit(seconds)
    assert distance.far is far
