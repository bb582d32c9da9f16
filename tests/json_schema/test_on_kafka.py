"""JSON and CSV through a running guard, on real Kafka."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.json_schema.schemas import INTEGER, ORDER, STRING, obj
from tests.support.contracts import cli, write_contract
from tests.support.sidecar import Sidecar


def faults(kafka, topic):
    headers = (dict(message.headers()) for message in kafka.read(topic))
    return [(each["stream-guard.reason"].decode(), each["stream-guard.path"].decode()) for each in headers]


def test_confluents_serializer_in_and_deserializer_out_with_a_repair_and_a_replay(tmp_path, kafka, fake):
    topics = kafka.topics()
    reader = {"title": "Order", **ORDER}
    with_source = {"title": "Order", **obj("order_id", order_id=STRING, amount_cents=INTEGER, source=STRING)}
    with_text = {"title": "Order", **obj("order_id", order_id=STRING, amount_cents=STRING)}
    keys = {
        "format": "json",
        "framing": "confluent",
        "topics": topics,
        "reader": "r.json",
        "output": "reader",
    }
    contract = write_contract(tmp_path, {"r.json": reader}, **keys)
    written = [
        (with_source, {"order_id": "o-1", "amount_cents": 10**20, "source": "app"}),
        (with_text, {"order_id": "o-2", "amount_cents": "800"}),
        (with_source, {"order_id": "o-3"}),
    ]
    client = SchemaRegistryClient({"url": fake.url})
    context = SerializationContext(topics["raw"], MessageField.VALUE)
    messages = [JSONSerializer(json.dumps(schema), client)(record, context) for schema, record in written]
    kafka.produce(topics["raw"], messages)
    fake.add(f"{topics['clean']}-value", reader, "JSON")
    with Sidecar(contract, kafka, "--registry-url", fake.url) as sidecar:
        sidecar.await_records(3)
    assert faults(kafka, topics["dead_letter"]) == [
        ("TYPE_MISMATCH", "$.amount_cents"),
        ("MISSING_FIELD", "$.amount_cents"),
    ]

    write_contract(tmp_path, repairs=[{"field": "amount_cents", "cast": True}], **keys)
    connection = ["--bootstrap-servers", kafka.address, "--registry-url", fake.url]
    report = json.loads(cli("dlq", "replay", contract, "--json", *connection).stdout)
    assert (report["replayed"], report["still_rejected"]) == (1, 1)

    read = JSONDeserializer(None, schema_registry_client=client)
    context = SerializationContext(topics["clean"], MessageField.VALUE)
    assert [read(message.value(), context) for message in kafka.read(topics["clean"])] == [
        written[0][1],
        {"order_id": "o-2", "amount_cents": 800},
    ]


def test_csv_messages_with_a_repair_and_a_replay(tmp_path, kafka):
    topics = kafka.topics()
    keys = {"format": "csv", "topics": topics, "reader": "r.json", "output": "reader"}
    contract = write_contract(tmp_path, {"r.json": ORDER}, **keys)
    good = b"order_id,promo_code,amount_cents\no-1,SPRING,800\n"
    kafka.produce(topics["raw"], [good, b"id;amount_cents\no-2;900\n", b"order_id,order_id\no-3,o-3\n"])
    with Sidecar(contract, kafka) as sidecar:
        sidecar.await_records(3)
    assert faults(kafka, topics["dead_letter"]) == [
        ("MISSING_FIELD", "$[0].order_id"),
        ("DUPLICATE_FIELD", "$.order_id"),
    ]

    write_contract(tmp_path, repairs=[{"field": "order_id", "rename_from": "id"}], **keys)
    replay = cli("dlq", "replay", contract, "--json", "--bootstrap-servers", kafka.address)
    assert json.loads(replay.stdout)["replayed"] == 1
    clean = [message.value() for message in kafka.read(topics["clean"])]
    assert clean == [good, b"amount_cents,order_id\r\n900,o-2\r\n"]
