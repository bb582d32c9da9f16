import json
import random
import threading
import time

import pytest

from stream_guard.deadletter import recovery
from stream_guard.kafka.headers import UNREADABLE_HEADERS
from stream_guard.routing.headers import Origin
from stream_guard.verdict import Fault, Reason
from tests.deadletter.incident import CAST, V1, V2, Incident, bad, copy_of, counts, good, header, paused
from tests.support.contracts import avro_message, avro_record, read_avro
from tests.support.dispatch import letter_block
from tests.support.sidecar import Sidecar


def mixed(count, partitions=1):
    """Two in five are bad."""
    return [(bad if n % 5 < 2 else good)(n, partition=n // 5 % partitions) for n in range(count)]


def test_repairs_and_restores_each_record_once(kafka, tmp_path):
    stamp = int(time.time() * 1000) - 3_600_000
    forged = [
        ("trace", b"a"),
        ("trace", None),
        ("stream-guard.version", b"1"),
        ("stream-guard.origin", b"x/0/0"),
    ]
    incident = Incident(kafka, tmp_path, partitions=2)
    incident.guard(
        [good(0), bad(800, key=b"k", headers=forged, timestamp=stamp, partition=1), bad(2, "8,00")]
    )
    assert incident.replay(status=1) == (0, 2, 0, 0)

    incident.fix()
    report = incident.json("dlq replay", status=1)
    assert counts(report) == (1, 1, 0, 0)
    assert [(each["reason"], each["path"]) for each in report["remaining"]] == [
        ("CONVERSION_FAILED", "$.amount")
    ]
    [replayed] = [message for message in incident.read() if header(message, "replayed")]
    assert read_avro(V1, replayed.value()) == {"id": "o800", "amount": 800}
    assert (replayed.key(), replayed.partition(), replayed.timestamp()[1]) == (b"k", 1, stamp)
    ours = [("stream-guard.origin", f"{incident.raw}/1/0".encode()), ("stream-guard.replayed", b"1")]
    assert replayed.headers() == forged + ours

    assert incident.replay(status=1) == (0, 1, 0, 1)
    assert (len(incident.read()), len(incident.read(incident.dlq))) == (2, 2)
    audit = incident.json("audit")
    assert (audit["clean"], audit["replayed"], audit["pending"]) == (1, 1, 1)


def test_filtered_first_and_unfiltered_long_after(kafka, tmp_path):
    incident = Incident(kafka, tmp_path, partitions=2).guard(mixed(100, 2))
    incident.fix()
    assert incident.replay("--dry-run") == (40, 0, 0, 0)
    assert incident.ledger not in kafka.admin.list_topics(timeout=30).topics
    assert incident.replay("--origin", f"{incident.raw}/1/10-19") == (4, 0, 0, 0)
    assert incident.replay("--limit", 7) == (7, 0, 0, 0)
    # Weeks later, no consumer group has offsets, and retention has taken what the clean topic knew.
    kafka.admin.delete_consumer_groups([incident.group])[incident.group].result()
    earlier = incident.read()
    incident.truncate(incident.clean, max(each.offset() for each in earlier if each.partition() == 0) + 1)
    assert incident.replay() == (29, 0, 0, 11)
    records = {
        (each.partition(), each.offset()): header(each, "origin") for each in earlier + incident.read()
    }
    assert len(records) == len(set(records.values())) == 100


def test_a_doubled_dead_letter_is_replayed_once_and_strangers_stop_nothing(kafka, tmp_path):
    incident = Incident(kafka, tmp_path).guard([bad(0), bad(1)])
    first = incident.read(incident.dlq)[0]

    def altered(name, value):
        headers = [(key, value if key == f"stream-guard.{name}" else old) for key, old in first.headers()]
        return copy_of(first, headers=headers)

    damaged = [altered("origin", b"no/where"), altered("timestamp", b"\xff"), altered("version", b"2")]
    kafka.produce(incident.dlq, [b"foreign", *damaged, altered("contract", b"other"), copy_of(first)])
    incident.fix()
    report = incident.json("dlq replay")
    assert counts(report) == (2, 0, 0, 1)
    assert (report["unreadable"], report["other_contracts"]) == (4, 1)
    assert "format 2" in report["unreadable_examples"][-1]
    kafka.produce(incident.dlq, [copy_of(first)])
    assert incident.replay()[0] == 0
    assert "damaged messages on the dead-letter topic, left alone: 4" in incident.run("dlq summary").out
    incident.assert_each_once(2)


def test_killed_half_way(kafka, tmp_path):
    incident = Incident(kafka, tmp_path, partitions=2).guard(mixed(5000, 2))
    incident.fix()
    with incident.spawn("dlq replay", "--rate", 100) as victim:
        incident.await_a_replay()
        victim.kill()
    replayed, _, _, done = incident.replay()
    assert replayed > 0 and done > 0 and replayed + done == 2000
    incident.assert_each_once(5000)


def test_two_at_once_both_finish(kafka, tmp_path):
    incident = Incident(kafka, tmp_path, partitions=2).guard(mixed(2500, 2))
    incident.fix()
    with incident.spawn("dlq replay", "--rate", 200) as first:
        incident.await_a_replay()
        # Stopped, it cannot finish early, and wakes up believing in a ledger that is out of date.
        with paused(first):
            second = incident.replay("--limit", 700)
        out, err = first.communicate()
    assert first.returncode == 0, err
    assert second[0] > 0
    assert counts(json.loads(out)) == (1000 - second[0], 0, 0, second[0])
    incident.assert_each_once(2500)


def test_three_started_together(kafka, tmp_path):
    incident = Incident(kafka, tmp_path).guard(mixed(1000))
    incident.fix()
    rivals = [incident.spawn("dlq replay", "--rate", 500) for _ in range(3)]
    outputs = [rival.communicate() for rival in rivals]
    assert [rival.returncode for rival in rivals] == [0, 0, 0], outputs
    incident.assert_each_once(1000)


def test_a_dry_run_fences_nobody_and_the_end_is_fixed_at_the_start(kafka, tmp_path):
    incident = Incident(kafka, tmp_path).guard(mixed(500))
    with Sidecar(incident.contract, kafka) as live:
        live.await_ready()
        incident.fix()
        with incident.spawn("dlq replay", "--rate", 50) as replay:
            incident.await_a_replay()
            kafka.produce(incident.raw, mixed(500))
            while replay.poll() is None:
                assert incident.json("audit")["ok"]
                incident.replay("--dry-run")
            out, err = replay.communicate()
        live.await_records(500)
    assert (counts(json.loads(out)), err) == ((200, 0, 0, 0), "")
    assert incident.replay() == (200, 0, 0, 200)
    incident.assert_each_once(1000)


def test_the_ledger_is_read_past_another_contracts_open_transaction(kafka, tmp_path):
    incident = Incident(kafka, tmp_path).guard([bad(0), bad(1)])
    incident.fix()
    assert incident.replay("--limit", 1)[0] == 1
    other = incident.open_transaction(incident.ledger, {"key": b'["other"]', "value": b"{}"})
    # The record that a replay of the second would have left, behind the open transaction.
    [*_, last] = kafka.read(incident.ledger)
    both = "AQAAAAAAAAAAAAAAOjAAAAEAAAAAAAEAEAAAAAAAAQA="
    kafka.produce(incident.ledger, [copy_of(last, value=json.dumps({"version": 1, "offsets": both}))])
    ending = threading.Timer(2, other.abort_transaction)
    ending.start()
    assert incident.replay() == (0, 0, 0, 2)
    ending.join()


@pytest.mark.parametrize("read_whole", [recovery.READ_WHOLE, 0])
def test_a_lost_ledger_is_rebuilt_from_the_clean_topic(kafka, tmp_path, monkeypatch, read_whole):
    monkeypatch.setattr(recovery, "READ_WHOLE", read_whole)
    incident = Incident(kafka, tmp_path).guard(mixed(25))
    incident.fix()
    incident.replay("--limit", 4)
    incident.delete(incident.ledger)
    assert incident.replay("--dry-run") == (6, 0, 0, 4)
    result = incident.run("dlq replay", "--json")
    assert counts(json.loads(result.out)) == (6, 0, 0, 4)
    assert "has lost 4 replays" in result.err
    incident.assert_each_once(25)


def test_a_ledger_that_could_expire_is_refused(kafka, tmp_path):
    incident = Incident(kafka, tmp_path)
    kafka.create(incident.ledger, config={"cleanup.policy": "compact,delete"})
    assert "set cleanup.policy=compact" in incident.run("dlq replay", status=2).err


@pytest.mark.parametrize("ledger_too", [False, True])
def test_a_new_raw_topic_reuses_origins_and_is_still_replayed(kafka, tmp_path, ledger_too):
    incident = Incident(kafka, tmp_path).guard([bad(10), bad(11), good(12, key=b"k"), good(13, key=b"k")])
    incident.fix()
    assert incident.replay("--limit", 1) == (1, 0, 0, 0)
    incident.recreate(incident.raw)
    if ledger_too:
        incident.delete(incident.ledger)
    incident.write()
    incident.guard([bad(20, key=b"k"), bad(21)])
    incident.fix()
    assert incident.replay("--skip-superseded") == (3, 0, 0, 1)
    amounts = [read_avro(V1, message.value())["amount"] for message in incident.read()]
    assert amounts == [12, 13, 10, 11, 20, 21]
    assert incident.json("audit")["replayed"] == 2


def test_a_new_dead_letter_topic_does_not_reopen_what_is_settled(kafka, tmp_path):
    incident = Incident(kafka, tmp_path).guard([bad(0), bad(1)])
    incident.fix()
    incident.replay("--limit", 1)
    incident.recreate(incident.dlq, [copy_of(each) for each in reversed(incident.read(incident.dlq))])
    assert incident.replay() == (1, 0, 0, 1)
    incident.assert_each_once(2)


def test_pointers_are_read_back_and_checked(kafka, tmp_path):
    def large(number):
        text = random.Random(number).randbytes(60_000).hex()
        return {"value": avro_message(2, V2, {"id": text, "amount": str(number)}), "key": b"k"}

    incident = Incident(kafka, tmp_path, dead_letter={"max.message.bytes": "50000"})
    incident.guard([large(0), large(1), large(2)])
    assert [bool(header(each, "pointer")) for each in incident.read(incident.dlq)] == [True] * 3
    incident.fix()
    incident.truncate(incident.raw, 1)
    exported = incident.run("dlq export")
    assert (exported.out.count("\n"), "cannot be read: 1" in exported.err) == (2, True)
    report = incident.json("dlq replay", "--limit", 2, status=1)
    assert counts(report) == (1, 1, 0, 0)
    assert "no longer holds" in report["remaining"][0]["detail"]
    assert read_avro(V1, incident.read()[0].value())["id"] == read_avro(V2, large(1)["value"])["id"]

    incident.recreate(incident.raw, [good(0), good(1), good(2)])
    report = incident.json("dlq replay", status=1)
    assert counts(report) == (0, 2, 0, 1)
    assert "another record" in report["remaining"][0]["detail"]


def test_a_refused_record_stays_pending_and_stops_nothing(kafka, tmp_path):
    large = avro_message(2, V2, {"id": random.Random(0).randbytes(30_000).hex(), "amount": "1"})
    incident = Incident(kafka, tmp_path, clean={"cleanup.policy": "compact", "max.message.bytes": "20000"})
    incident.guard([bad(0, key=b"a"), bad(1), {"key": b"a", "value": large}, bad(3, key=b"b")])
    incident.fix()
    report = incident.json("dlq replay", status=1)
    assert counts(report) == (2, 2, 0, 0)
    assert [each["reason"] for each in report["remaining"]] == ["UNDELIVERABLE"] * 2
    assert incident.offsets() == [0, 3]
    assert incident.json("audit")["pending"] == 2


def test_a_record_that_cannot_be_restored_to_its_place_stays_pending(kafka, tmp_path):
    incident = Incident(kafka, tmp_path)
    block = letter_block(Origin(incident.raw, 0, 0), 1, "orders", UNREADABLE_HEADERS)
    elsewhere = letter_block(Origin(incident.raw, 5, 0), 1, "orders", Fault(Reason.LATE_RECORD, None, "late"))
    kafka.produce(incident.dlq, [good(0, headers=block), good(1, headers=elsewhere)])
    report = incident.run("dlq replay", status=1).out
    assert "not UTF-8" in report and "has no partition 5" in report
    assert incident.read() == []


def test_views(kafka, tmp_path):
    incident = Incident(kafka, tmp_path)
    wide, narrow = (kafka.create(f"{kafka.prefix}.{name}") for name in ("wide", "narrow"))

    def write(narrow_reader, **keys):
        consumers = [
            {"name": "wide", "reader": "wide.avsc", "id": 7, "topic": wide},
            {"name": "narrow", "reader": "narrow.avsc", "id": 8, "topic": narrow},
        ]
        files = {"wide.avsc": avro_record(id="string"), "narrow.avsc": narrow_reader}
        incident.write(files, consumers=consumers, **keys)

    strict = avro_record(id="string", region="string")
    write(strict)
    incident.guard([good(0), bad(1)])
    write(strict, **CAST)
    report = incident.json("dlq replay", status=1)
    assert (counts(report), report["view_dead_letters"]) == ((1, 1, 0, 0), 1)
    assert [incident.offsets(topic) for topic in (incident.clean, wide, narrow)] == [[0, 1], [0, 1], []]
    assert incident.json("audit")["views"]["narrow"]["pending"] == 2

    incident.fix()
    assert "no longer has the view" in incident.run("dlq replay", status=1).out
    lenient = avro_record(amount="long", region={"type": "string", "default": "eu"})
    write(lenient, **CAST)
    assert incident.replay("--consumer", "narrow") == (2, 0, 0, 0)
    assert incident.replay() == (0, 0, 0, 3)
    assert [incident.offsets(topic) for topic in (incident.clean, wide, narrow)] == [[0, 1]] * 3
    assert read_avro(lenient, incident.read(narrow)[1].value()) == {"amount": 1, "region": "eu"}
    assert incident.json("audit")["views"]["narrow"]["replayed"] == 2

    incident.recreate(wide, [copy_of(incident.read(wide)[0])])
    assert incident.json("audit", status=1)["views"]["wide"]["missing"] == [f"{incident.raw}/0/1"]


def test_registry_trouble_loses_nothing(kafka, tmp_path, fake):
    incident = Incident(kafka, tmp_path)
    late = avro_record(id="string", amount="long", note="string")
    fake.add(f"{incident.raw}-value", V1)
    flags = ("--registry-url", fake.url)
    old = int(time.time() * 1000) - 60_000
    message = avro_message(2, late, {"id": "a", "amount": 1, "note": "secret"})
    incident.guard([{"value": message, "timestamp": old}], *flags)
    assert incident.json("dlq summary")["groups"][0]["reason"] == "UNKNOWN_SCHEMA"
    fake.add(f"{incident.raw}-value", late)
    assert incident.json("dlq summary", *flags)["groups"][0]["writer"] == f"{incident.raw}-value v2"
    assert incident.json("dlq show", *flags)["value"]["note"] == "<string>"

    fake.fault = "401"
    assert "run it again" in incident.run("dlq replay", *flags, status=3).err
    assert incident.json("dlq summary", *flags)["pending"] == 1
    assert incident.json("dlq show", *flags)["value"] == f"<{len(message)} bytes>"
    fake.fault = None
    assert incident.replay(*flags) == (1, 0, 0, 0)
    incident.assert_each_once(1)


def test_the_rate_is_a_ceiling(kafka, tmp_path):
    incident = Incident(kafka, tmp_path).guard(mixed(50))
    incident.fix()
    assert "records a second" in incident.run("dlq replay", "--rate", 0, status=2).err
    began = time.monotonic()
    assert incident.replay("--rate", 10)[0] == 20
    assert time.monotonic() - began >= 1.9
