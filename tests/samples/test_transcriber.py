"""A message as people edit it, and the message that their edit becomes."""

import json
import zlib
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from hypothesis import given

from stream_guard import Guard
from stream_guard.errors import UsageError
from stream_guard.formats.avro import fingerprint
from stream_guard.formats.json_schema.text import dump, load
from stream_guard.framing import Framing
from stream_guard.samples import decoded
from stream_guard.samples.decoded import Content, read_edits
from stream_guard.samples.export import parse_line
from stream_guard.samples.transcriber import Transcriber
from stream_guard.verdict import Fault, Reason
from tests.avro import support as avro
from tests.avro.test_properties import generators
from tests.protobuf import protos
from tests.support.contracts import EXAMPLES, avro_message, avro_record, confluent, write_contract

FROZEN = Path(__file__).parents[1] / "deadletter/fixtures/decoded-v1.jsonl"
V1, V2 = avro_record(id="string", amount="long"), avro_record(id="string", amount="string")
TEXT_AMOUNT = avro.dump(V2, {"id": "a", "amount": "8,00"})
GLUE = [UUID(int=1), UUID(int=2)]
ROW = {"type": "object", "properties": {"id": {"type": "string"}, "amount": {"type": "integer"}}}
PROTO = 'syntax = "proto3"; message Other {} message Order { string id = 1; int64 amount = 2; }'
PROTO_KEYS = {"format": "protobuf", "reader": {"file": "o.proto", "message": "Order"}}
PROTO_KEYS |= {"schemas": [{"id": 1, "file": "o.proto"}]}
PROTO_BODY = b"\x0a\x01a\x10\x07"
LONG = avro.dump(V1, {"id": "a", "amount": 800})


def guard_of(folder, registry=None, **keys):
    files = {"v1.avsc": V1, "v2.avsc": V2, "row.json": ROW, "o.proto": PROTO} | keys.pop("files", {})
    ids = list(map(str, GLUE)) if keys.get("framing") == "glue" else [1, 2]
    schemas = [{"id": ids[0], "file": "v1.avsc"}, {"id": ids[1], "file": "v2.avsc"}]
    if keys.get("format") in ("json", "csv"):
        schemas = [{"id": 1, "file": "row.json"}]
    keys = {"schemas": schemas, "reader": schemas[0]["file"]} | keys
    return Guard.from_file(write_contract(folder, files, **keys), registry_url=registry)


def edited(guard, value, old, new, headers=(), **changes):
    transcriber = Transcriber(guard)
    content = transcriber.read(value, headers).content
    assert content.kind != "value" and old in content.data
    return transcriber.write(content._replace(data=content.data.replace(old, new), **changes), headers, value)


def id_header(number):
    return [("apicurio.value.globalId", number.to_bytes(8))]


def single_object(schema):
    return b"\xc3\x01" + fingerprint(avro.parse(schema)).raw


