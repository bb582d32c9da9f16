"""What arrives on the topics."""

import io
import json
import time

import fastavro
import pytest
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.pipeline.orders import V1, V2, await_caught_up, bad, contract, good, origin, origins, ours
from tests.pipeline.wire import produce_verbatim
from tests.support.contracts import avro_message, avro_record, confluent, read_avro, write_contract
from tests.support.sidecar import Sidecar

FORGED = [
    ("trace", b"a"),
    ("trace", None),
    ("stream-guard.version", b"1"),
    ("stream-guard.origin", b"elsewhere/9/9"),
    ("stream-guard.replayed", b"1"),
    ("stream-guard.pointer", b"\xff"),
]


def test_records_keep_all_that_they_came_with(kafka, tmp_path):
    topics = kafka.topics(2) | {"dead_letter": kafka.create(f"{kafka.prefix}.narrow")}
    then = int(time.time() * 1000) - 3_600_000
    common = {"key": b"MARKER", "partition": 1, "timestamp": then, "headers": FORGED}
    values = [good(), bad(), None, b"", b"MARKER"]
    kafka.produce(topics["raw"], [{"value": value, **common} for value in values])
    with Sidecar(contract(tmp_path, topics), kafka) as guard:
        guard.await_records(5)
        assert guard.metric("records_total", contract="orders", outcome="accepted") == 2
        assert guard.metric("rejections_total", reason="BAD_FRAMING") == 2
        assert "MARKER" not in guard.output + guard.get("/metrics")[1] + guard.get("/")[1]

    assert [
        (m.key(), m.value(), m.partition(), m.timestamp()[1], m.headers())
        for m in kafka.read(topics["clean"])
    ] == [
        (
            b"MARKER",
            values[at],
            1,
            then,
            [*FORGED, ("stream-guard.origin", f"{topics['raw']}/1/{at}".encode())],
        )
        for at in (0, 2)
    ]
    letters = kafka.read(topics["dead_letter"])
    assert [(m.key(), m.value(), m.partition()) for m in letters] == [
        (b"MARKER", values[at], 0) for at in (1, 3, 4)
    ]
    first = letters[0]
    assert first.timestamp()[1] > then + 3_000_000
    assert first.headers()[: len(FORGED) + 1] == [*FORGED, ("stream-guard.version", b"1")]
    block = {
        name.removeprefix("stream-guard."): value.decode() for name, value in first.headers()[len(FORGED) :]
    }
    assert block.pop("detail") and block.pop("topic-id")
    assert block == {
        "version": "1",
        "origin": f"{topics['raw']}/1/1",
        "contract": "orders",
        "reason": "TYPE_MISMATCH",
        "part": "value",
        "path": "$.number",
        "schema-id": "3",
        "timestamp": str(then),
    }


@pytest.mark.parametrize("public_api", ["0", "1"])
def test_what_only_other_clients_can_write(kafka, tmp_path, monkeypatch, public_api):
    monkeypatch.setenv("STREAM_GUARD_PUBLIC_CLIENT_API", public_api)
    topics = kafka.topics()
    # Enough records first for Python to specialise the loop's calls.
    kafka.produce(topics["raw"], [{"value": good(), "headers": [("a", b"b")]}] * 3000)
    produce_verbatim(kafka, topics["raw"], good(), [(b"fine", b"1"), (b"\xff\xfe", b"2"), (b"also", b"3")], 5)
    produce_verbatim(kafka, topics["raw"], good(), timestamp=0)
    produce_verbatim(kafka, topics["raw"], good(), timestamp=-1)
    produce_verbatim(kafka, topics["raw"], bad(), timestamp=0)
    with Sidecar(contract(tmp_path, topics), kafka) as guard:
        guard.await_records(3004)

    assert [(origin(m)[1], m.timestamp()[1]) for m in kafka.read(topics["clean"])[3000:]] == [
        (3001, 1),
        (3002, -1),
    ]
    assert [
        (m.value(), ours(m)["reason"], ours(m)["timestamp"]) for m in kafka.read(topics["dead_letter"])
    ] == [
        (good(), "UNDELIVERABLE", "5"),
        (bad(), "TYPE_MISMATCH", "0"),
    ]


def test_confluents_serializer_in_and_its_deserializer_out(kafka, tmp_path, fake):
    topics = kafka.topics()
    with SchemaRegistryClient({"url": fake.url}) as client:
        fake.add(f"{topics['clean']}-value", V2)
        serialize = AvroSerializer(client, json.dumps(V1))
        context = SerializationContext(topics["raw"], MessageField.VALUE)
        values = [serialize({"number": number, "blob": b"x"}, context) for number in range(3)]
        id_header = ("__value_schema_id", b"\x01" + fake.guid(int.from_bytes(values[2][1:5])).bytes)
        kafka.produce(
            topics["raw"], [*values[:2], {"value": values[2][5:], "headers": [id_header, ("a", b"b")]}]
        )
        with Sidecar(contract(tmp_path, topics, output="reader"), kafka, "--registry-url", fake.url) as guard:
            guard.await_records(3, outcome="converted")

        deserialize, clean = AvroDeserializer(client), kafka.read(topics["clean"])
        contexts = [SerializationContext(topics["clean"], MessageField.VALUE, m.headers()) for m in clean]
        assert list(map(deserialize, (m.value() for m in clean), contexts)) == [
            {"number": number, "blob": b"x", "note": ""} for number in range(3)
        ]
        assert [name for name, _ in clean[2].headers()] == ["a", "stream-guard.origin"]


