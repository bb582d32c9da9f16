import random
from decimal import Decimal

import pytest

from stream_guard.framing import Framing
from stream_guard.shape import Duration, Timestamp
from stream_guard.verdict import MAX_DEPTH, MAX_ITEMS, Fault
from tests.protobuf.protos import block, number, order, parse, read, refusal, run, text, unit, written

TYPES = """
message Item { string sku = 1; int32 qty = 2; }
message Note { string text = 1; }
enum Status { NEW = 0; PAID = 1; }
"""
TIME, SPAN = "google.protobuf.Timestamp", "google.protobuf.Duration"
ONE_OF = "oneof o { int32 a = 1; int32 b = 2; }"

RESOLUTION = [
    ("int32 a = 1;", "int64 a = 1;", {"a": -5}, None),
    ("int64 a = 1;", "int32 a = 1;", {"a": -(2**31)}, None),
    ("int64 a = 1;", "int32 a = 1;", {"a": 2**31}, "TYPE_MISMATCH $.a"),
    ("int32 a = 1;", "uint32 a = 1;", {"a": -1}, "TYPE_MISMATCH $.a"),
    ("int64 a = 1;", "uint64 a = 1;", {"a": -1}, "TYPE_MISMATCH $.a"),
    ("uint64 a = 1;", "int64 a = 1;", {"a": 2**63}, "TYPE_MISMATCH $.a"),
    ("uint32 a = 1;", "int64 a = 1;", {"a": 2**32 - 1}, None),
    ("sint64 a = 1;", "sint32 a = 1;", {"a": -7}, None),
    ("sint64 a = 1;", "sint32 a = 1;", {"a": -(2**40)}, "TYPE_MISMATCH $.a"),
    ("sfixed32 a = 1;", "fixed32 a = 1;", {"a": -1}, "TYPE_MISMATCH $.a"),
    ("int64 a = 1;", "sint64 a = 1;", {"a": 800}, "TYPE_MISMATCH $.a"),
    ("fixed32 a = 1;", "float a = 1;", {"a": 8}, "TYPE_MISMATCH $.a"),
    ("float a = 1;", "double a = 1;", {"a": 8}, "TYPE_MISMATCH $.a"),
    ("bool a = 1;", "int32 a = 1;", {"a": True}, "TYPE_MISMATCH $.a"),
    ("string a = 1;", "int64 a = 1;", {"a": "800"}, "TYPE_MISMATCH $.a"),
    ("string a = 1;", "int64 a = 1;", {}, None),
    ("string a = 1;", "Note a = 1;", {"a": "\n\x01x"}, "TYPE_MISMATCH $.a"),
    ("Note a = 1;", "Item a = 1;", {"a": {"text": "x"}}, "TYPE_MISMATCH $.a"),
    ("string a = 1;", "bytes a = 1;", {"a": "é"}, None),
    ("bytes a = 1;", "string a = 1;", {"a": "w6k="}, None),
    ("bytes a = 1;", "string a = 1;", {"a": "/w=="}, "MALFORMED_PAYLOAD $.a"),
    ("int32 a = 1;", "Status a = 1;", {"a": 1}, None),
    ("int32 a = 1;", "Status a = 1;", {"a": 2}, "UNKNOWN_ENUM_SYMBOL $.a"),
    ("Status a = 1;", "Status a = 1;", {"a": 9}, "UNKNOWN_ENUM_SYMBOL $.a"),
    ("Status a = 1;", "", {"a": 9}, None),
    ("int32 a = 1;", "repeated int32 a = 1;", {"a": 1}, None),
    ("repeated int32 a = 1;", "int32 a = 1;", {"a": [1]}, "TYPE_MISMATCH $.a"),
    ("repeated int64 a = 1;", "repeated int32 a = 1;", {"a": [1, 2, 2**40]}, "TYPE_MISMATCH $.a[2]"),
    ("repeated string a = 1;", "repeated int32 a = 1;", {"a": ["x"]}, "TYPE_MISMATCH $.a[0]"),
    ("map<string, int64> a = 1;", "map<string, int32> b = 1;", {"a": {"k": 2**40}}, "TYPE_MISMATCH $.b[*]"),
    ("map<string, int32> a = 1;", "repeated Item a = 1;", {"a": {"k": 2}}, "TYPE_MISMATCH $.a"),
    ("string a = 1;", "string b = 1;", {"a": "x"}, None),
    ("int32 a = 1; int32 b = 2;", "int32 b = 1; int32 a = 2;", {"a": 1}, "SEMANTIC_MISMATCH $.b"),
    (f"{TIME} a = 1;", f"{SPAN} a = 1;", {"a": "2026-01-01T00:00:00Z"}, "SEMANTIC_MISMATCH $.a"),
    (f"int32 a = 1 {unit('g')};", f"int32 a = 1 {unit('kg')};", {"a": 1}, "SEMANTIC_MISMATCH $.a"),
    (f"int32 a = 1 {unit('g')};", "int32 a = 1;", {"a": 1}, None),
    ("google.protobuf.Int32Value a = 1;", "google.protobuf.Int64Value a = 1;", {"a": 1}, None),
    (
        "google.protobuf.StringValue a = 1;",
        "google.protobuf.Int64Value a = 1;",
        {"a": "1"},
        "TYPE_MISMATCH $.a",
    ),
    ("int32 a = 1; int32 b = 2;", ONE_OF, {"b": 1}, None),
    ("int32 a = 1; int32 b = 2;", ONE_OF, {"a": 1, "b": 1}, "TYPE_MISMATCH $.b"),
    (ONE_OF, "oneof o { int32 a = 1; }", {"b": 1}, "TYPE_MISMATCH $.b"),
    (ONE_OF, "oneof o { int32 a = 1; }", {"a": 1}, None),
    (ONE_OF, "", {"b": 1}, None),
    ("optional int32 a = 1;", "optional int32 b = 2;", {"a": 1}, None),
]


