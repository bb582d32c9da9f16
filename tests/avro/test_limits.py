"""A few bytes, or a small schema, must never stand for unbounded work."""

import pytest

from stream_guard.errors import ContractError
from stream_guard.formats.avro import AVRO, fingerprint
from stream_guard.formats.base import Options, Source
from stream_guard.framing import Framing
from stream_guard.verdict import MAX_BYTES, MAX_DEPTH, MAX_ITEMS
from tests.avro.support import (
    array,
    blob,
    decimal,
    field,
    judge,
    logical,
    long,
    map_of,
    parse,
    record,
    resolve,
)

LIMIT = "LIMIT_EXCEEDED"
CHAIN = record("Link", next=["null", "Link"])


def doubling(levels, leaf, **attributes):
    """A schema of a few lines whose one value has 2 ** levels leaves."""
    schema = leaf
    for level in range(levels):
        again = schema["name"] if level else schema
        schema = record(f"R{level}", a=field(schema, **attributes), b=field(again, **attributes))
    return schema


@pytest.mark.parametrize("reader", [CHAIN, record("Link")], ids=["read", "dropped"])
def test_depth(reader):
    assert isinstance(judge(CHAIN, reader, b"\2" * (MAX_DEPTH - 1) + b"\0"), bytes)
    assert judge(CHAIN, reader, b"\2" * MAX_DEPTH + b"\0")[0] == LIMIT
    assert judge(CHAIN, reader, b"\2" * 1_000_000)[0] == LIMIT


def test_items_of_plain_fields_count_towards_the_depth():
    chain = record("Link", next=["null", "Link", array(record("Leaf", n="int"))])
    deepest = b"\2" * (MAX_DEPTH - 3) + b"\4" + long(1) + long(7) + long(0)
    assert judge(chain, chain, deepest) == deepest
    assert judge(chain, chain, b"\2" + deepest)[0] == LIMIT


def test_a_sample_has_the_same_depth_limit():
    sample = None
    for _ in range(MAX_DEPTH):
        sample = {"next": sample}

    assert parse(CHAIN).encode(sample, Framing.NONE) == b"\2" * (MAX_DEPTH - 1) + b"\0"
    assert parse(CHAIN).encode({"next": sample}, Framing.NONE).reason == LIMIT


def test_recursion_that_consumes_nothing():
    endless = record("Loop", again="Loop")

    assert judge(endless, endless, b"")[0] == LIMIT


@pytest.mark.parametrize("schema", [array("null"), array(record()), array("long"), map_of("null")])
@pytest.mark.parametrize("count", [MAX_ITEMS + 1, 2**63 - 1, -(2**63)])
def test_a_claimed_count(schema, count):
    assert judge(schema, schema, long(count)) == (LIMIT, "$")


def test_items_are_counted_over_the_whole_record():
    flat, nested = array("null"), array(array("null"))
    half = long(MAX_ITEMS // 2)

    assert judge(flat, flat, half + half + b"\0") == long(MAX_ITEMS) + b"\0"
    assert judge(flat, flat, half + half + b"\2\0") == (LIMIT, "$")
    assert judge(nested, nested, long(2) + (half + b"\0") * 2 + b"\0") == (LIMIT, "$[1]")


def test_fields_that_take_no_bytes():
    bomb = doubling(60, "null")

    assert judge(bomb, bomb, b"")[0] == LIMIT


def test_defaults_that_would_swell_the_output():
    writer, reader = array(record()), array(record(text=field("string", default="x" * 1000)))

    assert len(judge(writer, reader, long(1000) + b"\0")) == 1_002_003
    assert judge(writer, reader, long(MAX_ITEMS) + b"\0")[0] == LIMIT


def test_a_large_selection_is_whole_although_it_is_judged_first():
    schema = record(rows=array(record("Row", n="null")), last=record("Last", n="int"))
    run = resolve(schema, schema, selection=True).run

    assert run(long(MAX_ITEMS) + b"\0", 0).path == "$.last.n"
    assert run(long(50_000) + b"\0\2", 0)[1] == {"rows": [{"n": None}] * 50_000, "last": {"n": 1}}


def test_size():
    assert judge("bytes", "bytes", blob(bytes(MAX_BYTES))) == (LIMIT, None)


def test_decimal_digits():
    wide, big = decimal(2**31 - 1, 0), logical("bytes", "big-decimal")
    most = blob((10**1000 - 1).to_bytes(416))

    assert judge(wide, wide, most) == most
    assert judge(wide, wide, blob((10**1000).to_bytes(416))) == (LIMIT, "$")
    assert judge(wide, wide, blob(b"\x7f" * 4_000_000)) == (LIMIT, "$")
    assert judge(big, big, blob(b"\2\1" + long(2**31 - 1))) == (LIMIT, "$")


def test_look_alike_records_in_a_sample():
    second = record("B", next=["null", "A", "B"], end="string")
    schema = parse(record("A", next=["null", "A", second], end="int"))
    sample = None
    for _ in range(60):
        sample = {"next": sample, "end": "text"}

    assert schema.encode(sample, Framing.NONE).reason == LIMIT


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        '{"type": "array", "items": ' * 300 + '"int"' + "}" * 300,
        '{"type": "fixed", "name": "F", "size": ' + "9" * 5000 + "}",
        "[" + ",".join(['"int"'] * 1001) + "]",
    ],
    ids=["json", "types", "number", "branches"],
)
def test_a_schema_past_its_limits_is_refused(text):
    with pytest.raises(ContractError, match=r"nested|branches"):
        AVRO.parse(Source(text, "big.avsc"), "writer")


def test_defaults_that_double():
    with pytest.raises(ContractError, match="16 MiB"):
        parse(record(top=doubling(60, record("Leaf", n=field("int", default=1)), default={})))


def nested(leaf):
    for level in range(250):
        leaf = record(f"R{level}", v=leaf)
    return leaf


def chained(leaf):
    links = [record(f"R{n}", v=["null", f"R{n - 1}" if n else leaf]) for n in range(1100)]
    return record(**{f"f{n}": link for n, link in enumerate(links[:-1])}, last=links[-1])


@pytest.mark.parametrize("build", [nested, lambda leaf: doubling(60, leaf)], ids=["nested", "doubling"])
def test_deep_and_shared_types_are_compared(build):
    old, new = parse(build("long")), parse(build("int"))

    assert {risk.reason for risk in AVRO.risks(old, new)} == {"TYPE_MISMATCH"}
    assert {change.id for change in AVRO.changes(old, new)} == {"TYPE_NARROWED"}
    assert AVRO.example(old, new, "$", "ignore") is None
    assert old.identity != new.identity
    assert fingerprint(old) != fingerprint(new)
    assert old.shape.fields


def test_named_types_may_chain_deeper_than_the_stack():
    schema = parse(chained("int"))

    assert AVRO.resolve(schema, schema, Options(selection=True)).run(bytes(1100), 0)[1]["last"] == {"v": None}
    assert len(schema.shape.fields) == 1100
