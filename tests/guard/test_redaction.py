"""What `redact` names reaches no clean topic and no view."""

import hmac
import json

import pytest

from stream_guard import ContractError, Guard
from stream_guard.framing import Framing
from stream_guard.rules.redaction import KEY_VARIABLE
from tests.guard.people import MARKER, MAYBE, MAYBE_TEXT, SCHEMAS, TEXT, People
from tests.support.contracts import avro_message, avro_record, cli, confluent, read_avro, write_contract
from tests.support.sidecar import Sidecar

HASH = hmac.digest(b"pepper", MARKER.encode(), "sha256").hex()


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "pepper\n")


@pytest.fixture
def load(tmp_path):
    """`views` are readers, and `redact` is by field."""

    def build(format_name, reader, redact, views=(), writers=(), **keys):
        end = {"avro": "avsc", "protobuf": "proto"}.get(format_name, "json")
        files = {f"{at}.{end}": each for at, each in enumerate((reader, *writers, *views), 1)}
        names, listed = list(files), 1 + len(writers)
        stated = {
            "schemas": [{"id": at, "file": name} for at, name in enumerate(names[:listed], 1)],
            "consumers": [
                {"name": f"v{at}", "topic": f"v{at}", "reader": name, "id": 50 + at}
                for at, name in enumerate(names[listed:])
            ],
            "redact": [{"field": field, "with": action} for field, action in redact.items()],
            "output": "reader",
        }
        return Guard.from_file(
            write_contract(tmp_path, files, format=format_name, reader=names[0], **stated | keys)
        )

    return build