@pytest.mark.parametrize(("old", "new", "record", "expected"), RESOLUTION)
@pytest.mark.parametrize("prefix", [None, b""])
def test_resolution_is_per_record(old, new, record, expected, prefix):
    writer = order(old, TYPES)
    assert refusal(writer, order(new, TYPES), written(writer, record), prefix=prefix) == expected


EVERYTHING = order(
    f"""string id = 1; int32 count = 2; bool paid = 3; repeated Item items = 4; repeated sint32 marks = 5;
    map<string, Item> by_key = 6; {TIME} at = 7; double rate = 8; Order parent = 9; {SPAN} took = 10;
    confluent.type.Decimal price = 11; google.type.Decimal tax = 12; Status status = 13; uint64 big = 300;
    google.protobuf.StringValue promo = 14; float ratio = 15;""",
    TYPES,
)

BROKEN = [
    (b"\x0a\x05ab", "MALFORMED_PAYLOAD $.id"),
    (block(1, b"\xff"), "MALFORMED_PAYLOAD $.id"),
    (block(1, b"\xed\xa0\x80"), "MALFORMED_PAYLOAD $.id"),
    (b"\x10" + b"\x80" * 10 + b"\x01", "MALFORMED_PAYLOAD $.count"),
    (number(2, 2**32), "MALFORMED_PAYLOAD $.count"),
    (number(3, 2), "MALFORMED_PAYLOAD $.paid"),
    (b"\x41\x00\x00", "MALFORMED_PAYLOAD $.rate"),
    (b"\x00", "MALFORMED_PAYLOAD $"),
    (b"\x0f", "MALFORMED_PAYLOAD $"),
    (b"\x0c", "MALFORMED_PAYLOAD $"),
    (b"\x80", "MALFORMED_PAYLOAD $"),
    (b"\xa3\x06\xac\x06", "MALFORMED_PAYLOAD $"),
    (b"\x0a\xff\xff\xff\xff\x0f", "MALFORMED_PAYLOAD $.id"),
    (block(4, b"") + block(4, b"\x10"), "MALFORMED_PAYLOAD $.items[1].qty"),
    (block(5, b"\x01") + block(5, b"\x01\x80"), "MALFORMED_PAYLOAD $.marks[2]"),
    (block(2, b"800"), "TYPE_MISMATCH $.count"),
    (block(6, block(1, b"secret") + block(2, number(1, 5))), "TYPE_MISMATCH $.by_key[*].sku"),
    (number(3, 2) + block(1, b"\xff"), "MALFORMED_PAYLOAD $.paid"),
    (block(7, number(1, 1_798_189_200_000)), "INVALID_VALUE $.at"),
    (block(7, number(2, -1)), "INVALID_VALUE $.at"),
    (block(10, number(2, 10**9)), "INVALID_VALUE $.took"),
    (block(11, block(1, b"\x7f" * 500)), "LIMIT_EXCEEDED $.price"),
    (block(11, number(3, 2**31 - 1)), "LIMIT_EXCEEDED $.price"),
    (block(12, block(1, b"8,00")), "INVALID_VALUE $.tax"),
    (block(12, block(1, b"1e999999999")), "LIMIT_EXCEEDED $.tax"),
]


