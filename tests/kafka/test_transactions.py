import json
from contextlib import closing
from threading import Event
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from confluent_kafka import Producer, TopicPartition

from stream_guard.kafka import settings as settings_module
from stream_guard.kafka.cluster import Cluster
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.kafka.transactions import ProducerLost, Transactions
from tests.support.kafka import eventually


def writer(kafka, topic, *properties):
    return Transactions(KafkaSettings.load(kafka.address, None, properties), kafka.prefix, [topic], None)


def write(transactions, topic, value):
    transactions.start()
    transactions.begin()
    transactions.outlet.send(topic, 0, None, value, [], 0, value)


def test_a_second_holder_of_the_id_fences_the_first(kafka):
    topic = kafka.create(kafka.prefix)
    first, second = (writer(kafka, topic, "transaction.timeout.ms=120000") for _ in range(2))
    write(first, topic, b"first")
    write(second, topic, b"second")
    with pytest.raises(ProducerLost) as lost:
        first.commit()
    assert lost.value.replaced
    assert second.commit() is None
    assert [message.value() for message in kafka.read(topic)] == [b"second"]


@pytest.mark.parametrize("waits", ["for room", "beside the offsets"])
def test_a_fence_that_is_met_while_waiting_for_the_brokers_is_told_as_one(kafka, waits):
    topic = kafka.create(kafka.prefix, 4)
    first, second = (writer(kafka, topic, "transaction.timeout.ms=120000") for _ in range(2))
    write(first, topic, b"first")
    for partition in range(4):
        first.outlet.send(topic, partition, None, b"first", [], 0, partition)
    assert first.make_room()
    second.start()
    for number in range(400):
        first.outlet.send(topic, number % 4, None, b"late", [], 0, number)
    if waits == "for room":
        assert not first.make_room()
    with closing(KafkaSettings.load(kafka.address, None, ()).consumer(kafka.prefix, {})) as consumer:
        source = SimpleNamespace(consumer=consumer, offsets=[TopicPartition(topic, 0, 1)], rewind=Mock())
        with pytest.raises(ProducerLost) as lost:
            first.commit(source)
    assert lost.value.replaced
    assert kafka.read(topic) == []


def test_the_last_records_travel_beside_the_offsets(kafka, monkeypatch):
    class Waiting(Producer):
        def send_offsets_to_transaction(self, *_):
            eventually(lambda: not len(self))

    monkeypatch.setattr(settings_module, "Producer", Waiting)
    topic = kafka.create(kafka.prefix)
    source = SimpleNamespace(consumer=Mock(), offsets=[TopicPartition(topic, 0, 1)], rewind=Mock())
    write(transactions := writer(kafka, topic, "linger.ms=9900"), topic, b"last")
    assert transactions.commit(source) is None
    assert [message.value() for message in kafka.read(topic)] == [b"last"]


def test_offsets_that_never_come_back_abort_and_rewind(kafka, monkeypatch):
    released = Event()

    class Hanging(Producer):
        def send_offsets_to_transaction(self, *_):
            released.wait()

    topic = kafka.create(kafka.prefix)
    source = SimpleNamespace(consumer=Mock(), offsets=[TopicPartition(topic, 0, 1)], rewind=Mock())
    with monkeypatch.context() as patch:
        patch.setattr(settings_module, "Producer", Hanging)
        write(stuck := writer(kafka, topic, "transaction.timeout.ms=2000"), topic, b"stuck")
    assert "coordinator does not answer" in stuck.commit(source).cause
    released.set()
    source.rewind.assert_called_once()

    write(again := writer(kafka, topic), topic, b"again")
    assert again.commit() is None
    assert [message.value() for message in kafka.read(topic)] == [b"again"]


@pytest.mark.parametrize("distant", [False, True])
@pytest.mark.parametrize(("size", "headers"), [(10, 0), (240, 1), (240, 12), (50_000, 1)])
def test_a_full_outlet_holds_one_batch_of_bounded_memory(kafka, monkeypatch, size, headers, distant):
    monkeypatch.setattr(Transactions, "distant", distant)
    reports, limit = [], 300_000
    watching = {"statistics.interval.ms": 50, "stats_cb": lambda text: reports.append(json.loads(text))}
    monkeypatch.setattr(settings_module, "PRODUCER_DEFAULTS", settings_module.PRODUCER_DEFAULTS | watching)
    topic = kafka.create(kafka.prefix, config={"max.message.bytes": str(limit * 8 // 5)})
    settings = KafkaSettings.load(kafka.address, None, ["linger.ms=5000", "transaction.timeout.ms=60000"])
    transactions, sent = Transactions(settings, kafka.prefix, [topic], Cluster(settings)), 0
    transactions.start()
    transactions.begin()
    for _ in range(3):
        while not transactions.full:
            transactions.outlet.send(topic, 0, b"key", bytes(size), [("name", b"value")] * headers, 0, None)
            sent += 1
        eventually(lambda: transactions.make_room() or not len(transactions._live))
    assert transactions.commit() is None

    def total(figure, of):
        transactions._live.poll(0.05)
        return sum(each["topics"][topic][of][figure] for each in reports if topic in each["topics"])

    eventually(lambda: total("sum", "batchcnt") == sent)
    assert total("cnt", "batchcnt") == 3
    weight = size + (24 + 15 * headers if distant else 250 + 79 * headers)
    assert limit * 3 / 4 < sent / 3 * weight <= limit
    assert len(kafka.read(topic)) == sent


def test_a_wait_that_is_cut_short_can_be_taken_up_again(kafka):
    topic = kafka.create(kafka.prefix)
    transactions = writer(kafka, topic)
    write(transactions, topic, b"first")
    assert not transactions.make_room(0)
    eventually(transactions.make_room)
    transactions.outlet.send(topic, 0, None, b"second", [], 0, None)
    assert transactions.commit() is None
    assert [message.value() for message in kafka.read(topic)] == [b"first", b"second"]


def test_a_refusal_while_making_room_aborts_what_follows_too(kafka):
    topic = kafka.create(kafka.prefix, config={"max.message.bytes": "1024"})
    transactions = writer(kafka, topic, "compression.type=none")
    write(transactions, topic, bytes(5000))
    transactions.make_room()
    transactions.outlet.send(topic, 0, None, b"later", [], 0, None)
    assert not transactions.make_room()
    assert transactions.commit().refused
    assert kafka.read(topic) == []
