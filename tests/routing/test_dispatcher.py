"""What each verdict becomes on each topic."""

import json
import random
from collections import Counter
from unittest.mock import Mock

import pytest
from confluent_kafka import Message
from hypothesis import given
from hypothesis import strategies as st

from stream_guard import Guard, Outcome, Verdict
from stream_guard.errors import KafkaUnavailable
from stream_guard.guard.route import count_each
from stream_guard.kafka.messages import consume, in_turns, unseen
from stream_guard.kafka.refusals import NO_KEY, TOO_LARGE
from stream_guard.routing.headers import Origin, parse_letter
from tests.support.contracts import avro_message, avro_record, confluent, write_contract
from tests.support.dispatch import Written, forward, letter_block, message

SCHEMAS = {1: avro_record(n="long"), 2: avro_record(n="long", note="string"), 3: avro_record(n="string")}
POSITIVE = {"name": "positive", "expr": "record.n > 0"}
CONTRACTS = {
    "plain": {},
    "re-encoded": {"output": "reader"},
    "rule": {"rules": [POSITIVE]},
    "warnings": {"rules": [POSITIVE | {"on_fail": "warn"}], "unknown_fields": "warn"},
    "cast": {"output": "reader", "repairs": [{"field": "n", "cast": True}], "rules": [POSITIVE]},
    "set": {"output": "reader", "repairs": [{"field": "n", "set": "7"}]},
    "key required": {"key": {"required": True}, "tombstones": "reject"},
    "key schema": {"key": {"schemas": [{"id": 1, "file": "1.avsc"}]}},
    "late": {"event_time": {"field": "n", "max_lateness": "1s", "on_late": "reject"}},
}


def traffic(chance):
    for _ in range(300):
        version, number = chance.randint(1, 3), chance.randint(-2, 2)
        value = avro_message(
            version, SCHEMAS[version], {"n": str(number) if version == 3 else number, "note": "x"}
        )
        headers = chance.choice([[], [("trace", b"1")], [("__value_schema_id", None)]])
        if chance.random() < 0.2:
            headers, value = [("__value_schema_id", value[:5]), *headers[:1]], value[5:]
        value = chance.choice([value] * 6 + [None, b"", value[:-1], value + b"\0", confluent(9, b"")])
        partition, offset = chance.choice([0, 7, 2**31 - 1]), chance.choice([0, 10, 2**63 - 1])
        key = chance.choice([None, b"k", confluent(1, b"\2")])
        yield message(value, offset, key, headers, partition, chance.choice([0, 500, 5000]))


@pytest.mark.parametrize("name", CONTRACTS)
def test_a_record_is_written_as_if_it_were_the_first(tmp_path, name):
    """Routes and verdicts are remembered from one record to the next, which must never show."""
    files = {f"{number}.avsc": schema for number, schema in SCHEMAS.items()}
    schemas = [{"id": number, "file": f"{number}.avsc"} for number in SCHEMAS]
    guard = Guard.from_file(
        write_contract(tmp_path, files, schemas=schemas, reader="1.avsc", **CONTRACTS[name])
    )
    messages, written = list(traffic(random.Random(1))), Written()

    verdicts = forward(guard, messages, written, "id", letter_partitions=3)

    for raw, verdict, record in zip(messages, verdicts, written, strict=True):
        key, value, headers, timestamp = raw.key(), raw.value(), raw.headers() or [], raw.timestamp()[1]
        origin = Origin("orders.raw", raw.partition(), raw.offset())
        right = guard.with_fields({}).check(value, key, headers, timestamp)
        for member in ("outcome", "schema_id", "fault", "warnings", "repairs"):
            assert getattr(verdict, member) == getattr(right, member)
        if right.fault:
            block = letter_block(origin, timestamp, "orders", right.fault, right.schema_id, None, "id")
            assert record == ("orders.dlq", origin.partition % 3, key, value, [*headers, *block], 0)
            continue
        kept = [each for each in headers if right.value == value or each[0] != "__value_schema_id"]
        kept.append(("stream-guard.origin", str(origin).encode()))
        assert record == ("orders.clean", origin.partition, key, right.value, kept, timestamp or 1)