def obj(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def proto(fields, more=""):
    return f'syntax = "proto3"; message Order {{ {fields} }} {more}'


def written(guard, record):
    """The clean topic's JSON, and then each view's."""
    verdict = guard.check(json.dumps(record))
    return [json.loads(each.value) for each in (verdict, *verdict.views)]


@pytest.mark.parametrize("kind", SCHEMAS)
@pytest.mark.parametrize(
    ("action", "result"), [("drop", None), ("nullify", None), ("hash", HASH), ("mask", "****")]
)
def test_each_action_in_each_format(tmp_path, kind, action, result):
    people = People(kind, tmp_path)
    guard = people.write(action, rules=[{"name": "sees_it", "expr": "record.card.matches('^(4.*|[*]+)$')"}])
    verdict = guard.check(people.message())
    assert verdict.outcome == "converted", verdict
    for each in (verdict, *verdict.views):
        card, (ann, bo) = people.read(each.value)
        assert MARKER.encode() not in each.value
        assert (card, ann["name"], ann.get("mail"), bo["name"], bo.get("mail")) == (
            "****",
            "Ann",
            result,
            "Bo",
            None,
        )
        if kind.endswith("json"):
            assert ("mail" in ann, "mail" in bo) == (action != "drop", False)


def test_rules_see_the_original_and_a_record_without_the_field_is_left_alone(load):
    rules = [{"name": "mail", "expr": "!has(record.mail) || record.mail.isEmail()"}]
    guard = load("json", obj(mail=TEXT), {"mail": "mask"}, rules=rules)
    assert written(guard, {"mail": "a@b.de"}) == [{"mail": "****"}]
    assert guard.check(b'{"mail": "a"}').reason == "RULE_FAILED"
    assert (guard.check(b'{ "n": 1 }').outcome, guard.check(b'{ "n": 1 }').value) == (
        "accepted",
        b'{ "n": 1 }',
    )


def test_items_map_values_and_json_without_declared_fields(load):
    reader = obj(
        tags={"type": "array", "items": TEXT},
        by={"type": "object", "additionalProperties": obj(pin=TEXT | {"minLength": 6})},
        extra={},
    )
    guard = load("json", reader, {"tags[*]": "hash", "by[*].pin": "mask", "extra.a.ssn": "mask"}, [reader])
    record = {"tags": [MARKER, ""], "by": {"k": {"pin": MARKER}}, "extra": {"a": [{"ssn": 1234, "n": 1}]}}
    expected = {"tags": [HASH, ""], "by": {"k": {"pin": "******"}}, "extra": {"a": [{"ssn": "****", "n": 1}]}}
    assert written(guard, record) == [expected] * 2


@pytest.mark.parametrize(
    ("format_name", "schema"),
    [
        (
            "avro",
            avro_record(
                tags={"type": "array", "items": "string"},
                by={"type": "map", "values": avro_record("P", pin="bytes")},
            ),
        ),
        (
            "protobuf",
            proto("repeated string tags = 1; map<string, P> by = 2;", "message P { bytes pin = 1; }"),
        ),
    ],
)
def test_items_and_map_values_in_binary_formats(load, format_name, schema):
    guard = load(format_name, schema, {"tags[*]": "hash", "by[*].pin": "mask"}, [schema])
    body = guard.reader.encode({"tags": [MARKER], "by": {"k": {"pin": "abcd"}}}, Framing.CONFLUENT)
    verdict = guard.check(confluent(1, body))
    for each in (verdict, *verdict.views):
        assert guard.decode(confluent(1, each.value[5:]), None)[0] == {
            "tags": [HASH],
            "by": {"k": {"pin": b"****"}},
        }


def test_an_avro_view_that_knows_the_field_by_another_name(load):
    reader = avro_record(email={"type": "string", "aliases": ["mail"]})
    old = avro_record(mail="string", note="string")
    other = avro_record(contact={"type": "string", "aliases": ["mail"]})
    guard = load("avro", reader, {"email": "hash"}, [old, other], [old])
    verdict = guard.check(avro_message(2, old, {"mail": MARKER, "note": "kept"}))
    found = [
        read_avro(*pair)
        for pair in zip((reader, old, other), (each.value for each in (verdict, *verdict.views)), strict=True)
    ]
    assert found == [{"email": HASH}, {"mail": HASH, "note": "kept"}, {"contact": HASH}]


def test_a_field_that_only_a_view_has(load):
    old = avro_record(qty="int", card="string")
    guard = load("avro", avro_record(qty="int"), {"card": "mask"}, [old], [old])
    (view,) = guard.check(avro_message(2, old, {"qty": 1, "card": MARKER})).views
    assert read_avro(old, view.value) == {"qty": 1, "card": "****"}
    guard = load("json", obj(qty={}), {"card": "mask"}, [obj(card=TEXT)])
    assert written(guard, {"qty": 1, "card": MARKER}) == [{"qty": 1}, {"card": "****"}]


def test_protobuf_goes_by_number_and_loses_a_value_that_a_later_one_hides(load):
    guard = load("protobuf", proto("string card = 1;"), {"card": "mask"}, [proto("string pan = 1;")])
    field = b"\n\x10" + MARKER.encode()
    for fields, expected in ((field, b"\n\4****"), (field + b"\n\0", b"")):
        verdict = guard.check(confluent(1, b"\0" + fields))
        assert [each.value[6:] for each in (verdict, *verdict.views)] == [expected] * 2


def test_a_protobuf_view_that_would_carry_it_as_bytes_is_refused(load):
    reader = proto("P p = 1;", "message P { string card = 1; }")
    with pytest.raises(ContractError, match="in the view v0: p is of another type"):
        load("protobuf", reader, {"p.card": "mask"}, [proto("bytes p = 1;")])


def test_repaired_records_and_an_old_name_beside_the_new(load):
    repairs = [{"field": "email", "rename_from": "mail"}, {"field": "qty", "cast": True}]
    reader = obj(email=TEXT, qty={"type": "integer"})
    guard = load("json", reader, {"email": "hash"}, [reader, obj(mail=TEXT)], repairs=repairs)
    assert written(guard, {"mail": MARKER, "qty": "1"}) == [{"email": HASH, "qty": 1}] * 2 + [{}]
    assert written(guard, {"email": MARKER, "mail": MARKER}) == [{"email": HASH}] * 2 + [{"mail": HASH}]


def test_both_of_debeziums_rows(load):
    row = obj(card=TEXT) | {"type": ["object", "null"]}
    guard = load("json", obj(op=TEXT, before=row, after=row), {"after.card": "hash"}, cdc="debezium")
    unchanged = {"card": "__debezium_unavailable_value"}
    found = written(guard, {"op": "u", "before": {"card": MARKER}, "after": unchanged})
    assert found == [{"op": "u", "before": {"card": HASH}, "after": unchanged}]


def test_avro_drops_to_the_default(load):
    reader = avro_record(a={"type": "string", "default": "none"}, b=["string", "null"], c=MAYBE)
    guard = load("avro", reader, dict.fromkeys("abc", "drop"))
    verdict = guard.check(avro_message(1, reader, dict.fromkeys("abc", MARKER)))
    assert read_avro(reader, verdict.value) == {"a": "none", "b": None, "c": None}


def test_a_record_that_the_result_would_not_suit_is_rejected(load):
    guard = load("json", obj(tags={"type": "array", "items": TEXT, "uniqueItems": True}), {"tags[*]": "mask"})
    verdict = guard.check(b'{"tags": ["a", "b"]}')
    assert (verdict.reason, verdict.path, verdict.value) == ("CONVERSION_FAILED", "$.tags", None)


@pytest.mark.parametrize(
    ("format_name", "reader", "field", "action", "words"),
    [
        ("avro", avro_record(a="string"), "a", "drop", "no default"),
        ("avro", avro_record(a="string"), "a", "nullify", "cannot be null"),
        ("avro", avro_record(a="long"), "a", "hash", "type long"),
        ("avro", avro_record(a=["string", "long"]), "a", "mask", "type long"),
        ("avro", avro_record(a={"type": "string", "logicalType": "uuid"}), "a", "mask", "uuid"),
        ("avro", avro_record(a={"type": "enum", "name": "E", "symbols": ["A"]}), "a", "mask", "an enum"),
        ("avro", avro_record(a={"type": "array", "items": "string"}), "a", "mask", r"write a\[\*\]"),
        ("avro", avro_record(a={"type": "array", "items": "string"}), "a[*]", "drop", "not to items"),
        ("avro", avro_record(card="string"), "cart", "mask", "did you mean card"),
        ("protobuf", proto("int64 a = 1;"), "a", "mask", "type int64"),
        ("protobuf", proto("repeated string a = 1;"), "a[*]", "nullify", "cannot be null"),
        ("protobuf", 'syntax = "proto2"; message M { required string a = 1; }', "a", "drop", "required"),
        ("json", obj(["a"], a=TEXT), "a", "drop", "required"),
        ("json", obj(a=TEXT), "a", "nullify", "cannot be null"),
        ("json", obj(a=TEXT | {"format": "email"}), "a", "mask", "in a rule instead"),
        ("json", obj(a=TEXT | {"maxLength": 63}), "a", "hash", "64 hexadecimal"),
        ("json", obj(a=MAYBE_TEXT | {"pattern": "^[0-9]+$"}), "a", "hash", "pattern"),
        ("json", obj(a=TEXT), "b", "drop", "add it to the reader"),
        ("json", obj(a={"type": "object", "additionalProperties": obj(b=TEXT)}), "a.b", "drop", r"a\[\*\].b"),
        ("csv", obj(a={"type": "integer"}), "a", "hash", "type integer"),
    ],
)
def test_what_does_not_fit_is_a_load_error(load, format_name, reader, field, action, words):
    with pytest.raises(ContractError, match=words):
        load(format_name, reader, {field: action})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mode": "observe"}, "would hide nothing"),
        ({"output": "original"}, "needs `output: reader`"),
        ({"views": [obj(["a"], a=TEXT)]}, "in the view v0: drop does not fit"),
    ],
)
def test_what_it_cannot_go_with(load, keys, words):
    with pytest.raises(ContractError, match=words):
        load("json", obj(a=TEXT), {"a": "drop"}, **keys)


