"""The command, as a process."""

import json
import shutil
import time

import pytest

from stream_guard.cli.moments import parse_moment
from stream_guard.kafka.cluster import Cluster
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.samples.export import ExportedMessage, export_line
from tests.samples.orders import POSITIVE, V1, container, contract
from tests.support.contracts import EXAMPLES, avro_message, avro_record, cli, write_contract

GOOD = {"order_id": "a", "amount_cents": 800}


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def documents(result, *keys):
    return [tuple(json.loads(line)[key] for key in keys) for line in result.stdout.splitlines()]


def order(amount):
    return avro_message(1, V1, GOOD | {"amount_cents": amount})


def test_the_report_groups_by_reason_and_field(tmp_path):
    contract(
        tmp_path,
        "json",
        {"a.jsonl": lines(GOOD, *[{"order_id": "a"}] * 4, *(GOOD | {"amount_cents": n} for n in ("9", 0)))},
        output="reader",
        repairs=[{"field": "amount_cents", "cast": True}],
        rules=[POSITIVE, {"name": "large", "expr": "record.amount_cents > 100", "on_fail": "warn"}],
    )
    result = cli("validate", ".", "a.jsonl", cwd=tmp_path)
    shown = [" ".join(line.split()) for line in result.stdout.splitlines() if line]
    del shown[3]
    assert result.returncode == 1
    assert shown == [
        "orders: 7 records, 1 accepted, 1 converted, 5 rejected",
        "Rejected",
        "4 MISSING_FIELD at $.amount_cents",
        "a.jsonl:2, a.jsonl:3, a.jsonl:4, ...",
        "1 RULE_FAILED at $.amount_cents",
        "the rule positive is false",
        "a.jsonl:7",
        "Warnings",
        "1 RULE_FAILED at $.amount_cents",
        "the rule large is false",
        "a.jsonl:6",
        "Repaired Repair",
        "1 cast:amount_cents",
    ]


def test_json_is_one_verdict_a_line_from_files_and_a_pipe(tmp_path):
    contract(tmp_path)
    (tmp_path / "a.avro").write_bytes(container([GOOD]))
    result = cli("validate", ".", "a.avro", "-", "--json", cwd=tmp_path, input=lines(GOOD, {"order_id": "a"}))
    assert (result.returncode, result.stderr) == (1, "")
    assert documents(result, "outcome", "reason", "path", "source", "line", "record") == [
        ("accepted", None, None, "a.avro", None, 1),
        ("accepted", None, None, "stdin", 1, 1),
        ("rejected", "MISSING_FIELD", "$.amount_cents", "stdin", 2, 2),
    ]


def test_an_unreadable_file_fails_the_run_but_hides_no_verdict(tmp_path):
    contract(tmp_path, files={"empty.jsonl": "", "a.jsonl": lines(GOOD)})
    result = cli("validate", ".", "empty.jsonl", "missing.csv", "a.jsonl", cwd=tmp_path)
    assert result.returncode == 2
    assert result.stdout == "orders: 1 record (incomplete), 1 accepted, 0 converted, 0 rejected\n"
    assert "empty.jsonl holds no records" in result.stderr
    assert "cannot read missing.csv: No such file" in result.stderr


def test_a_view_that_cannot_read_a_record_is_reported(tmp_path):
    view = {"name": "legacy", "reader": "old.avsc", "id": 9, "topic": "orders.old"}
    file = contract(tmp_path, files={"old.avsc": avro_record(store="string")}, consumers=[view])
    result = cli("validate", file, "-", input=lines(GOOD))
    assert result.returncode == 1
    assert "1 accepted" in result.stdout
    assert "Rejected for the view legacy alone\n  1  MISSING_FIELD at $.store" in result.stdout


def test_a_writer_can_be_tried_before_it_is_listed(tmp_path):
    file = contract(tmp_path, files={"v3.avsc": avro_record(order_id="string", amount_cents="double")})
    result = cli("validate", file, "-", "--writer", tmp_path / "v3.avsc", "--json", input=lines(GOOD))
    assert documents(result, "reason", "path") == [("TYPE_MISMATCH", "$.amount_cents")]


