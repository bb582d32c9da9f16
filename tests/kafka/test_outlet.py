"""Writing straight to librdkafka must differ from `Producer.produce` in nothing but its cost."""

import pytest
from confluent_kafka import KafkaException, Producer
from hypothesis import given
from hypothesis import strategies as st

from stream_guard.kafka.internals import SWITCH
from stream_guard.kafka.messages import read_headers
from stream_guard.kafka.outlet import OutgoingHeaders, Outlet
from stream_guard.kafka.refusals import TOO_LARGE, Refusals
from stream_guard.routing.dispatcher import letter_block

RECORDS = [
    (None, None, [], 1),
    (b"", b"", [("", b"")], 2),
    (b"\0k", b"\0v\0", [("twice", b"1"), ("null", None), ("twice", b"\0")], 1_798_000_000_000),
    (b"k", bytes(range(256)) * 1000, [("größe", b"\xff")] * 300, 1_798_000_000_001),
]


@pytest.fixture
def producer(kafka):
    producer = Producer(kafka.settings | {"transactional.id": kafka.prefix})
    producer.init_transactions()
    producer.begin_transaction()
    return producer


def outlet_of(producer):
    outlet = Outlet(Refusals())
    outlet.connect(producer, transactional=True)
    return outlet


@pytest.mark.parametrize("direct", [True, False])
def test_every_part_of_a_record_arrives(kafka, producer, monkeypatch, direct):
    monkeypatch.setenv(SWITCH, str(not direct))
    topic = kafka.create(kafka.prefix, partitions=2)
    outlet = outlet_of(producer)
    assert outlet.direct is direct
    for record in RECORDS:
        outlet.send(topic, 1, *record, None)
    producer.commit_transaction()

    messages = kafka.read(topic)
    assert {each.partition() for each in messages} == {1}
    assert [
        (each.key(), each.value(), list(read_headers(each)), each.timestamp()[1]) for each in messages
    ] == RECORDS


def test_a_refusal_is_the_clients_own_error_and_writes_nothing(kafka, producer):
    topic = kafka.create(kafka.prefix)
    outlet = outlet_of(producer)
    assert outlet.send(topic, 0, None, bytes(2_000_000), [("name", b"value")], 0, None) is TOO_LARGE
    outlet.send(topic, 0, None, b"small", [], 0, None)
    producer.commit_transaction()
    assert [each.value() for each in kafka.read(topic)] == [b"small"]


def test_a_record_that_the_broker_refuses_fails_the_commit(kafka, producer):
    topic = kafka.create(kafka.prefix, config={"max.message.bytes": "1024"})
    outlet_of(producer).send(topic, 0, None, bytes(5000), [], 0, None)
    with pytest.raises(KafkaException) as failure:
        producer.commit_transaction()
    assert failure.value.args[0].txn_requires_abort()


def test_a_subclass_is_not_bypassed():
    calls = []

    class Recording(Producer):
        def produce(self, *call):
            calls.append(call)

    outlet_of(Recording({"log_level": 0})).send("topic", 3, b"key", b"value", [], 5, None)
    assert calls == [("topic", b"value", b"key", 3, None, None, 5, [])]


def test_each_producer_gets_handles_of_its_own_for_each_topic(kafka):
    topics, outlet = [kafka.create(f"{kafka.prefix}.{name}") for name in "ab"], Outlet(Refusals())
    for value in (b"first", b"second"):
        producer = Producer(kafka.settings | {"transactional.id": kafka.prefix})
        producer.init_transactions()
        producer.begin_transaction()
        outlet.connect(producer, transactional=True)
        for topic in (topics[1], topics[0], topics[1]):
            outlet.send(topic, 0, None, value + topic[-1].encode(), [], 0, None)
        producer.commit_transaction()
        del producer
    assert [each.value() for each in kafka.read(topics[0])] == [b"firsta", b"seconda"]
    assert [each.value() for each in kafka.read(topics[1])] == [b"firstb"] * 2 + [b"secondb"] * 2


@given(st.lists(st.tuples(st.text(), st.none() | st.binary(max_size=3000))))
def test_outgoing_headers_come_back_as_they_went_in(headers):
    assert list(OutgoingHeaders(headers)) == list(OutgoingHeaders(OutgoingHeaders(headers))) == headers


@pytest.mark.parametrize("number", [0, 9, 10, -1, 2**63 - 1, -(2**63)])
def test_a_number_in_a_header_is_spelt_as_python_would(number):
    _, origin, timestamp = letter_block(b"raw/0/", number, (), number)
    assert (origin[1], timestamp[1]) == (b"raw/0/%d" % number, b"%d" % number)
