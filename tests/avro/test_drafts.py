"""Opening a record for repair, and closing it again."""

from decimal import Decimal

from stream_guard.formats.draft import Repaired
from stream_guard.shape import EACH
from tests.avro.support import array, blob, decimal, dump, field, logical, map_of, record, resolve


def opened(writer, reader, body, *paths, **options):
    resolver = resolve(writer, reader, prefix=b"#", repaired=paths, **options)
    return resolver, resolver.open(b"-" + body, 1)


def test_what_no_repair_touched_keeps_its_bytes():
    twins = [record("Credit", cents="long"), record("Debit", cents="long")]
    rest = {"entry": twins, "nan": "float", "cost": decimal(4, 2)}
    untouched = b"\2\2" + bytes.fromhex("0100807f") + blob(b"\0\0\1")
    resolver, draft = opened(
        record(n="string", **rest), record(n="long", **rest), b"\0027" + untouched, ("n",)
    )

    draft.record["n"] = Repaired(7)

    assert resolver.close(draft)[0] == b"#\x0e" + untouched


def test_a_draft_tells_branches_that_look_alike():
    schema = record(v=array(["int", "long", "string"]))
    _, draft = opened(schema, schema, b"\6\0\2\2\2\4\0\0")

    assert draft.record == {"v": [1, 1, ""]}
    assert [value.shape.name for value in draft.record["v"][:2]] == ["int", "long"]


def test_a_value_with_a_shape_keeps_its_branch():
    twins = [record("Credit", cents="long"), record("Debit", cents="long")]
    resolver, draft = opened(record(old=twins), record(new=twins), b"\2\2", ("old",), ("new",))

    draft.record["new"] = Repaired(draft.record.pop("old"))

    assert resolver.close(draft)[0] == b"#\2\2"


def test_fields_are_added_replaced_and_removed_at_any_depth():
    writer = record(lines=map_of(["null", record("Line", qty="string", old="int", note="string")]))
    line = record("Line", new=decimal(4, 2), note=field("string", default="-"), qty="int")
    reader = record(lines=map_of(["null", line]))
    body = dump(writer, {"lines": {"a": None, "b": {"qty": "2", "old": 1, "note": "x"}}})
    paths = [("lines", EACH, name) for name in ("qty", "old", "new", "note")]
    resolver, draft = opened(writer, reader, body, *paths, unknown_fields="reject", selection=True)
    expected = {"lines": {"a": None, "b": {"new": Decimal("0.01"), "note": "-", "qty": 2}}}

    draft.record["lines"]["b"].clear()
    draft.record["lines"]["b"] |= {"qty": Repaired(2), "new": Repaired(Decimal("0.01"))}

    assert resolver.close(draft)[:2] == (b"#" + dump(reader, expected), expected)


def test_items_are_replaced_one_by_one():
    resolver, draft = opened(
        record(v=array(["int", "string"])), record(v=array("int")), b"\4\0\2\2\0025\0", ("v", EACH)
    )

    draft.record["v"][1] = Repaired(5)

    assert resolver.close(draft)[0] == b"#\4\2\x0a\0"


def test_a_repaired_record_is_judged_again():
    reader = record(id=logical("string", "uuid"), n="int")
    resolver, draft = opened(record(id="int", n="long"), reader, b"\2\2", ("id",))

    assert resolver.close(draft)[:2] == ("TYPE_MISMATCH", "$.id")
    for value, fault in [
        ("1", ("INVALID_VALUE", "$.id")),
        (None, ("NULL_NOT_ALLOWED", "$.id")),
        ("00000000-0000-0000-0000-000000000001", ("TYPE_MISMATCH", "$.n")),
    ]:
        draft.record["id"] = Repaired(value)
        assert resolver.close(draft)[:2] == fault
    del draft.record["id"]
    assert resolver.close(draft)[:2] == ("MISSING_FIELD", "$.id")


def test_opening_judges_the_encoding_alone():
    writer = record(id=logical("string", "uuid"))

    assert opened(writer, record(n="int"), b"\2x")[1].record == {"id": "x"}
    assert opened(writer, writer, b"\2\xff")[1].reason == "MALFORMED_PAYLOAD"
    assert opened(writer, writer, b"\2x\0")[1].reason == "TRAILING_BYTES"
