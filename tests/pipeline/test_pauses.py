"""When the guard waits instead of judging."""

import signal
import time

import pytest
from confluent_kafka.admin import NewPartitions

from stream_guard.contract import PauseWhen
from stream_guard.pipeline.breaker import Breaker
from stream_guard.pipeline.watermarks import Watermarks
from tests.pipeline.orders import V1, V2, await_caught_up, bad, committed, contract, good, origins, ours
from tests.support.contracts import avro_message, cli
from tests.support.sidecar import Sidecar


def await_paused(guard, cause, partitions):
    guard.until(lambda: guard.metric("paused_partitions", cause=cause) == partitions)


def test_a_registry_outage_holds_only_the_partition_that_needs_it(kafka, tmp_path, fake):
    topics = kafka.topics(2)
    old, new = (fake.add(f"{topics['raw']}-value", schema) for schema in (V1, V2))
    known, unseen = good(schema_id=old), avro_message(new, V2, {"number": 1, "blob": b"", "note": ""})
    impatient = (
        "-X",
        "session.timeout.ms=2000",
        "-X",
        "heartbeat.interval.ms=200",
        "-X",
        "max.poll.interval.ms=3000",
    )
    with Sidecar(contract(tmp_path, topics), kafka, "--registry-url", fake.url, *impatient) as guard:
        kafka.produce(topics["raw"], [{"value": known, "partition": 0}])
        guard.await_records(1)
        fake.fault = "down"
        kafka.produce(topics["raw"], [{"value": value, "partition": 0} for value in (known, unseen, known)])
        await_paused(guard, "registry_unavailable", 1)
        kafka.produce(topics["raw"], [{"value": known, "partition": number % 2} for number in range(200)])
        guard.await_records(102)
        time.sleep(4)  # Longer than it may go without polling.
        guard.until(lambda: guard.metric("lag_records") == 102)
        assert committed(kafka) == {0: 2, 1: 100}
        assert guard.get("/healthz")[0] == 200

        fake.fault = None
        await_caught_up(guard, kafka, topics["raw"])
        await_paused(guard, "registry_unavailable", 0)
    assert sorted(origins(kafka, topics["clean"]), key=lambda origin: origin[0]) == [
        *((0, offset) for offset in range(104)),
        *((1, offset) for offset in range(100)),
    ]
    assert kafka.read(topics["dead_letter"]) == []


def test_a_registry_that_is_down_at_the_start_holds_up_only_its_contract(kafka, tmp_path, fake):
    topics = kafka.topics()
    plain = {role: kafka.create(f"{topic}.json") for role, topic in topics.items()}
    contract(tmp_path / "orders", topics, output="reader")
    contract(
        tmp_path / "plain",
        plain,
        {"any.json": {}},
        name="plain",
        format="json",
        schemas=[],
        reader="any.json",
    )
    fake.add(f"{topics['clean']}-value", V2)
    kafka.produce(topics["raw"], [good(schema_id=fake.add(f"{topics['raw']}-value", V1))])
    kafka.produce(plain["raw"], [b"{}"])
    fake.fault = "down"
    with Sidecar(tmp_path, kafka, "--registry-url", fake.url) as guard:
        guard.await_records(1, contract="plain")
        assert guard.get("/readyz")[0] == 503
        fake.fault = None
        guard.await_records(1, contract="orders", outcome="converted")
        guard.await_ready()


def test_a_flood_of_unknown_ids_waits_once_and_a_late_schema_is_not_blamed(kafka, tmp_path, fake):
    topics, body = kafka.topics(2), good()[5:]
    flood = (b"\x00" + (1000 + number).to_bytes(4) + body for number in range(60_000))
    soon = int(time.time() * 1000) + 600_000  # So that only the wait can end the grace, and not their age.
    kafka.produce(topics["raw"], ({"value": value, "partition": 0, "timestamp": soon} for value in flood))
    with Sidecar(contract(tmp_path, topics), kafka, "--registry-url", fake.url) as guard:
        await_paused(guard, "schema_lookup", 1)
        kafka.produce(topics["raw"], [{"value": good(schema_id=7), "partition": 1}])
        guard.until(lambda: any("/ids/7" in request for request in fake.requests))
        fake.add(f"{topics['raw']}-value", V1, schema_id=7)
        guard.await_records(60_001)
        assert guard.metric("rejections_total", reason="UNKNOWN_SCHEMA") == 60_000
        assert len(fake.requests) < 200
        assert len(guard.output.splitlines()) < 50
    assert origins(kafka, topics["clean"]) == [(1, 0)]


