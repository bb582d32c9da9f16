"""Records are judged a stretch at a time, which must not show in what is written or raised."""

import time

import pytest

from stream_guard import Guard
from stream_guard.errors import RegistryUnavailable
from stream_guard.guard.router import Routed, Router, SchemaPending
from tests.support.contracts import avro_message, avro_record, confluent, write_contract
from tests.support.dispatch import Written, dispatcher_for, message

SCHEMA = avro_record(n="long")


@pytest.fixture
def guarded(tmp_path, fake):
    """A guard, and 200 good messages whose schema it has fetched."""
    known = fake.add("orders.raw-value", SCHEMA)
    contract = write_contract(tmp_path, {"r.avsc": SCHEMA}, reader="r.avsc")
    guard = Guard.from_file(contract, registry_url=fake.url)
    messages = [message(avro_message(known, SCHEMA, {"n": offset}), offset) for offset in range(200)]
    guard.check(messages[0].value())
    return guard, messages


@pytest.mark.parametrize("place", [0, 1, 63, 64, 65, 199])
@pytest.mark.parametrize("fetched", [False, True])
def test_all_before_a_record_that_cannot_be_judged_is_written(guarded, fake, place, fetched):
    guard, messages = guarded
    unreadable = fake.add("orders.raw-value", {"type": "record", "name": "E", "fields": [{"name": "n"}]})
    messages[place] = message(confluent(unreadable, b"\2"), place)
    if fetched:
        with pytest.raises(RegistryUnavailable):
            guard.check(messages[place].value())
    written, verdicts = Written(), []

    with pytest.raises(RegistryUnavailable if fetched else SchemaPending):
        dispatcher_for(guard.contract, written).forward(messages, verdicts, guard.judge, None, lambda *_: 0)

    assert len(verdicts) == place
    assert [record.value for record in written] == [each.value() for each in messages[:place]]


def test_slow_judging_ends_the_turn_and_is_not_thrown_away(guarded, monkeypatch):
    guard, messages = guarded
    judged, judge = [], Router.judge

    def slowly(router, value, *rest):
        judged.append(value)
        time.sleep(0.1)
        return Routed(judge(router, value, *rest).judged)

    monkeypatch.setattr(Router, "judge", slowly)
    monkeypatch.setattr(guard, "judge", guard.with_fields({}).judge)  # It remembers no route yet.
    verdicts, written = [], Written()
    dispatcher_for(guard.contract, written).forward(messages, verdicts, guard.judge, None, None, 1)
    assert len(judged) <= 12
    assert [record.value for record in written] == judged
