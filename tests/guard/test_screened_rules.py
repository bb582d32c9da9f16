"""Rules that the Avro interpreter tests as it reads, against the same rules as Python alone."""

from random import Random

import pytest

from stream_guard import Guard
from stream_guard.contract_file import load_contract
from stream_guard.formats import load_format
from stream_guard.formats.base import Options, Source
from stream_guard.rules.checks import Checks
from tests.support.contracts import avro_message, avro_record, confluent, write_contract

INF = float("inf")
WHOLE = [0, 1, -1, 2, 3, 64, -65, 2**31 - 1]
VALUES = {
    "int": WHOLE,
    "long": [*WHOLE, 2**53 + 1, 2**63 - 1, -(2**63)],
    "float": [0.0, -0.0, 0.1, 1.0, 2.5, -1.5, INF, float("nan")],
    "double": [0.0, -0.0, 0.1, 5e-324, 1.0, 2.5, 2.0**53, -INF, float("nan")],
    "string": ["", "A", "B", "é", "ab", "🚚é", "A\0", "abc"],
    "bytes": [b"", b"A", b"ab", "é".encode()],
}
NARROWER = {"long": ["int"], "double": ["float", "long"], "string": ["bytes"], "bytes": ["string"]}
SYMBOLS = ["A", "B", "ab"]
RELATIONS = ["<", "<=", ">", ">=", "==", "!="]


def state(symbols):
    return {"type": "enum", "name": "State", "symbols": symbols, "default": symbols[0]}


def array(items):
    return {"type": "array", "items": items}


def order(scalar=lambda kind: kind, symbols=SYMBOLS):
    line = avro_record("Line", qty=scalar("long"), sku=["null", scalar("string")], sizes=array("int"))
    return avro_record(
        **{kind: scalar(kind) for kind in VALUES},
        state={"type": state(symbols), "aliases": []},
        count=["null", scalar("long")],
        note={"type": "string", "default": "é"},
        bonus={"type": ["null", "double"], "default": None},
        first=["null", line],
        lines=array("Line"),
        tags=["null", array(["null", "string"])],
        prices={"type": "map", "values": "int"},
    )


ORDER = order()
PLACES = {
    "record": {
        **{kind: kind for kind in VALUES},
        "state": "state",
        "count": "long",
        "note": "string",
        "bonus": "double",
        "prices": "map",
        "first.qty": "long",
        "first.sku": "string",
        "first.sizes": "int[]",
        "lines": "line[]",
        "tags": "string[]",
    },
    "line": {"qty": "long", "sku": "string", "sizes": "int[]"},
}


def other_writer(random):
    """It stores some fields otherwise, in another order, and lacks some that have a default."""
    written = order(lambda kind: random.choice([kind, kind, *NARROWER.get(kind, ())]), ["ab", "Z", "B", "A"])
    fields = [each for each in written["fields"] if "default" not in each or random.random() < 0.5]
    return written | {"fields": random.sample(fields[:7], 7) + fields[7:]}


def value(schema, random, named):
    if isinstance(schema, list):
        return value(random.choice(schema[1:] * 3 + schema), random, named)
    if isinstance(schema, str):
        return (
            value(named[schema], random, named)
            if schema in named
            else random.choice(VALUES.get(schema, [None]))
        )
    match schema["type"]:
        case "enum":
            return random.choice(schema["symbols"])
        case "array":
            return [value(schema["items"], random, named) for _ in range(random.randrange(4))]
        case "map":
            return dict.fromkeys("ab"[: random.randrange(3)], 1)
    return {each["name"]: value(each["type"], random, named) for each in schema["fields"]}


def condition(place, kind, random):
    choose = random.choice
    if kind in PLACES:
        name, kind = choose(list(PLACES[kind].items()))
        place = f"{place}.{name}"
        tested = condition(place, kind, random)
        guarded = [f"({place} == null || {tested})", f"({tested} || !has({place}))", f"{place} != null"]
        return choose([tested] * 5 + guarded)
    if kind.endswith("[]") and random.random() < 0.7:
        item = choose(["x", "record"])
        return f"{place}.all({item}, {conjunction(item, kind[:-2], random)})"
    if (
        kind in ("bytes", "map")
        or kind.endswith("[]")
        or (kind in ("string", "state") and random.random() < 0.3)
    ):
        place, kind = choose([f"size({place})", f"{place}.size()"]), "int"
    literals = {
        "state": [f"'{each}'" for each in SYMBOLS],
        "string": ["''", "'A'", "'é'", "'ab'", "'🚚é'"],
        "int": ["0", "1", "2", "3", "-1", "2.5", "1u"],
        "long": ["0", "1", "-65", "9007199254740992", "9223372036854775807", "-9223372036854775808"],
    }.get(kind, ["0", "0.0", "0.1", "1", "2.5", "-1.5", "9007199254740992", "9007199254740993"])
    listed, relation = f"{place} in [{', '.join(random.sample(literals, 2))}]", choose(RELATIONS)
    compared = [f"{place} {relation} {choose(literals)}", f"{choose(literals)} {relation} {place}"]
    return choose([*compared, *compared, listed, f"!({listed})"])


