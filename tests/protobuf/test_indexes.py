"""Which of a schema's messages a body is."""

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from stream_guard.formats.base import Options
from stream_guard.formats.protobuf import PROTOBUF
from stream_guard.framing import Framing
from stream_guard.guard import Guard
from stream_guard.verdict import Fault
from tests.protobuf.protos import block, number, parse, run, text
from tests.support.contracts import write_contract

EVENTS = (
    "message Scanned { string id = 1; } message Weighed { int32 grams = 1; } message Lost { int32 day = 1; }"
)
WITH_MAP = text(f"map<string, string> tags = 1; {EVENTS}")
WITH_ENTRY = text(
    "repeated TagsEntry tags = 1; "
    f"message TagsEntry {{ option map_entry = true; string key = 1; string value = 2; }} {EVENTS}"
)
BODIES = {"Scanned": block(1, b"p-1"), "Weighed": number(1, 5)}


def nested(position):
    return bytes([4, 0, position * 2])


def judged_as(result):
    return str(result.reason) if isinstance(result, Fault) else result[2].rpartition(".")[2]


@pytest.mark.parametrize("proto", [WITH_MAP, WITH_ENTRY])
@pytest.mark.parametrize("entries_counted", [0, 1])
def test_a_message_after_a_map_is_found_in_either_counting(proto, entries_counted):
    resolver = PROTOBUF.resolve(parse(proto), parse(proto, "Scanned, Weighed"), Options(Framing.CONFLUENT))
    for position, (name, body) in [*enumerate(BODIES.items(), entries_counted)] * 2:
        assert judged_as(resolver.run(nested(position) + body, 0)) == name


def test_pythons_serializer_counts_the_hidden_entry(tmp_path, fake):
    scanned = parse(WITH_MAP, "Scanned").events[0].python_class
    reader = {"file": "reader.proto", "message": "Scanned"}
    contract = write_contract(tmp_path, {"reader.proto": WITH_MAP}, format="protobuf", reader=reader)
    with SchemaRegistryClient({"url": fake.url}) as client:
        raw = SerializationContext("orders.raw", MessageField.VALUE)
        message = ProtobufSerializer(scanned, client)(scanned(id="p-1"), raw)
        assert message[5:] == nested(1) + BODIES["Scanned"]
        assert Guard.from_file(contract, registry_url=fake.url).check(message).outcome == "accepted"


def test_the_bytes_settle_an_index_with_two_meanings():
    resolver = PROTOBUF.resolve(parse(WITH_MAP), parse(WITH_MAP, "Scanned"), Options(Framing.CONFLUENT))
    verdicts = [judged_as(resolver.run(nested(1) + body, 0)) for body in [*BODIES.values()] * 2]
    assert verdicts == ["Scanned", "TYPE_MISMATCH"] * 2


@pytest.mark.parametrize(
    ("wanted", "expected"), [("Weighed", "Weighed"), ("Lost", "Lost"), ("Weighed, Lost", "Lost")]
)
def test_bytes_that_fit_both_are_what_the_reader_takes_or_else_what_java_reads(wanted, expected):
    result = run(
        parse(WITH_MAP), parse(WITH_MAP, wanted), nested(2) + number(1, 5), framing=Framing.CONFLUENT
    )
    assert judged_as(result) == expected


@pytest.mark.parametrize(("reader", "position"), [(WITH_MAP, 0), (WITH_ENTRY, 1)])
def test_an_index_is_written_as_java_counts_the_readers_text(reader, position):
    body = BODIES["Scanned"]
    result = run(
        parse(WITH_MAP), parse(reader, "Scanned"), nested(1) + body, framing=Framing.CONFLUENT, prefix=b""
    )
    assert result[0] == nested(position) + body


def test_schemas_differ_if_a_nested_event_has_other_fields_or_another_index():
    texts = [WITH_MAP, WITH_ENTRY, WITH_MAP.replace("int32 grams", "int64 grams")]
    assert len({parse(each).identity for each in texts}) == 3


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        (b"\x09\x0a\x07Scanned", "Scanned"),
        (b"\x14\x0a\x12shop.Order.Scanned", "Scanned"),
        (b"\x07\x0a\x05Order", "Order"),
        (b"\x00", "Order"),
        (b"\x06\x0a\x04Lost", "TYPE_MISMATCH"),
        (b"\x07\x0a\x05Other", "MALFORMED_PAYLOAD"),
        (b"\x07\x0a\x05Ord", "BAD_FRAMING"),
        (b"", "BAD_FRAMING"),
    ],
)
def test_apicurio_names_the_message(ref, expected):
    result = run(
        parse(WITH_MAP), parse(WITH_MAP, "Order, Scanned"), ref, framing=Framing.APICURIO, prefix=b"id"
    )
    assert judged_as(result) == expected
    if not isinstance(result, Fault):
        assert result[0] == b"id" + bytes([len(expected) + 2]) + block(1, expected.encode())
