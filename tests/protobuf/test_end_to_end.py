"""Records from confluent-kafka's serializer, through the sidecar on real Kafka, to its deserializer."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.protobuf.protos import parse, text
from tests.support.contracts import cli, write_contract
from tests.support.sidecar import Sidecar

AT = "google.protobuf.Timestamp at = 3;"
READER = text(f"string id = 1; int64 amount = 2; {AT}")
ORDER_SECOND = f"""syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
message Ping {{ int32 n = 1; }}
message Order {{ string id = 1; int32 amount = 2; {AT} string source = 4; }}"""
AMOUNT_AS_TEXT = text("string id = 1; string amount = 2;")


def python_class(proto, index=0):
    return parse(proto).types.top_level[index].python_class


def test_guarding_then_repair_and_replay(tmp_path, kafka, fake):
    topics = kafka.topics()
    keys = {"format": "protobuf", "topics": topics, "reader": "reader.proto", "output": "reader"}
    contract = write_contract(tmp_path, {"reader.proto": READER}, **keys)
    records = [
        python_class(ORDER_SECOND, 1)(id="o-1", amount=500, at={"seconds": 1_798_189_200}, source="web"),
        python_class(ORDER_SECOND, 0)(n=1),
        python_class(AMOUNT_AS_TEXT)(id="o-2", amount="800"),
    ]
    with SchemaRegistryClient({"url": fake.url}) as client:
        assert cli("register", contract, "--registry-url", fake.url).returncode == 0
        raw = SerializationContext(topics["raw"], MessageField.VALUE)
        kafka.produce(topics["raw"], [ProtobufSerializer(type(each), client)(each, raw) for each in records])
        with Sidecar(contract, kafka, "--registry-url", fake.url) as guard:
            guard.await_records(3)
        letters = [dict(letter.headers()) for letter in kafka.read(topics["dead_letter"])]
        assert [(each["stream-guard.reason"], each["stream-guard.path"]) for each in letters] == [
            (b"TYPE_MISMATCH", b"$"),
            (b"TYPE_MISMATCH", b"$.amount"),
        ]

        write_contract(tmp_path, repairs=[{"field": "amount", "cast": True}], **keys)
        connection = ["--bootstrap-servers", kafka.address, "--registry-url", fake.url]
        replay = json.loads(cli("dlq", "replay", contract, *connection, "--json").stdout)
        assert (replay["replayed"], replay["still_rejected"]) == (1, 1)

        order = python_class(READER)
        deserialize = ProtobufDeserializer(order, schema_registry_client=client)
        clean = SerializationContext(topics["clean"], MessageField.VALUE)
        assert [deserialize(each.value(), clean) for each in kafka.read(topics["clean"])] == [
            order(id="o-1", amount=500, at={"seconds": 1_798_189_200}),
            order(id="o-2", amount=800),
        ]