@pytest.mark.parametrize(("body", "expected"), BROKEN)
def test_broken_bytes_give_the_first_fault(body, expected):
    assert refusal(EVERYTHING, EVERYTHING, body) == expected
    assert EVERYTHING.decode(body, 0, Framing.NONE)[1].reason == expected.split()[0]


def test_a_string_passes_exactly_if_it_is_utf8():
    chance, schema, passed = random.Random(1), order("string a = 1;"), 0
    for _ in range(400):
        content = bytearray("".join(chance.choices("aaaaaaaaé€\U0010ffff", k=chance.randint(1, 30))).encode())
        content[chance.randrange(len(content))] = chance.randrange(256)
        is_text = content.decode(errors="ignore").encode() == content
        expected = None if is_text else "MALFORMED_PAYLOAD $.a"
        assert refusal(schema, schema, block(1, bytes(content))) == expected
        passed += is_text
    assert 50 < passed < 350


def test_a_field_that_the_reader_skips_is_still_judged_under_the_writer():
    assert refusal(EVERYTHING, order(""), block(4, block(1, b"\xff"))) == "MALFORMED_PAYLOAD $.items[0].sku"


def test_a_number_that_only_the_reader_declares_is_judged_as_the_reader_will_parse_it():
    writer, reader = order(""), order("int32 a = 1;")
    assert run(writer, reader, number(1, 5), selection=True, unknown_fields="reject")[1] == {"a": 5}
    assert refusal(writer, reader, block(1, b"5")) == "TYPE_MISMATCH $.a"


@pytest.mark.parametrize("label", ["", "/*2*/ optional"])
def test_an_enum_fails_only_the_records_that_use_what_changed(label):
    writer = order(f"{label} S a = 1;", "enum S { A = 0; B = 1; C = 2; D = 3; E = 4; }")
    reader = order(f"{label} S a = 1;", "enum S { A = 0; BEE = 1; X = 3; D = 5; }")
    found = [refusal(writer, reader, number(1, value)) for value in range(4)]
    assert found == [None, None, "UNKNOWN_ENUM_SYMBOL $.a", "SEMANTIC_MISMATCH $.a"]


def test_required_fields_on_either_side():
    strict = order("required int32 a = 1; repeated Part parts = 2;", "message Part { required int32 n = 1; }")
    loose = order("int32 a = 1;")
    assert refusal(strict, strict, number(1, 0)) is None
    assert refusal(strict, loose, b"") == refusal(loose, strict, b"") == "MISSING_FIELD $.a"
    parts = block(2, number(1, 1)) + block(2, b"")
    assert refusal(strict, strict, parts + b"\x0f") == "MISSING_FIELD $.parts[1].n"