ENVELOPE = (
    b'{"schema":{"type":"struct","fields":[{"type":"int64","field":"amount"}]},"payload":{"amount":%b}}'
)
CASES = {
    "confluent": ({}, confluent(2, TEXT_AMOUNT), confluent(1, LONG)),
    "glue, zipped": (
        {"framing": "glue"},
        b"\x03\x05" + GLUE[1].bytes + zlib.compress(TEXT_AMOUNT),
        b"\x03\x00" + GLUE[0].bytes + LONG,
    ),
    "apicurio": (
        {"framing": "apicurio"},
        b"\0" + (2).to_bytes(8) + TEXT_AMOUNT,
        b"\0" + (1).to_bytes(8) + LONG,
    ),
    "single object": (
        {"framing": "single_object"},
        single_object(V2) + TEXT_AMOUNT,
        single_object(V1) + LONG,
    ),
    "connect": (
        {"format": "json", "framing": "connect_json", "schemas": [], "reader": "row.json"},
        ENVELOPE % b'"8,00"',
        ENVELOPE % b"800",
    ),
    "JSON sent for Avro": ({}, b'{"id": "a", "amount": "8,00"}', confluent(1, LONG)),
    "json": ({"format": "json"}, b'{"id": "a", "amount": "8,00"}', b'{"id":"a","amount":800}'),
    "framed json": (
        {"format": "json", "framing": "confluent"},
        confluent(1, b'{"amount": "8,00"}'),
        confluent(1, b'{"amount":800}'),
    ),
    "csv": ({"format": "csv"}, b'id,amount\r\na,"8,00"\r\n', b"id,amount\r\na,800\r\n"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_mended_amount(tmp_path, name):
    keys, value, expected = CASES[name]
    guard = guard_of(tmp_path, **keys)
    assert guard.check(value).fault
    assert edited(guard, value, b'"8,00"', b"800").value == expected
    assert guard.check(expected).fault is None


def test_an_id_in_a_header_follows_the_schema(tmp_path):
    guard = guard_of(tmp_path / "apicurio", framing="apicurio")
    assert edited(guard, TEXT_AMOUNT, b'"8,00"', b"800", id_header(2)) == (LONG, id_header(1), "1")
    headers = [("__value_schema_id", confluent(2, b"")), ("trace", b"t")]
    assert edited(guard_of(tmp_path), TEXT_AMOUNT, b'"8,00"', b"800", headers) == (
        confluent(1, LONG),
        headers[1:],
        "1",
    )


def test_writers_come_from_the_registry(tmp_path, fake):
    fake.add("other-value", avro_record(x="int"))
    good, bad = (fake.add("orders.raw-value", each) for each in (V1, V2))
    guard = guard_of(tmp_path, fake.url)
    assert edited(guard, confluent(bad, TEXT_AMOUNT), b'"8,00"', b"800").value == confluent(good, LONG)


@pytest.mark.parametrize(
    ("framing", "prefix"),
    [("confluent", confluent(1, b"\x02\x02")), ("apicurio", b"\0\0\0\0\1\x07\x0a\x05Order"), ("none", b"")],
)
def test_protobuf_keeps_its_message(tmp_path, framing, prefix):
    guard = guard_of(tmp_path, framing=framing, **PROTO_KEYS)
    assert edited(guard, prefix + PROTO_BODY, b'"7"', b"8").value == prefix + b"\x0a\x01a\x10\x08"
    assert edited(guard, prefix + PROTO_BODY, b'"amount"', b'"amuont"').reason is Reason.UNKNOWN_FIELD
    assert Transcriber(guard).read(prefix + PROTO_BODY + protos.number(9, 1), ()).content.kind == "value"


def test_the_writer_stays_while_it_can_hold_the_record(tmp_path):
    guard, value = guard_of(tmp_path), confluent(2, TEXT_AMOUNT)
    assert edited(guard, value, b"8,00", b"800") == (
        avro_message(2, V2, {"id": "a", "amount": "800"}),
        (),
        None,
    )
    assert edited(guard, value, b'"8,00"', b"800", schema_id="7").reason is Reason.UNKNOWN_SCHEMA
    assert "$.amuont: the schema does not declare it" in edited(guard, value, b"}", b',"amuont":1}').detail


def test_no_schema_is_guessed_that_would_change_a_meaning(tmp_path):
    euros = avro_record(id="string", amount={"type": "long", "unit": "EUR"}, note="string")
    cents = avro_record(id="string", amount={"type": "long", "unit": "cent"})
    guard = guard_of(tmp_path, files={"v1.avsc": euros, "v2.avsc": cents})
    assert isinstance(edited(guard, confluent(2, LONG), b"}", b',"note":""}'), Fault)
    assert edited(guard, confluent(2, LONG), b"800}", b'8,"note":""}', schema_id="1").schema_id == "1"


@given(generators)
def test_any_avro_record_comes_back_as_it_was(generator):
    schema = generator.record()
    body, parsed = avro.dump(schema, generator.value(schema)), avro.parse(schema)
    assert parsed.encode(load(dump(parsed.spell(body, 0, Framing.NONE))), Framing.NONE) == body


@pytest.mark.parametrize(
    ("kind", "value", "spelt"),
    [
        (avro.logical("int", "date"), date(2026, 3, 1), '"2026-03-01"'),
        (
            avro.logical("long", "timestamp-millis"),
            datetime(1969, 1, 1, 0, 0, 0, 5000, UTC),
            '"1969-01-01T00:00:00.005Z"',
        ),
        (avro.logical("long", "timestamp-millis"), 2**62, str(2**62)),
        (avro.logical("long", "time-micros"), time(1, 2, 10), '"01:02:10"'),
        (avro.decimal(30, 2), Decimal("12345678901234567890.10"), "12345678901234567890.10"),
        ("float", 0.1, "0.1"),
        ("double", float("nan"), '"NaN"'),
        (["null", "string"], "a", '"a"'),
        (["int", "long"], ("long", 5), '{"long":5}'),
        (["string", "bytes"], b"\xff", '{"bytes":"ÿ"}'),
    ],
)
def test_avro_values_are_spelt_as_people_write_them(kind, value, spelt):
    schema = avro_record(x=kind)
    body, parsed = avro.dump(schema, {"x": value}), avro.parse(schema)
    assert dump(sample := parsed.spell(body, 0, Framing.NONE)).decode() == f'{{"x":{spelt}}}'
    assert parsed.encode(load(dump(sample)), Framing.NONE) == body


@pytest.mark.parametrize("name", ["orders", "customers-cdc", "shipments-protobuf", "account-events"])
def test_the_examples_come_back_as_they_were(name):
    guard = Guard.from_file(EXAMPLES / name)
    transcriber, tried = Transcriber(guard), 0
    for version, schema in zip(guard.contract.schemas, guard.schemas.versions, strict=True):
        for line in (line for file in version.samples for line in file.read_bytes().splitlines()):
            value = confluent(version.id, schema.encode(load(line), Framing.CONFLUENT))
            content = transcriber.read(value, ()).content
            assert (content.kind, transcriber.write(content, (), value).value) == ("record", value)
            tried += 1
    assert tried > 1


def test_reads_the_first_format_version():
    record, text, value = read_edits(FROZEN)
    assert (record.contract, record.origin, record.topic_id) == ("orders", "orders.raw/2/41", "tG0x7u")
    assert record.content == Content("record", b'{"id":"\xc3\xa9","price":1.10}', "2")
    assert record.given == {
        "key": b"k1",
        "headers": [("a", b"b"), ("c", b"\xff"), ("d", None)],
        "timestamp": 17,
    }
    assert (text.content, text.consumer) == (Content("text", b'{"id": 1,}'), "legacy")
    assert (value.content, value.given["key"]) == (Content("value", b"\x00\xff"), b"\xff")
    with pytest.raises(ValueError, match="decoded export"):
        parse_line(FROZEN.read_text().splitlines()[2])


def test_a_file_as_editors_and_jq_save_it(tmp_path):
    file, lines = tmp_path / "edits", FROZEN.read_text().splitlines()[1:]
    indented = "\n\n".join(json.dumps(json.loads(line), indent=2) for line in lines)
    file.write_bytes(b"\xef\xbb\xbf" + indented.replace("\n", "\r\n").encode())
    assert [each.content for each in read_edits(file)] == [each.content for each in read_edits(FROZEN)[1:]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"origin": "t/0/0", "record": {"a": "secret",}}', "line 1: not JSON: trailing comma"),
        ('{"origin": "t/0/0", "record": {"secret": 1, "secret": 2}}', "twice"),
        ('{"record": "secret"}', "no `origin`"),
        ('{"origin": "t/0/0", "record": 1, "text": "secret"}', "exactly one"),
        ('{"origin": "t/0/0", "recrod": "secret"}', "misspelt `record`"),
        ('{"decoded": 1, "origin": "t/0/0", "value": {"a": "secret"}}', "use the key `record`"),
        ('{"decoded": 2}', "upgrade"),
        ('{"origin": "t/0/0", "text": "", "headers": ["secret"]}', "pairs"),
        ('{"origin": "t/0/0", "text": "caf\udce9 secret"}', "not UTF-8"),
        ('[{"origin": "secret"}]', "no list"),
        ("\n", "no edits"),
        ('{"origin": "t/0/0", "text": ""}\n' * 3, "more than 2 edits"),
    ],
)
def test_a_bad_file_is_named_without_its_content(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(decoded, "MAX_EDITS", 2)
    (file := tmp_path / "edits").write_text(text, errors="surrogateescape")
    with pytest.raises(UsageError) as refusal:
        read_edits(file)
    assert cause in str(refusal.value) and "secret" not in str(refusal.value).replace(str(file), "")
