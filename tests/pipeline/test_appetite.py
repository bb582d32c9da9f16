from time import monotonic

import pytest
from confluent_kafka import Message

from stream_guard.kafka.settings import KafkaSettings
from stream_guard.pipeline import appetite as module
from stream_guard.pipeline.appetite import SMALLEST_FETCH, Appetite

BUDGET = 64 * 2**20
DEFAULTS = KafkaSettings({})


def records(count, size):
    return [Message(value=bytes(size))] * count


@pytest.mark.parametrize("contracts", [1, 20, 200])
@pytest.mark.parametrize("size", [10, 1000, 900_000])
def test_all_contracts_together_stay_within_the_budget(contracts, size):
    appetite = Appetite(BUDGET)
    queued = appetite.consumer_settings(DEFAULTS, contracts)["queued.max.messages.kbytes"] * 1024
    appetite.took(records(2, size), behind=10**6)
    assert appetite.records >= 1
    assert contracts * (queued + 2 * (appetite.records - 1) * size) <= BUDGET


def test_fetches_grow_only_for_a_lasting_backlog_and_shrink_for_large_records(monkeypatch):
    def fetch_after(messages, behind):
        appetite.took(messages, behind)
        return appetite.consumer_settings(DEFAULTS, 1)["fetch.max.bytes"]

    appetite = Appetite(BUDGET)
    assert fetch_after(records(2, 200), behind=10**6) == SMALLEST_FETCH
    monkeypatch.setattr(module, "_STARVED_SECONDS", -1)
    assert fetch_after(records(2, 200), behind=3) == SMALLEST_FETCH
    assert fetch_after(records(2, 200), behind=10**6) == 2**20
    assert fetch_after(records(1, 900_000), behind=10**6) == SMALLEST_FETCH


@pytest.mark.parametrize(("behind", "grows"), [(10**6, True), (0, False)])
def test_empty_polls_on_a_slow_link_do_not_hide_a_backlog(monkeypatch, behind, grows):
    appetite = Appetite(BUDGET)
    appetite.took(records(2, 200), behind=10**6)
    for second in range(1, 13):
        monkeypatch.setattr(module, "monotonic", lambda second=second: monotonic() + second)
        appetite.took([], behind=0)
        assert not appetite.outgrown
    appetite.took(records(2, 200), behind)
    assert appetite.outgrown is grows


def test_the_users_own_fetch_size_stands():
    chosen = Appetite(BUDGET).consumer_settings(KafkaSettings({"fetch.max.bytes": "5000000"}), 1)
    assert not chosen.keys() & {"fetch.max.bytes", "message.max.bytes"}