@pytest.fixture
def viewed(tmp_path):
    """The clean topic takes any amount, and the view one under 100."""

    def build(**keys):
        files = {
            name: {"type": "object", "properties": {"amount": {"type": "integer", **limit}}}
            for name, limit in (("r.json", {}), ("v.json", {"maximum": 99}))
        }
        view = {"name": "small", "topic": "orders.small", "reader": "v.json"}
        contract = write_contract(tmp_path, files, format="json", reader="r.json", consumers=[view], **keys)
        return Guard.from_file(contract)

    return build


def places(written):
    return [(record.topic, record.value and json.loads(record.value)) for record in written]


def test_observing_forwards_everything_and_a_view_gets_its_shape_where_it_can(viewed):
    values = [{"amount": 1, "more": 2}, {"amount": 100, "more": 2}, {"amount": "x"}]
    messages, written = [message(json.dumps(each).encode()) for each in values], Written()
    verdicts = forward(viewed(mode="observe"), [*messages, message(None)], written)
    assert [each.outcome for each in verdicts] == ["accepted", "accepted", "rejected", "accepted"]
    assert [each.value for each in written.on("orders.clean")] == [*(m.value() for m in messages), None]
    assert [value for _, value in places(written.on("orders.small"))] == [{"amount": 1}, *values[1:], None]
    assert written.on("orders.dlq") == []


def test_what_a_view_rejects_or_refuses_is_the_views_own_dead_letter(viewed):
    written = Written(lambda record: NO_KEY if record.topic == "orders.small" else None)
    verdicts = forward(viewed(), [message(b'{"amount":1}'), message(b'{"amount":100}')], written)
    assert [(each.outcome, each.views[0].reason) for each in verdicts] == [
        ("accepted", "UNDELIVERABLE"),
        ("accepted", "INVALID_VALUE"),
    ]
    assert [each.topic for each in written] == ["orders.clean", "orders.dlq"] * 2
    assert {parse_letter(each.headers).consumer for each in written.on("orders.dlq")} == {"small"}


def test_what_the_clean_topic_refuses_reaches_no_view(viewed):
    written = Written(lambda record: TOO_LARGE if record.topic == "orders.clean" else None)
    (verdict,) = forward(viewed(), [message(b'{"amount":1}')], written)
    assert (verdict.reason, places(written)) == ("UNDELIVERABLE", [("orders.dlq", {"amount": 1})])


def test_a_dead_letter_that_is_refused_in_every_form_stops_the_guard(viewed):
    with pytest.raises(KafkaUnavailable, match=r"orders\.dlq refuses the dead letter of orders\.raw/0/5"):
        forward(viewed(), [message(b"junk", 5)], Written(lambda _: TOO_LARGE))


def test_a_batch_that_is_fetched_again_is_passed_over():
    places, read = [(0, 4), (0, 5), (1, 0), (0, 5), (0, 6), (0, 8), (0, 7), (0, 8), (0, 9)], {0: 5, 1: 0}
    client = Mock(consume=lambda *_: [Message(partition=partition, offset=at) for partition, at in places])
    fresh = unseen(consume(client, len(places), 0), read, print)
    assert [(each.partition(), each.offset()) for each in fresh] == [(0, 5), (1, 0), (0, 6), (0, 8), (0, 9)]
    assert read == {0: 10, 1: 1}


@given(st.lists(st.integers(0, 3)), st.integers(1, 5))
def test_partitions_take_turns_in_the_order_in_which_they_came(partitions, size):
    sent = [Message(partition=partition, offset=at) for at, partition in enumerate(partitions)]
    dealt = in_turns(consume(Mock(consume=lambda *_: sent), len(sent), 0), size)

    def turn(at):
        return partitions[:at].count(partitions[at]) // size, partitions.index(partitions[at]), at

    assert [each.offset() for each in dealt] == sorted(range(len(sent)), key=turn)


@given(st.lists(st.sampled_from([Verdict(Outcome.ACCEPTED, None) for _ in range(4)])))
def test_verdicts_are_counted_whatever_their_order(verdicts):
    assert count_each(verdicts) == Counter(verdicts)
