"""Schema text and records from Java's libraries, through the sidecar on real Kafka, and back to Java."""

import base64
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.contracts import cli, confluent, write_contract
from tests.support.java import java_command
from tests.support.proto_text import as_descriptor
from tests.support.sidecar import Sidecar

PRODUCERS = """syntax = "proto3"; package depot; import "google/protobuf/timestamp.proto";
message Parcel {
  string id = 1;
  map<string, string> labels = 2;
  map<int32, Scanned> by_stop = 3;
  optional int32 grams = 4;
  string note = 5;
  message Scanned { string place = 1; google.protobuf.Timestamp at = 2; map<string, int64> counts = 3; }
}"""
READER = PRODUCERS.replace("string note = 5;", "").replace("int64", "int32")
VIEW = """syntax = "proto3"; package depot;
message Parcel { map<string, string> labels = 2; message Scanned { string place = 1; } }"""
SCAN = {"place": "Köln", "at": "2026-12-01T08:00:00Z", "counts": {"in": 3, "out": -1}}
PARCEL = {"id": "p-1", "labels": {"fragile": "yes", "": ""}, "by_stop": {"-7": SCAN}, "grams": 0}


@pytest.fixture
def java():
    command = java_command(Path(__file__).with_name("java_producers"), "Client")
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:

        def ask(**request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def test_maps_and_nested_messages_from_java_and_back(tmp_path, kafka, java, fake):
    compiled = as_descriptor(PRODUCERS, {})
    printed = java(descriptor=compiled)["text"]
    assert "option map_entry = true;" in printed
    topics, events = kafka.topics(), "Parcel, Parcel.Scanned"
    view = kafka.create(f"{kafka.prefix}.view")
    contract = write_contract(
        tmp_path,
        {"reader.proto": READER, "view.proto": VIEW},
        format="protobuf",
        topics=topics,
        reader={"file": "reader.proto", "message": events},
        output="reader",
        repairs=[{"field": "id", "when": "missing", "set": "'unknown'", "types": ["Parcel"]}],
        consumers=[{"name": "labels", "topic": view, "reader": {"file": "view.proto", "message": events}}],
    )
    records = [
        ("Parcel", PARCEL | {"note": "dropped"}),
        ("Parcel.Scanned", SCAN),
        ("Parcel", PARCEL | {"id": ""}),
        ("Parcel.Scanned", SCAN | {"counts": {"in": 2**40}}),
    ]
    assert cli("register", contract, "--registry-url", fake.url).returncode == 0
    # A serializer registers what it prints, and a build tool the file itself. Their indexes differ.
    for text in (printed, PRODUCERS):
        writer = fake.add(f"{topics['raw']}-value", text, "PROTOBUF")
        answers = [java(text=text, compiled=compiled, message=name, record=each) for name, each in records]
        kafka.produce(topics["raw"], [confluent(writer, base64.b64decode(each["body"])) for each in answers])
    with Sidecar(contract, kafka, "--registry-url", fake.url) as guard:
        guard.await_records(8)
    texts = {each.id: each.content["schema"] for each in fake.versions}

    def read_by_java(topic):
        values = [message.value() for message in kafka.read(topic)]
        bodies = [(texts[int.from_bytes(each[1:5])], base64.b64encode(each[5:]).decode()) for each in values]
        answers = [java(text=text, body=body) for text, body in bodies]
        assert not any(each["unknown_fields"] for each in answers)
        return [(each["message"].removeprefix("depot."), each["record"]) for each in answers]

    repaired = PARCEL | {"id": "unknown"}
    assert (
        read_by_java(topics["clean"])
        == [("Parcel", PARCEL), ("Parcel.Scanned", SCAN), ("Parcel", repaired)] * 2
    )
    labels = ("Parcel", {"labels": PARCEL["labels"]})
    assert read_by_java(view) == [labels, ("Parcel.Scanned", {"place": "Köln"}), labels] * 2
    letters = [dict(letter.headers()) for letter in kafka.read(topics["dead_letter"])]
    assert [(each["stream-guard.reason"], each["stream-guard.path"]) for each in letters] == [
        (b"TYPE_MISMATCH", b"$.counts[*]")
    ] * 2