def test_messages_in_a_row_are_merged_as_any_parser_would():
    schema = order(
        "optional Part part = 1; oneof o { int32 a = 2; int32 b = 3; }",
        "message Part { required int32 x = 1; required int32 y = 2; }",
    )
    body = block(1, number(1, 1)) + number(2, 5) + block(1, number(2, 2)) + number(3, 6)
    forwarded, record, _, _ = run(schema, schema, body, selection=True)
    assert forwarded is body
    assert record == {"part": {"x": 1, "y": 2}, "b": 6}
    assert refusal(schema, schema, block(1, number(1, 1)) * 2) == "MISSING_FIELD $.part.y"


def test_groups_and_editions():
    proto2 = order("/*2*/ repeated group Line = 1 { required int32 n = 2; optional string extra = 3; }")
    edition = parse(
        """edition = "2023"; package shop;
        message Order {
          message Line { int32 n = 2 [features.field_presence = LEGACY_REQUIRED]; }
          repeated Line line = 1 [features.message_encoding = DELIMITED];
        }"""
    )
    body = written(proto2, {"line": [{"n": 1, "extra": "x"}]})
    pruned, record, _, _ = run(proto2, edition, body, prefix=b"", selection=True)
    assert pruned == written(edition, {"line": [{"n": 1}]})
    assert record == {"line": [{"n": 1}]}
    assert refusal(edition, edition, b"\x0b\x0c") == "MISSING_FIELD $.line[0].n"


def test_unknown_fields():
    writer = order("repeated Item items = 1;", "message Item { string sku = 1; int32 qty = 2; }")
    reader = order("repeated Item items = 1;", "message Item { string sku = 1; }")
    body = written(writer, {"items": [{"sku": "a"}, {"qty": 1}, {"qty": 2}]}) + number(17, 1) + number(18, 1)
    assert run(writer, reader, body)[3] == ()
    warnings = run(writer, reader, body, unknown_fields="warn")[3]
    assert [(each.path, each.revealed_path) for each in warnings] == [
        ("$.items[1].qty", None),
        ("$[*]", "$.17"),
    ]
    assert refusal(writer, reader, body, unknown_fields="reject") == "UNKNOWN_FIELD $.items[1].qty"


def test_re_encoding_drops_what_the_reader_lacks():
    writer = order("Item item = 1; string gone = 2;", "message Item { string long = 1; string sku = 2; }")
    reader = order("Item item = 1;", "message Item { string sku = 2; }")
    body = written(writer, {"item": {"long": "x" * 300, "sku": "a"}, "gone": "y"}) + number(9, 1)
    assert run(writer, reader, body, prefix=b"ID")[0] == b"ID" + written(reader, {"item": {"sku": "a"}})


RECORD = {
    "id": "é",
    "count": -3,
    "paid": True,
    "items": [{"sku": "a", "qty": 2}, {}],
    "marks": [-1, 1],
    "by_key": {"k": {"qty": 1}, "": {}},
    "at": "1969-12-31T23:59:59.500Z",
    "rate": 0.1,
    "parent": {"id": "p"},
    "took": "-1.500s",
    "price": {"value": "/OA=", "precision": 3, "scale": 2},
    "tax": {"value": "0.190"},
    "status": "PAID",
    "promo": "",
    "ratio": 0.5,
    "big": str(2**64 - 1),
}


def test_values_as_rules_see_them():
    record = run(EVERYTHING, EVERYTHING, written(EVERYTHING, RECORD), selection=True)[1]
    plain = {"at": -500_000_000, "took": -1_500_000_000, "price": Decimal("-8.00"), "tax": Decimal("0.19")}
    assert record == RECORD | plain | {"big": 2**64 - 1}
    assert (type(record["at"]), type(record["took"])) == (Timestamp, Duration)


