"""Text that is not JSON, or is past a limit."""

import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_guard.verdict import MAX_DECIMAL_DIGITS, MAX_DEPTH, MAX_ITEMS, Fault
from tests.json_schema.schemas import INTEGER, NUMBER, STRING, array, judge, obj, outcome, resolver

NESTED = {"type": ["array", "integer"], "items": {"$ref": "#"}}
OVER = "LIMIT_EXCEEDED None"


@pytest.mark.parametrize(
    "text",
    [
        *(b"", b" ", b"hello", b'{"a":', b'{"a":1,}', b"[1,]", b"{'a':1}", b"{} x", b"{}{}", b"]", b"{}\x00"),
        *(
            b"NaN",
            b"[Infinity]",
            b"[-Infinity]",
            b"01",
            b"1.",
            b"-",
            b"+1",
            b"1e",
            b"tru",
            b"nulll",
            b"[1 2]",
        ),
        *(b'"\\ud800"', b'"\\udc00"', b'"\\ud800\\u0041"', b'{"\\ud800":1}', b'"\\x"', b'"\\', b'"\\u12"'),
        *(
            b'"\xff"',
            b'{"\xff":1}',
            b'"\xed\xa0\x80"',
            b'"\xc0\x80"',
            b'"\n"',
            b"\xef\xbb\xbf{}",
            b"{} // note",
        ),
        "{}".encode("utf-16"),
    ],
)
def test_what_is_not_json_is_malformed_even_where_the_schema_does_not_look(text):
    assert judge({}, text) == "MALFORMED_PAYLOAD None"
    if text.strip():
        assert judge(obj(), b'{"ignored":' + text + b"}") == "MALFORMED_PAYLOAD None"


@pytest.mark.parametrize(
    ("text", "cause"), [(b"\xef\xbb\xbf{}", "byte-order mark"), (b"\0\0\0\0\1{}", "framing: confluent")]
)
def test_a_likely_cause_is_named(text, cause):
    assert cause in resolver({}).run(text, 0).detail


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b'{"xs":[{"a":1},{"a":1,"b":{"a":1},"a":1}]}', "DUPLICATE_FIELD $.xs[1].a"),
        (b'{"xs":[{"a":1,"\\u0061":1}]}', "DUPLICATE_FIELD $.xs[0].a"),
        (b'{"xs":[{"b":1,"b":1}],"xs":[]}', "DUPLICATE_FIELD $.xs[0][*]"),
        (b'{"":1,"":1}', "DUPLICATE_FIELD $[*]"),
        (b'{"a":"a","b":["a","a"],"c":{"a":{"a":1}},"\\"":"\\\\"}', "ok"),
        (b"{%s}" % b",".join(b'"%d":0' % (n % 3000) for n in range(3001)), "DUPLICATE_FIELD $[*]"),
        (b"{%s}" % b",".join(b'"%d":0' % n for n in range(3000)), "ok"),
    ],
    ids=range(7),
)
def test_duplicate_keys(text, expected):
    assert judge(obj(xs=array(obj(a=INTEGER))), text) == expected


@pytest.mark.parametrize("middle", [b"", b"x", b'\\"', b"\\\\", "é".encode()])
def test_a_key_is_told_from_its_neighbour_whatever_its_length(middle):
    for before, after in product(range(18), range(10)):
        key = b"k" * before + middle + b"k" * after
        assert judge({}, b'{"%s":"%s","%s":1}' % (key, key, key)).startswith("DUPLICATE_FIELD")
        assert judge({}, b'{"%s":"%s","%s_":1}' % (key, key, key)) == "ok"


@pytest.mark.parametrize("inner", [b"", b"1"])
@pytest.mark.parametrize("policy", ["ignore", "reject"])
def test_depth(inner, policy):
    def nested(depth):
        return b"[" * depth + inner + b"]" * depth

    assert judge(NESTED, nested(MAX_DEPTH), unknown_fields=policy) == "ok"
    assert judge(NESTED, nested(MAX_DEPTH + 1), unknown_fields=policy) == OVER
    assert judge(NESTED, b"[" * 5_000_000) == OVER


def test_the_deepest_record_can_be_explained_projected_and_repaired():
    chain = obj(next={"$ref": "#"}, n=INTEGER)
    text = b'{"next":' * (MAX_DEPTH - 1) + b'{"n":1.0}' + b"}" * (MAX_DEPTH - 1)
    assert judge(chain, text.replace(b"1.0", b'""')) == f"TYPE_MISMATCH ${'.next' * (MAX_DEPTH - 1)}.n"
    assert judge(chain, text.replace(b"1.0", b'1,"n":1')).startswith("DUPLICATE_FIELD")
    viewer = resolver(chain, prefix=b"", project=True, selection=True)
    assert viewer.run(text, 0)[0] == viewer.close(viewer.open(text, 0))[0] == text


def test_items():
    def record(count):
        return b'{"xs":[' + b"0," * (count - 1) + b"0]}"

    judging = resolver(obj(xs=array(INTEGER)))
    assert outcome(judging.run(record(MAX_ITEMS), 0)) == "ok"
    assert outcome(judging.run(record(MAX_ITEMS + 1), 0)) == OVER
    assert outcome(resolver(obj(xs=array(STRING))).run(record(MAX_ITEMS), 0)) == "TYPE_MISMATCH $.xs[0]"


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (b"-" + b"9" * MAX_DECIMAL_DIGITS, "ok"),
        (b"0." + b"9" * MAX_DECIMAL_DIGITS, "ok"),
        (b'"' + b"9" * 5000 + b'"', "ok"),
        (b"9" * (MAX_DECIMAL_DIGITS + 1), OVER),
        (b"9." + b"9" * MAX_DECIMAL_DIGITS, OVER),
        (b"9" * 1_000_000, OVER),
        (b"1e1000", OVER),
        (b"1e-1001", OVER),
        (b"1e" + b"9" * 40, OVER),
    ],
    ids=range(9),
)
def test_digits(number, expected):
    assert judge({"anyOf": [NUMBER, STRING]}, number) == expected


def test_patterns_and_recursive_unions_take_linear_time():
    assert judge({"pattern": "^(a+)+$"}, "a" * 100_000 + "!") == "INVALID_VALUE $"
    either = {"anyOf": [obj("x", a={"$ref": "#"}), obj("y", a={"$ref": "#"})]}
    assert judge(either, b'{"x":1,"y":1,"a":' * 100 + b"1" + b"}" * 100) == f"TYPE_MISMATCH ${'.a' * 100}"


TOKENS = [*'{}[],:"\\ 01.e-', '"a"', '"b"', '"\\u0061"', '"a":', '{"a":', "true", "null", "1.5"]
FROM_TEXT, FROM_VALUES = (
    resolver({"additionalProperties": INTEGER}, selection=each) for each in (None, True)
)


@settings(max_examples=500)
@given(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_any_text_gets_the_verdict_that_the_standard_library_implies(text):
    reading = FROM_TEXT.run(text.encode(), 0)
    assert outcome(reading) == outcome(FROM_VALUES.run(text.encode(), 0))
    try:
        json.loads(text)
    except ValueError:
        assert reading.reason in ("MALFORMED_PAYLOAD", "LIMIT_EXCEEDED")
    else:
        assert not isinstance(reading, Fault) or reading.reason != "MALFORMED_PAYLOAD"
