"""Outages that outlast a time-out, the raw topic's retention, or the raw topic."""

import signal
import time

from confluent_kafka import TopicPartition

from tests.pipeline.orders import V1, V2, await_caught_up, committed, contract, good, origins
from tests.support.contracts import avro_message
from tests.support.sidecar import Sidecar

IMPATIENT = ("-Xsession.timeout.ms=2000", "-Xheartbeat.interval.ms=200", "-Xmax.poll.interval.ms=3000")


def expire(kafka, topic, before):
    """What retention does: it moves the start of the log."""
    for deletion in kafka.admin.delete_records([TopicPartition(topic, 0, before)]).values():
        deletion.result()


def test_a_cold_start_waits_for_the_registry_past_the_poll_interval(kafka, tmp_path, fake):
    topics = kafka.topics()
    kafka.produce(topics["raw"], [good(schema_id=fake.add(f"{topics['raw']}-value", V1))] * 100)
    fake.fault = "down"
    file = contract(tmp_path, topics)
    with Sidecar(file, kafka, "--registry-url", fake.url, *IMPATIENT) as guard:
        guard.until(lambda: guard.events("paused"))
        time.sleep(4)
        assert guard.get("/healthz")[0] == 200
        assert (committed(kafka), guard.metric("records_total")) == ({}, 0)
        fake.fault = None
        await_caught_up(guard, kafka, topics["raw"])
    assert origins(kafka, topics["clean"]) == [(0, offset) for offset in range(100)]
    assert kafka.read(topics["dead_letter"]) == []


def test_records_that_expire_while_their_partition_is_paused_are_not_skipped(kafka, tmp_path, fake):
    topics = kafka.topics()
    old, new = (fake.add(f"{topics['raw']}-value", schema) for schema in (V1, V2))
    known, unseen = good(schema_id=old), avro_message(new, V2, {"number": 1, "blob": b"", "note": ""})
    with Sidecar(contract(tmp_path, topics), kafka, "--registry-url", fake.url) as guard:
        kafka.produce(topics["raw"], [known] * 2)
        guard.await_records(2)
        fake.fault = "500"
        kafka.produce(topics["raw"], [unseen])
        guard.until(lambda: guard.events("paused"))
        kafka.produce(topics["raw"], [known] * 10)
        expire(kafka, topics["raw"], before=8)
        fake.fault = None
        assert guard.wait() == 3
        assert "retention has deleted records" in guard.output
    arrived = origins(kafka, topics["clean"])
    assert arrived == [(0, offset) for offset in range(len(arrived))]
    assert committed(kafka).get(0, 0) == len(arrived) <= 3


def test_records_that_expire_while_the_guard_is_frozen_are_not_skipped(kafka, tmp_path):
    topics = kafka.topics()
    kafka.produce(topics["raw"], [good()] * 2)
    with Sidecar(contract(tmp_path, topics), kafka, *IMPATIENT) as guard:
        guard.await_records(2)
        guard.process.send_signal(signal.SIGSTOP)
        group = f"{kafka.prefix}.orders"
        guard.until(lambda: not kafka.admin.describe_consumer_groups([group])[group].result().members)
        kafka.produce(topics["raw"], [good()] * 10)
        expire(kafka, topics["raw"], before=8)
        guard.process.send_signal(signal.SIGCONT)
        assert guard.wait() == 3
        assert "retention has deleted records" in guard.output
    assert (committed(kafka), origins(kafka, topics["clean"])) == ({0: 2}, [(0, 0), (0, 1)])


def test_a_raw_topic_that_is_created_again_stops_the_guard(kafka, tmp_path):
    topics = kafka.topics()
    kafka.produce(topics["raw"], [good()] * 2)
    with Sidecar(contract(tmp_path, topics), kafka) as guard:
        guard.await_records(2)
        guard.process.send_signal(signal.SIGSTOP)
        kafka.admin.delete_topics([topics["raw"]])[topics["raw"]].result()
        guard.until(lambda: topics["raw"] not in kafka.admin.list_topics(timeout=30).topics)
        kafka.produce(kafka.create(topics["raw"]), [good()] * 5)
        guard.process.send_signal(signal.SIGCONT)
        assert guard.wait() == 3
        assert "was deleted and created again" in guard.output