def test_only_selected_fields_are_decoded():
    selection = {"items": {"qty": True}, "count": True, "parent": {"count": True}}
    record = run(EVERYTHING, EVERYTHING, written(EVERYTHING, RECORD), selection=selection)[1]
    assert record == {"count": -3, "items": [{"qty": 2}, {}], "parent": {}}


def test_a_sample_is_written_as_googles_library_reads_it():
    sample = RECORD | {"price": Decimal("-8.00"), "tax": "0.190", "rate": Decimal("0.1")}
    assert read(EVERYTHING, EVERYTHING.encode(sample, Framing.NONE)) == RECORD
    assert EVERYTHING.encode({"count": 0, "id": "", "byKey": {}, "at": None}, Framing.NONE) == b""
    loose = order("google.protobuf.Struct extra = 1;")
    assert read(loose, loose.encode({"extra": {"a": [None, "x"]}}, Framing.NONE)) == {
        "extra": {"a": [None, "x"]}
    }


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ([], "TYPE_MISMATCH $"),
        (None, "NULL_NOT_ALLOWED $"),
        ({"count": "800"}, "TYPE_MISMATCH $.count"),
        ({"count": True}, "TYPE_MISMATCH $.count"),
        ({"count": 2**31}, "TYPE_MISMATCH $.count"),
        ({"count": Decimal("1e999999")}, "TYPE_MISMATCH $.count"),
        ({"count": Decimal("1.5")}, "TYPE_MISMATCH $.count"),
        ({"ratio": 10**400}, "TYPE_MISMATCH $.ratio"),
        ({"id": "\ud800"}, "MALFORMED_PAYLOAD $.id"),
        ({"items": [{}, {"qty": "secret"}]}, "TYPE_MISMATCH $.items[1].qty"),
        ({"items": [None]}, "NULL_NOT_ALLOWED $.items[0]"),
        ({"by_key": {"secret": 1}}, "TYPE_MISMATCH $.by_key[*]"),
        ({"by_key": {}, "byKey": {}}, "DUPLICATE_FIELD $.by_key"),
        ({"status": "secret"}, "UNKNOWN_ENUM_SYMBOL $.status"),
        ({"at": "secret"}, "INVALID_VALUE $.at"),
        ({"price": "secret"}, "INVALID_VALUE $.price"),
        ({"@type": "secret"}, "TYPE_MISMATCH $"),
    ],
)
def test_a_sample_that_cannot_be_written(sample, expected):
    fault = EVERYTHING.encode(sample, Framing.NONE)
    assert f"{fault.reason} {fault.path}" == expected
    assert "secret" not in fault.detail


def test_unknown_fields_decides_about_a_samples_extra_key():
    body = EVERYTHING.encode({"source": "web"}, Framing.NONE)
    assert refusal(EVERYTHING, EVERYTHING, body) is None
    assert refusal(EVERYTHING, EVERYTHING, body, unknown_fields="reject") == "UNKNOWN_FIELD $[*]"


@pytest.mark.parametrize(("depth", "passes"), [(MAX_DEPTH, True), (MAX_DEPTH + 1, False), (5000, False)])
def test_depth_limit(depth, passes):
    body, sample = b"", {}
    for _ in range(depth - 1):
        body, sample = block(9, body), {"parent": sample}
    groups = b"\xa3\x06" * (depth - 1) + b"\xa4\x06" * (depth - 1)
    results = [run(EVERYTHING, EVERYTHING, each, selection=True, prefix=b"") for each in (body, groups)]
    results.append(EVERYTHING.encode(sample, Framing.NONE))
    assert [getattr(each, "reason", None) for each in results] == [None if passes else "LIMIT_EXCEEDED"] * 3


def test_item_limit():
    assert refusal(EVERYTHING, EVERYTHING, block(5, b"\x01" * MAX_ITEMS)) is None
    assert refusal(EVERYTHING, EVERYTHING, block(5, b"\x01" * (MAX_ITEMS + 1))) == "LIMIT_EXCEEDED $.marks"
    assert refusal(EVERYTHING, EVERYTHING, block(4, b"") * (MAX_ITEMS + 1)) == "LIMIT_EXCEEDED $.items"