def test_pause_when_holds_the_rest_until_told_to_resume(kafka, tmp_path):
    topics = kafka.topics()
    kafka.produce(topics["raw"], [bad()] * 2000 + [good()])
    with Sidecar(
        contract(tmp_path, topics, pause_when={"reject_ratio": 0.5, "min_records": 100}), kafka
    ) as guard:
        await_paused(guard, "reject_ratio", 1)
        judged = guard.metric("records_total")
        assert 100 <= judged < 1000
        guard.until(lambda: guard.metric("lag_records") == 2001 - judged)
        assert "SIGUSR1" in guard.until(lambda: guard.events("paused"))[0]["detail"]

        guard.process.send_signal(signal.SIGUSR1)
        guard.await_records(2001)
        kafka.produce(topics["raw"], [bad()] * 2000)
        await_paused(guard, "reject_ratio", 1)
        assert guard.stop() == 0
    letters = kafka.read(topics["dead_letter"])
    assert len({ours(letter)["origin"] for letter in letters}) == len(letters) == committed(kafka)[0] - 1


def test_a_new_raw_partition_waits_for_the_clean_topic(kafka, tmp_path):
    topics = kafka.topics()

    def widen(topic):
        kafka.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()

    with Sidecar(contract(tmp_path, topics), kafka, "-X", "topic.metadata.refresh.interval.ms=500") as guard:
        guard.await_ready()
        widen(topics["raw"])
        await_paused(guard, "missing_partition", 1)
        assert topics["clean"] in guard.until(lambda: guard.events("paused"))[0]["detail"]
        kafka.produce(topics["raw"], [{"value": v, "partition": p} for p in (1, 0) for v in (good(), bad())])
        guard.await_records(2)
        widen(topics["clean"])
        guard.await_records(4)
    assert sorted(origins(kafka, topics["clean"])) == [(0, 0), (1, 0)]
    assert origins(kafka, topics["dead_letter"]) == [(0, 1), (1, 1)]


@pytest.mark.parametrize(
    ("batches", "trips"),
    [
        ([(0, 99, 99)], False),
        ([(0, 100, 49)], False),
        ([(0, 100, 50)], True),
        ([(0, 60, 60), (59, 60, 0)], True),
        ([(0, 60, 60), (61, 60, 60)], False),
        ([(0, 1000, 0), (30, 100, 100)], False),
        ([(0, 1000, 0), (30, 100, 100), (61, 1, 1)], True),
    ],
)
def test_the_reject_ratio_is_taken_over_the_window(batches, trips):
    breaker = Breaker(PauseWhen(reject_ratio=0.5, window="60s", min_records=100))
    for now, records, rejected in batches:
        breaker.count(records, rejected, now)
    assert bool(breaker.tripped) is trips


def test_a_record_existed_when_a_watermark_above_it_was_first_seen():
    marks = Watermarks()
    for high, now in ((-1001, 0), (10, 1), (10, 2), (20, 3)):
        marks.observe(high, now)
    assert [marks.existed_by(offset, now=9) for offset in (0, 9, 10, 19, 20)] == [1, 1, 3, 3, 9]


def test_an_unreadable_schema_waits_or_is_set_aside_and_replayed(kafka, tmp_path, fake):
    topics = kafka.topics()
    subject, flags = f"{topics['raw']}-value", ("--registry-url", fake.url)
    sealed = {"domainRules": [{"name": "seal", "type": "ENCRYPT"}]}
    plain, odd = fake.add(subject, V1), fake.add(subject, V1, ruleSet=sealed)
    kafka.produce(topics["raw"], [good(schema_id=odd), good(schema_id=plain)])
    rules = [{"name": "short", "expr": "size(record.blob) < 100"}]
    with Sidecar(contract(tmp_path, topics, rules=rules), kafka, *flags) as guard:
        await_paused(guard, "unreadable_schema", 1)
        assert "on_unreadable_schema: reject" in guard.until(lambda: guard.events("paused"))[-1]["detail"]
        assert guard.stop() == 0
    assert kafka.read(topics["clean"]) == kafka.read(topics["dead_letter"]) == []

    file = contract(tmp_path, topics, rules=rules, on_unreadable_schema="reject")
    with Sidecar(file, kafka, *flags) as guard:
        guard.await_records(2)
    assert [ours(letter)["reason"] for letter in kafka.read(topics["dead_letter"])] == ["UNSUPPORTED_SCHEMA"]
    cli("dlq", "replay", contract(tmp_path, topics), "--bootstrap-servers", kafka.address, *flags)
    assert origins(kafka, topics["clean"]) == [(0, 1), (0, 0)]
