"""`init --from-samples`: the schema takes tomorrow's good records, and holds no value of today's."""

import json
import random
import uuid
from types import SimpleNamespace

import fastavro
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_guard import Guard
from stream_guard.evolution.inference.records import inferred_scaffold
from stream_guard.formats import load_format
from stream_guard.formats.base import Source
from stream_guard.formats.json_schema.text import dump, load
from tests.support.contracts import avro_record, cli

MARKER = "secret"


@pytest.fixture
def infer(run, tmp_path):
    def infer(records, *flags, name="s.jsonl"):
        text = records if isinstance(records, str) else "\n".join(map(json.dumps, records))
        (tmp_path / name).write_text(text, newline="")
        result = run("init", "--from-samples", name, "--dir", "made", *flags)
        assert result.code == 0, result.err
        assert run("check", "made").code == 0
        guard = Guard.from_file(tmp_path / "made")
        return SimpleNamespace(
            out=result.out,
            schema=json.loads((tmp_path / "made/v1.json").read_text()),
            written="".join(file.read_text() for file in (tmp_path / "made").iterdir()),
            judge=lambda record: guard.check(json.dumps(record)),
        )

    return infer


def events(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        number = rng.randrange(10**6)
        kind = rng.choices(["placed", "paid"], [3, 1])[0]
        event = {
            "event_type": kind,
            "id": str(uuid.UUID(int=rng.getrandbits(128))),
            "at": f"2026-01-{rng.randint(10, 28)}T10:00:00Z",
            "status": f"{MARKER}{seed}",
            "user": {"mail": f"{MARKER}{number}@example.com", "phone": rng.choice([None, MARKER])},
            "by_mail": {f"{MARKER}{number}@example.com": {"n": 1}},
            "by_name": {f"{MARKER}_{rng.choice('abcdefghijklmnopqrstuvwxyz')}": 1.5},
            "by_number": {f"{MARKER}{number % 10}": True},
        }
        if rng.random() < 0.3:
            event["note"] = MARKER
        yield event | ({"items": [{"qty": number}]} if kind == "placed" else {"price": rng.choice([5, 5.5])})


def test_a_schema_of_events(infer):
    made = infer(list(events(1, 1000)))
    assert MARKER not in made.written + made.out
    assert made.schema["required"] == [
        "event_type",
        "id",
        "at",
        "status",
        "user",
        "by_mail",
        "by_name",
        "by_number",
    ]
    properties = made.schema["properties"]
    assert [properties[name].get("format") for name in ("id", "at", "status")] == ["uuid", "date-time", None]
    assert properties["user"]["properties"] == {
        "mail": {"type": "string", "format": "email"},
        "phone": {"type": ["string", "null"]},
    }
    assert [each["title"] for each in made.schema["oneOf"]] == ["placed", "paid", "any other type"]
    tomorrow = list(events(2, 300))
    placed = next(each for each in tomorrow if "items" in each)
    tomorrow += [placed | {"new": 1}, placed | {"event_type": "shipped", "items": 1}, placed | {"items": []}]
    assert {made.judge(each).reason for each in tomorrow} == {None}
    assert made.judge(placed | {"items": [{"qty": "1"}]}).path == "$.items[0].qty"
    assert made.judge(placed | {"event_type": "paid"}).path == "$.price"


def column(*runs):
    return [{"id": 1} | ({} if value is ... else {"x": value}) for value, count in runs for _ in range(count)]


DAY = "2026-01-31"
UUID = "00000000-0000-4000-8000-000000000000"


@pytest.mark.parametrize(
    ("runs", "schema", "said"),
    [
        ([(1, 198), ("1", 2)], {"type": "integer"}, "integer 99.0%, string 1.0%. Only integer is allowed"),
        ([(1, 140), ("1", 60)], {"type": ["string", "integer"]}, "integer 70.0%, string 30.0%. Each is"),
        ([(1, 199), (1.5, 1)], {"type": "number"}, ""),
        ([(True, 198), ({"a": 1}, 2)], {"type": "boolean"}, "object 1.0%"),
        ([(1, 198), (None, 2)], {"type": ["integer", "null"]}, "is null in 1.0% (2 of 200)"),
        (
            [({"DE": 1, "FR": 2, "US": 3}, 200)],
            {"type": "object", "additionalProperties": {"type": "integer"}},
            "map",
        ),
        ([(None, 200)], {}, "always null"),
        ([([], 200)], {"type": "array"}, ""),
        ([(DAY, 198), ("soon", 2)], {"type": "string", "format": "date"}, "demanded, which rejects 2"),
        ([(UUID, 198), ("legacy", 2)], {"type": "string"}, "That is not demanded"),
        ([(f"{DAY}T10:00:00", 200)], {"type": "string"}, "its dates are not like"),
        ([("12", 200)], {"type": "string"}, "always holds a number"),
        ([(12.0, 200)], {"type": "number"}, "always whole"),
        ([(..., 198), ({"n": 1}, 2)], {"type": "object", "properties": {"n": {"type": "number"}}}, ""),
    ],
)
def test_one_field(infer, runs, schema, said):
    made = infer(column(*runs))
    assert (made.schema["properties"]["x"], said in made.out) == (schema, True), made.out


def test_a_rare_gap_passes_with_a_warning(infer):
    made = infer([{"a b": {"in": 1}}] * 199 + [{"a b": {}}])
    (warning,) = made.judge({"a b": {}}).warnings
    assert (warning.rule, made.judge({"a b": {"in": 2}}).warnings) == ("has_a_b_in", ())


def test_a_field_named_like_a_type_that_tells_nothing_is_only_text(infer):
    made = infer([{"card_type": f"{MARKER}{'ab'[number % 2]}", "n": number} for number in range(100)])
    assert MARKER not in made.written + made.out


@pytest.mark.parametrize(
    "text",
    [
        "id,zip,price,paid,day\n1,01234,1.5,true,2026-01-31\n2,54321,,FALSE,2026-02-01\n",
        "\ufeffOrders\r\n\r\nid;zip;price;paid;day\r\n1;01234;1.5;true;2026-01-31\r\n2;54321;;false;2026-02-01\r\n",
        "id, zip, price, paid, day\n1, 01234, 1.5, true, 2026-01-31\n2, 54321, , false, 2026-02-01",
    ],
)
def test_csv(infer, run, text):
    made = infer(text, name="s.csv")
    types = {name: each["type"] for name, each in made.schema["properties"].items()}
    assert types == {"id": "integer", "zip": "string", "price": "number", "paid": "boolean", "day": "string"}
    assert made.schema["required"] == ["id", "zip", "paid", "day"]
    assert run("validate", "made", "s.csv").code == 0


@pytest.mark.parametrize(
    ("cells", "kind", "said"),
    [
        ("8,00 9,50 1,25", "string", "a separator may mark decimals or thousands"),
        ("1.250 99 120.000", "number", "1.000 may mean a thousand"),
        ("31.01.2026 01.02.2026", "string", "its dates are not like"),
        ("1 2 3 Total", "string", "integer 75.0%, string 25.0%. It is taken for text"),
        ("1 " * 99 + "n/a", "integer", "rejects 1 of 100"),
    ],
)
def test_a_column_in_doubt_is_explained(infer, cells, kind, said):
    made = infer("id;x\n" + "".join(f"1;{cell}\n" for cell in cells.split()), name="s.csv")
    assert (made.schema["properties"]["x"], said in made.out) == ({"type": kind}, True), made.out


def test_names_and_types_in_any_spelling(infer):
    made = infer([{"type": "paye\u0301", "नाम": 1}, {"type": " Payé", "नाम": 1}, {"type": "b", "n": 1}])
    assert "differ only in spelling" in made.out
    assert made.judge({"type": " Payé", "नाम": "1"}).path == "$.नाम"


def test_a_line_that_is_no_record_is_named(infer):
    assert "first s.jsonl:3: not JSON" in infer('{"a": 1}\n{"a": 2}\n// note\n').out


def test_several_files_and_standard_input(tmp_path):
    (tmp_path / "a.json").write_text('[\n {"a": 1},\n {"a": 2}\n]')
    piped = '{"b": 1}\n{"b": 2}\n{oops'
    assert cli("init", "--from-samples", "a.json", "-", input=piped, cwd=tmp_path).returncode == 0
    assert list(json.loads((tmp_path / "contracts/a/v1.json").read_text())["properties"]) == ["a", "b"]


def test_a_dump_is_read_as_its_topic(infer):
    line = {"topic": "clicks", "partition": 0, "offset": 1, "tstype": "create", "ts": 1, "key": None}
    made = infer([line | {"payload": '{"url": "/"}'}])
    assert (list(made.schema["properties"]), "raw: clicks," in made.written) == (["url"], True)


def test_a_container_gives_its_own_schema(run, tmp_path):
    with (tmp_path / "orders.avro").open("wb") as file:
        fastavro.writer(file, avro_record(id="string"), [{"id": "a"}])
    assert run("init", "--from-samples", "orders.avro").code == 0
    assert run("validate", "contracts/orders", "orders.avro").code == 0


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("s.jsonl", b"\n", "holds no records"),
        ("s.jsonl", b"{'a': 1}\n", "are not JSON"),
        ("s.jsonl", '{"a": 1}'.encode("utf-16"), "is UTF-16"),
        ("s.csv", b"1,a@example.com\n2,b@example.com\n", "must name the columns"),
        ("s.json", b'{"type": "object", "properties": {}}', "is a schema, not samples"),
        ("s.avro", b"Obj\x01\x02", "cannot read s.avro"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(run, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    result = run("init", "--from-samples", name)
    assert (result.code, cause in result.err, (tmp_path / "contracts").exists()) == (2, True, False), result


NAMES = st.sampled_from(["type", "a", "properties", "required", "$ref", "é", "x y", "7", ""])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "a", "b", DAY, UUID]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=4), min_size=1, max_size=8))
def test_a_sample_passes_unless_init_says_otherwise(records):
    records = [load(dump(each)) for each in records]
    made = inferred_scaffold(records, "a", "json", "test")
    schema = load_format("json").parse(Source(made.files["v1.json"], "test"))
    assert all(map(schema.root.accepts, records)) or any("which rejects" in note for note in made.notes)