def test_a_name_from_a_payload_cannot_drive_the_terminal(tmp_path):
    file = contract(tmp_path, "json", unknown_fields="reject")
    result = cli("validate", file, "-", input=lines(GOOD | {"\x1b[2J\n[red]": 1}))
    assert "($.\\x1b[2J\\n[red])" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the files to judge"),
        (["--topic", "orders.raw"], "give it no name"),
        (["a.jsonl", "--limit", "5"], "go with --topic"),
        (["--topic", "--since", "yesterday"], "--since yesterday is not a time"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    result = cli("validate", contract(tmp_path), *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    "text", ["2023-11-14T22:13:20", "2023-11-14 23:13:20+01:00", "1700000000", "1700000000000"]
)
def test_a_time_may_be_spelt_in_several_ways(text):
    assert parse_moment(text, "--since") == 1_700_000_000_000


def test_files_need_one_contract(tmp_path):
    for name in ("a", "b"):
        contract(tmp_path / name, name=name)
    assert cli("validate", tmp_path, "-", input=lines(GOOD)).returncode == 2
    shutil.rmtree(tmp_path / "b")
    assert cli("validate", tmp_path, "-", input=lines(GOOD)).returncode == 0


def test_an_export_is_judged_with_its_framing_and_keys(tmp_path):
    file = contract(tmp_path, key={"required": True})
    values = [order(1), order(0), b"junk", b"\x00\x00\x00\x00\x09", None]
    messages = [*(ExportedMessage(value, b"k") for value in values), ExportedMessage(order(1))]
    export = "\n".join(map(export_line, messages))
    result = cli("validate", file, "--messages", "-", "--json", input=export)
    reasons = [None, "RULE_FAILED", "BAD_FRAMING", "UNKNOWN_SCHEMA", None, "MISSING_FIELD"]
    assert documents(result, "line", "reason") == list(enumerate(reasons, 1))
    assert "pass --messages" in cli("validate", file, "-", input=export).stderr


def test_a_registry_that_is_down_rejects_nothing(tmp_path, fake):
    export = export_line(ExportedMessage(order(1)))
    fake.add("orders.raw-value", V1)
    arguments = ["validate", contract(tmp_path), "--messages", "-", "--registry-url", fake.url]
    assert cli(*arguments, input=export).returncode == 0
    fake.fault = "401"
    result = cli(*arguments, input=export)
    assert (result.returncode, result.stdout) == (3, "")


def test_a_new_reader_can_be_tried_before_it_is_registered(tmp_path, fake):
    fake.add("orders.raw-value", V1)
    arguments = [contract(tmp_path, output="reader"), "--messages", "-", "--registry-url", fake.url]
    result = cli("validate", *arguments, "--json", input=export_line(ExportedMessage(order(1))))
    assert documents(result, "outcome") == [("converted",)]


def test_live_traffic_is_judged_and_nothing_is_written(tmp_path, kafka):
    topics = kafka.topics(partitions=2)
    arguments = [
        "validate",
        contract(tmp_path, topics=topics),
        "--topic",
        "--bootstrap-servers",
        kafka.address,
    ]
    empty = cli(*arguments)
    assert (empty.returncode, "holds no records" in empty.stderr) == (3, True)

    now = int(time.time() * 1000)
    ages = {0: 7200, 1: 3000, 2: 20, 3: 10}
    kafka.produce(
        topics["raw"],
        [{"value": order(n), "partition": n % 2, "timestamp": now - age * 1000} for n, age in ages.items()],
    )
    everything = cli(*arguments)
    assert everything.returncode == 1
    assert "4 records, 3 accepted, 0 converted, 1 rejected" in everything.stdout
    assert f"{topics['raw']}/0/0" in everything.stdout
    assert "3 records, 3 accepted" in cli(*arguments, "--since", "1h").stdout
    newest = documents(cli(*arguments, "--limit", 2, "--json"), "source")
    assert sorted(newest) == [(f"{topics['raw']}/0/1",), (f"{topics['raw']}/1/1",)]

    assert kafka.read(topics["clean"]) == kafka.read(topics["dead_letter"]) == []
    cluster = Cluster(KafkaSettings.load(kafka.address))
    for group in ("stream-guard.reader", "stream-guard.orders"):
        assert cluster.committed(group, topics["raw"]) == {}


def test_the_examples_pass():
    result = cli("validate", EXAMPLES / "orders", *sorted((EXAMPLES / "orders" / "samples").iterdir()))
    assert (result.returncode, "0 rejected" in result.stdout) == (0, True)


def test_real_astronomy_alerts(tmp_path, outside):
    ztf = outside / "ztf"
    reader = {"file": str(ztf / "alert.avsc"), "references": [str(ztf / "*.avsc")]}
    alerts = [ztf / "472263571115115000.avro", ztf / "2019_01_10_739260766315010006.avro"]
    result = cli("validate", write_contract(tmp_path, reader=reader), *alerts, "--json")
    assert result.returncode == 1
    assert documents(result, "outcome", "reason", "path") == [
        ("accepted", None, None),
        ("rejected", "MISSING_FIELD", "$.candidate.drbversion"),
    ]
