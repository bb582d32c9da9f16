"""How long the count of pending dead letters rests, by clocks that only the test moves."""

import pytest

from stream_guard.deadletter import pace
from stream_guard.deadletter.pace import Pace


class Process:
    """Its other threads keep one core busy. `wait` is that of the event which tells of its closing."""

    def __init__(self, monkeypatch):
        self.now = self.counted = 0.0
        self.rests, self.closing = 0, False
        self.on_rest = lambda: None
        monkeypatch.setattr(pace, "monotonic", lambda: self.now)
        monkeypatch.setattr(pace, "thread_time", lambda: self.counted)
        monkeypatch.setattr(pace, "process_time", lambda: self.now)
        self.pace = Pace(self)

    def wait(self, seconds):
        self.now, self.rests = self.now + seconds, self.rests + 1
        self.on_rest()
        return self.closing

    def count(self, batches, each=0.0004):
        """Returns the part of the time that it took."""
        began = self.now
        for _ in range(batches):
            self.now, self.counted = self.now + each, self.counted + each
            self.pace.rest()
        return batches * each / (self.now - began)


@pytest.fixture
def process(monkeypatch):
    return Process(monkeypatch)


def test_it_takes_half_a_core_and_does_not_rest_after_every_batch(process):
    assert process.count(1000) == pytest.approx(0.5, abs=0.01)
    assert process.rests < 100


@pytest.mark.parametrize("batch_seconds", [0.00001, 0.0004, 0.02])
def test_in_a_backlog_its_share_does_not_depend_on_the_size_of_batches(process, batch_seconds):
    process.pace.backlog = True
    assert 0.012 < process.count(round(0.4 / batch_seconds), batch_seconds) < 0.02


def test_it_goes_on_as_soon_as_a_backlog_is_over(process):
    process.pace.backlog = True
    process.on_rest = lambda: setattr(process.pace, "backlog", process.now < 0.2)
    process.count(1, 0.1)
    assert process.now < 0.3


def test_an_expected_backlog_holds_it_back_only_for_that_long(process):
    process.pace.expect_backlog(2)
    process.count(1, 0.1)
    assert 2 <= process.now < 2.1


def test_closing_ends_a_rest(process):
    process.pace.backlog = process.closing = True
    process.count(1, 0.1)
    assert process.rests == 1