def test_only_what_writes_needs_the_key(load, tmp_path, monkeypatch):
    load("json", obj(a=TEXT), {"a": "hash"})
    monkeypatch.delenv(KEY_VARIABLE)
    with pytest.raises(ContractError, match=KEY_VARIABLE):
        Guard.from_file(tmp_path)
    (tmp_path / "s.jsonl").write_text('{"a": "b"}')
    assert "1 converted" in cli("validate", tmp_path, tmp_path / "s.jsonl").stdout


def test_the_marker_reaches_no_clean_topic_or_view_live_or_replayed(kafka, tmp_path):
    everyone, topics = [People(kind, tmp_path / kind) for kind in SCHEMAS], {}

    def write(people, **keys):
        own = dict(topics[people.kind])
        people.write("hash", own.pop("view"), name=people.kind, topics=own, **keys)

    for people in everyone:
        roles = ("raw", "clean", "dead_letter", "view")
        topics[people.kind] = {role: kafka.create(f"{kafka.prefix}.{people.kind}.{role}") for role in roles}
        write(people, rules=[{"name": "some", "expr": "record.qty > 0"}])
        kafka.produce(topics[people.kind]["raw"], [people.message(1), people.message(-1)])
    with Sidecar(tmp_path, kafka) as guard:
        guard.await_records(2 * len(everyone))
        assert MARKER not in guard.output + guard.get("/metrics")[1]

    for people in everyone:
        write(people)
    replayed = cli("dlq", "replay", tmp_path, "--bootstrap-servers", kafka.address)
    assert replayed.returncode == 0, replayed.stderr
    for people in everyone:
        own = topics[people.kind]
        assert [each.value() for each in kafka.read(own["dead_letter"])] == [people.message(-1)]
        for topic in (own["clean"], own["view"]):
            messages = kafka.read(topic)
            assert [people.read(each.value())[1][0]["mail"] for each in messages] == [HASH, HASH]
            assert MARKER not in repr([(each.key(), each.value(), each.headers()) for each in messages])


def test_an_avro_map_key_written_twice_cannot_hide_a_value(load):
    person = avro_record("Person", mail=MAYBE)
    reader = avro_record(tags={"type": "map", "values": "int"}, people={"type": "map", "values": person})
    guard = load("avro", reader, {"people[*].mail": "nullify"})
    tags_twice, marked, blank = b"\4\2k\2\2k\4\0", b"\2\x20" + MARKER.encode(), b"\0"

    def check(first_key, second_key):
        people = b"\4\2" + first_key + marked + b"\2" + second_key + blank + b"\0"
        return guard.check(confluent(1, tags_twice + people))

    assert read_avro(reader, check(b"a", b"b").value)["people"] == {"a": {"mail": None}, "b": {"mail": None}}
    fault = check(b"a", b"a").fault
    assert (fault.reason, fault.path) == ("CONVERSION_FAILED", "$.people")