def test_real_astronomy_alerts(kafka, tmp_path, outside):
    topics, folder = kafka.topics(), outside / "ztf"
    files = {file.name: file.read_text() for file in folder.glob("*.avsc")}
    reader = {"file": "alert.avsc", "references": sorted(files.keys() - {"alert.avsc"})}
    versions, values = [], {}
    for schema_id, file in enumerate(sorted(folder.glob("*.avro")), 1):
        alerts = fastavro.reader(io.BytesIO(file.read_bytes()))
        alert = next(alerts)
        files[f"{schema_id}.avsc"] = alerts.metadata["avro.schema"]
        versions.append({"id": schema_id, "file": f"{schema_id}.avsc"})
        values[alert["schemavsn"]] = avro_message(schema_id, alerts.writer_schema, alert)
    kafka.produce(topics["raw"], values.values())
    with Sidecar(
        write_contract(tmp_path, files, topics=topics, schemas=versions, reader=reader), kafka
    ) as guard:
        guard.await_records(2)

    assert [m.value() for m in kafka.read(topics["clean"])] == [values["3.3"]]
    assert [(m.value(), ours(m)["reason"], ours(m)["path"]) for m in kafka.read(topics["dead_letter"])] == [
        (values["3.2"], "MISSING_FIELD", "$.candidate.drbversion")
    ]


@pytest.fixture
def viewed(kafka, tmp_path):
    """A contract with two views, of which `strict` cannot read version 1, and three records for it."""
    topics = kafka.topics()
    slim, strict = kafka.create(f"{kafka.prefix}.slim"), kafka.create(f"{kafka.prefix}.strict")
    files = {"slim.avsc": avro_record(number="long"), "strict.avsc": avro_record(note="string")}
    consumers = [
        {"name": "slim", "reader": "slim.avsc", "id": 8, "topic": slim},
        {"name": "strict", "reader": "strict.avsc", "id": 9, "topic": strict},
    ]
    values = [good(1), avro_message(2, V2, {"number": 2, "blob": b"", "note": "hi"}), bad()]
    kafka.produce(topics["raw"], values)

    def run(**keys):
        with Sidecar(contract(tmp_path, topics, files, consumers=consumers, **keys), kafka) as guard:
            guard.await_records(3)
            assert guard.metric("records_total", outcome="rejected") == 1
            assert guard.metric("view_records_total", outcome="rejected") == 1
        return [kafka.read(topic) for topic in (topics["clean"], slim, strict, topics["dead_letter"])]

    return values, run


def test_a_view_that_cannot_read_a_record_gets_its_own_dead_letter(viewed):
    values, run = viewed
    clean, slim, strict, letters = run(output="reader")
    assert [read_avro(V2, m.value())["number"] for m in clean] == [1, 2]
    assert [(origin(m), m.value()) for m in slim] == [
        ((0, 0), confluent(8, b"\x02")),
        ((0, 1), confluent(8, b"\x04")),
    ]
    assert [(origin(m), m.value()) for m in strict] == [((0, 1), confluent(9, b"\x04hi"))]
    assert [(m.value(), ours(m)["reason"], ours(m).get("consumer")) for m in letters] == [
        (values[0], "MISSING_FIELD", "strict"),
        (values[2], "TYPE_MISMATCH", None),
    ]


def test_observing_forwards_everything_as_it_came(viewed):
    values, run = viewed
    clean, slim, strict, letters = run(
        output="reader", mode="observe", pause_when={"reject_ratio": 0.1, "min_records": 1}
    )
    assert [m.value() for m in clean] == values
    assert [m.value() for m in slim] == [confluent(8, b"\x02"), confluent(8, b"\x04"), values[2]]
    assert [m.value() for m in strict] == [values[0], confluent(9, b"\x04hi"), values[2]]
    assert letters == []


def test_aborted_input_is_left_out_and_lag_still_reaches_zero(kafka, tmp_path):
    topics = kafka.topics()
    producer = Producer(kafka.settings | {"transactional.id": kafka.prefix})
    producer.init_transactions(60)
    for end in (producer.commit_transaction, producer.abort_transaction) * 2:
        producer.begin_transaction()
        producer.produce(topics["raw"], good())
        producer.flush(60)
        end(60)
    with Sidecar(contract(tmp_path, topics), kafka) as guard:
        await_caught_up(guard, kafka, topics["raw"])
        guard.until(lambda: guard.metric("lag_records") == 0)
    assert origins(kafka, topics["clean"]) == [(0, 0), (0, 4)]