def test_a_message_of_many_fields():
    wide = order("".join(f"required int32 f{n} = {n};" for n in range(1, 301)))
    assert refusal(wide, wide, b"".join(number(n, n) for n in range(1, 301))) is None
    assert refusal(wide, wide, b"".join(number(n, n) for n in range(1, 300))) == "MISSING_FIELD $.f300"


def test_display_shows_what_precedes_the_fault():
    record, fault = EVERYTHING.decode(block(1, b"o-1") + b"\x10", 0, Framing.NONE)
    assert (record, fault.path) == ({"id": "o-1"}, "$.count")


def test_whatever_passes_is_read_alike_by_googles_parser():
    randomness, passed = random.Random(7), 0
    good = written(EVERYTHING, RECORD)
    python_class = EVERYTHING.types.top_level[0].python_class
    for _ in range(1500):
        body = bytearray(good)
        for _ in range(randomness.randint(1, 2)):
            at = randomness.randrange(len(body))
            body[at : at + randomness.choice([0, 1, 1, 1, 2])] = randomness.randbytes(1)
        result = run(EVERYTHING, EVERYTHING, bytes(body), prefix=b"", selection=True)
        if not isinstance(result, Fault):
            passed += 1
            theirs = python_class.FromString(bytes(body))
            assert result[1].get("count", 0) == theirs.count
            assert [item.get("sku", "") for item in result[1].get("items", [])] == [
                i.sku for i in theirs.items
            ]
            python_class.FromString(result[0])
    assert passed > 100


SEVERAL = text("int32 a = 1; message Inner { int32 b = 1; }", "message Refund { int32 c = 1; }")


@pytest.mark.parametrize(
    ("framing", "body", "expected"),
    [
        (Framing.CONFLUENT, b"\x00", "shop.Order"),
        (Framing.CONFLUENT, b"\x02\x00", "shop.Order"),
        (Framing.CONFLUENT, b"\x02\x02", "shop.Refund"),
        (Framing.CONFLUENT, b"\x04\x00\x00", "shop.Order.Inner"),
        (Framing.CONFLUENT, b"\x02\x04", "MALFORMED_PAYLOAD"),
        (Framing.CONFLUENT, b"\xff" * 20, "MALFORMED_PAYLOAD"),
        (Framing.CONFLUENT, b"", "BAD_FRAMING"),
        (Framing.CONFLUENT, b"\x02", "BAD_FRAMING"),
        (Framing.GLUE, b"\x00", "shop.Order"),
        (Framing.GLUE, b"\x01", "shop.Order.Inner"),
        (Framing.GLUE, b"\x02", "shop.Refund"),
        (Framing.GLUE, b"\x03", "MALFORMED_PAYLOAD"),
        (Framing.NONE, b"", "shop.Order"),
    ],
)
def test_message_indexes(framing, body, expected):
    result = run(parse(SEVERAL), parse(SEVERAL, "Order, Refund, Order.Inner"), body, framing=framing)
    assert (result.reason if isinstance(result, Fault) else result[2]) == expected


def test_another_message_is_refused_by_name():
    fault = run(parse(SEVERAL), parse(SEVERAL), b"\x02\x02" + number(1, 1), framing=Framing.CONFLUENT)
    assert (fault.reason, fault.path) == ("TYPE_MISMATCH", "$")
    assert "shop.Refund" in fault.detail


def test_the_index_is_rewritten_for_the_reader():
    reader = parse('syntax = "proto3"; package v2; message Refund { int64 c = 1; }')
    body = b"\x02\x02" + number(1, 1)
    result = run(parse(SEVERAL), reader, body, framing=Framing.CONFLUENT, prefix=b"ID")
    assert result[0] == b"ID\x00" + number(1, 1)