def conjunction(place, kind, random):
    return " && ".join(condition(place, kind, random) for _ in range(random.choice([1, 1, 1, 2])))


def contract(folder, rules, writer=ORDER, **keys):
    named = [{"name": f"r{number}", **rule} for number, rule in enumerate(rules)]
    schemas = [{"id": 1, "file": "r.avsc"}, {"id": 2, "file": "w.avsc"}]
    files = {"r.avsc": ORDER, "w.avsc": writer}
    return write_contract(folder, files, reader="r.avsc", schemas=schemas, rules=named, **keys)


def screen_of(file):
    """The screen alone: it gives None where it leaves a record to Python."""
    avro = load_format("avro")
    reader, writer = (avro.parse(Source.from_file(file.parent / name)) for name in ("r.avsc", "w.avsc"))
    screen = Checks(load_contract(file), reader.shape).screen
    return avro.resolve(writer, reader, Options()).screen(screen.demand, None) if screen else lambda *_: None


def told(verdict):
    return verdict.outcome, verdict.fault, verdict.warnings, verdict.value, repr(verdict.record)


@pytest.mark.parametrize("seed", range(4))
def test_screened_rules_give_the_verdicts_of_python(seed, tmp_path, monkeypatch):
    random, screened, rejected = Random(seed), 0, 0
    for _ in range(40):
        writer = random.choice([ORDER, other_writer(random)])
        line = next(each for each in writer["fields"] if each["name"] == "first")["type"][1]
        rules = [
            {"expr": conjunction("record", "record", random), "on_fail": random.choice(["reject", "warn"])}
            for _ in range(random.choice([1, 1, 2, 3]))
        ]
        file = contract(tmp_path, rules, writer, output=random.choice(["original", "reader"]))
        guard, screen = Guard.from_file(file), screen_of(file)
        with monkeypatch.context() as patched:
            patched.setattr("stream_guard.rules.cel.compiler.demand_of", lambda *_: None)
            python_alone = Guard.from_file(file)
        for _ in range(30):
            message = avro_message(2, writer, value(writer, random, {"Line": line}))
            message = message[:-1] if random.random() < 0.05 else message
            verdict = python_alone.check(message)
            assert told(guard.check(message)) == told(verdict), rules
            screened += type(screen(message, 5)) is tuple
            rejected += verdict.reason == "RULE_FAILED"
    assert screened > 100 and rejected > 100


GOOD = {
    "int": 1,
    "long": -2,
    "float": 0.5,
    "double": 0.1,
    "string": "é🚚",
    "bytes": b"ab",
    "state": "B",
    "count": None,
    "first": {"qty": 1, "sku": None, "sizes": []},
    "tags": ["a"],
    "prices": {},
    "lines": [{"qty": 1, "sku": "a", "sizes": [1, 2, 3]}],
}


@pytest.mark.parametrize(
    ("rule", "spoilt"),
    [
        ("record.int > 0", {"int": 0}),
        ("-2 <= record.long && record.long != 7", {"long": 7}),
        ("record.double > 0 && record.float <= 0.5", {"double": 0.0}),
        ("record.double >= 0.1", {"double": float("nan")}),
        ("record.string in ['é🚚', 'a']", {"string": "é"}),
        ("!(record.state in ['A', 'ab'])", {"state": "ab"}),
        ("size(record.string) == 2", {"string": "é"}),
        ("record.bytes.size() > 1", {"bytes": b"a"}),
        ("size(record.lines) == 1", {"lines": []}),
        ("record.count == null || record.count > 0", {"count": 0}),
        ("has(record.first)", {"first": None}),
        ("record.tags.all(tag, tag != '')", {"tags": ["a", ""]}),
        ("record.lines.all(l, l.sku in ['a'] && l.sizes.all(s, s < 4))", {"lines": [GOOD["first"]]}),
    ],
)
def test_a_common_rule_needs_no_python_for_a_record_that_passes(rule, spoilt, tmp_path):
    file = contract(tmp_path, [{"expr": rule}])
    screen, good, bad = screen_of(file), avro_message(2, ORDER, GOOD), avro_message(2, ORDER, GOOD | spoilt)
    assert screen(good, 5) == (good, None, "Order", ())
    assert screen(bad, 5) is None
    assert Guard.from_file(file).check(bad).reason == "RULE_FAILED"


def test_sizes_count_every_block_and_a_map_key_once(tmp_path):
    schema = avro_record(items=array("int"), prices={"type": "map", "values": "int"})
    rules = [
        {"name": "few", "expr": "size(record.items) < 2"},
        {"name": "several", "expr": "size(record.prices) > 1"},
    ]
    file = write_contract(
        tmp_path, {"r.avsc": schema}, reader="r.avsc", schemas=[{"id": 1, "file": "r.avsc"}], rules=rules
    )
    guard, two_keys = Guard.from_file(file), b"\4\2a\0\2b\0\0"
    assert guard.check(confluent(1, b"\2\0\0" + two_keys)).fault is None
    assert guard.check(confluent(1, b"\2\0\2\0\0" + two_keys)).fault.rule == "few"
    assert guard.check(confluent(1, b"\0" + b"\4\2a\0\2a\0\0")).fault.rule == "several"
