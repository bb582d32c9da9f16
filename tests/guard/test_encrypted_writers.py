"""Writers whose registry rules encrypt. The ciphertext is made up: the guard never decrypts."""

import json
from random import Random

import pytest

from stream_guard import Guard, Reason
from stream_guard.errors import UnreadableSchema
from stream_guard.monitoring.drift.observation import Observer
from stream_guard.verdict import CIPHERTEXT
from tests.support.contracts import avro_message, avro_record, confluent, read_avro, write_contract

SECRET = "AQIDBAUGBwgJCgsMDQ4PEA=="
RAW, CLEAN = "orders.raw-value", "orders.clean-value"
UUID = {"type": "string", "logicalType": "uuid"}
PII = {"confluent:tags": ["PII"]}


def rules(kind="ENCRYPT", tags=("PII",), where="domainRules", key="pii", **more):
    rule = {"name": "seal", "kind": "TRANSFORM", "type": kind, "mode": "WRITEREAD", "tags": list(tags)}
    return {where: [rule | {"params": {"encrypt.kek.name": key}} | more]}


def person(ssn=UUID, tagged=True, **more):
    schema = avro_record("Person", age="int", ssn=ssn, **more)
    schema["fields"][1] |= PII if tagged else {}
    return schema


@pytest.fixture
def load(tmp_path, fake):
    def build(reader, format="avro", files=None, **keys):
        name = {"avro": "reader.avsc", "json": "reader.json", "protobuf": "reader.proto"}[format]
        files = {name: reader, **(files or {})}
        path = write_contract(tmp_path, files, format=format, framing="confluent", reader=name, **keys)
        return Guard.from_file(path, registry_url=fake.url)

    return build


def sealed(schema_id, age=30, **more):
    return avro_message(
        schema_id, person("string", **more), {"age": age, "ssn": SECRET} | dict.fromkeys(more, "5")
    )


def cause(guard, message):
    with pytest.raises(UnreadableSchema, match="on_unreadable_schema: reject") as raised:
        guard.check(message)
    assert SECRET not in str(raised.value)
    return raised.value.cause


@pytest.mark.parametrize(
    ("tagged", "beside"),
    [
        (True, {"ruleSet": rules()}),
        (False, {"ruleSet": rules(), "metadata": {"tags": {"Person.ssn": ["PII"]}}}),
        (False, {"ruleSet": rules(), "metadata": {"tags": {"**.ssn": ["OTHER", "PII"]}}}),
        (False, {"ruleSet": rules(tags=())}),
    ],
    ids=["inline", "metadata", "wildcard", "every field"],
)
def test_ciphertext_passes_and_the_rest_is_judged(fake, load, tagged, beside):
    writer = fake.add(RAW, person(tagged=tagged), **beside)
    guard = load(person(), rules=[{"name": "adult", "expr": "record.age >= 18"}])
    assert guard.check(sealed(writer)).value == sealed(writer)
    assert guard.check(sealed(writer, age=3)).reason == Reason.RULE_FAILED
    assert guard.check(sealed(writer)[:-2]).reason == Reason.MALFORMED_PAYLOAD


@pytest.mark.parametrize(
    "beside",
    [
        {"ruleSet": rules(disabled=True)},
        {"ruleSet": rules(tags=["OTHER"])},
        {"ruleSet": rules("CEL")},
        {"metadata": {"tags": {"Person.ssn": ["PII"]}}},
    ],
    ids=["disabled", "other tag", "other rule", "no rule"],
)
def test_a_field_that_is_not_encrypted_is_judged(fake, load, beside):
    writer = fake.add(RAW, person(), **beside)
    assert load(person()).check(sealed(writer)).reason == Reason.INVALID_VALUE


@pytest.mark.parametrize("where", ["domainRules", "encodingRules"])
def test_an_encrypted_payload_cannot_be_judged(fake, load, where):
    message = confluent(
        fake.add(RAW, person(), ruleSet=rules("ENCRYPT_PAYLOAD", (), where)), b"\x01\xff" * 20
    )
    assert "whole payload" in cause(load(person()), message)
    verdict = load(person(), on_unreadable_schema="reject").check(message)
    assert verdict.reason == Reason.UNSUPPORTED_SCHEMA and "whole payload" in verdict.detail


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"rules": [{"name": "nine", "expr": "size(record.ssn) == 9"}]}, "the rule nine reads $.ssn"),
        ({"event_time": {"field": "ssn", "max_lateness": "1h", "on_late": "reject"}}, "event time is $.ssn"),
        ({"repairs": [{"field": "ssn", "set": "'none'"}], "output": "reader"}, "repair of ssn"),
        ({"repairs": [{"field": "age", "set": "size(record.ssn)"}], "output": "reader"}, "repair of age"),
    ],
)
def test_nothing_runs_on_ciphertext(fake, load, keys, words):
    writer = fake.add(RAW, person("string"), ruleSet=rules())
    plain = fake.add(RAW, person("string", tagged=False))
    fake.add(CLEAN, person("string", tagged=False))
    guard = load(person("string", tagged=False), **keys)
    assert words in cause(guard, sealed(writer))
    assert guard.check(avro_message(plain, person("string"), {"age": 1, "ssn": "123456789"})).fault is None


def test_warnings_and_drift_pass_over_ciphertext(fake, load):
    writer = fake.add(RAW, person("string"), ruleSet=rules())
    warnings = [
        {"name": "nine", "expr": "size(record.ssn) == 9", "on_fail": "warn"},
        {"name": "old", "expr": "record.age > 90", "on_fail": "warn"},
    ]
    verdict = load(person("string"), rules=warnings).with_fields({"ssn": True}).check(sealed(writer))
    assert [each.rule for each in verdict.warnings] == ["old"]
    assert verdict.record == {"age": 30, "ssn": CIPHERTEXT}


def test_a_field_is_followed_through_aliases_references_and_lists(fake, load):
    fake.add("Person", person("string"))
    team = avro_record("Team", people={"type": "array", "items": ["null", "Person"]})
    writer = fake.add(RAW, team, references=[("Person", "Person", 1)], ruleSet=rules())
    member = avro_record("Person", age="int", number={"type": "string", "aliases": ["ssn"]})
    reader = avro_record("Team", people={"type": "array", "items": ["null", member]})
    message = confluent(writer, b"\x02\x02" + sealed(0)[5:] + b"\x00")
    assert load(reader).check(message).fault is None
    rule = {"name": "short", "expr": "record.people.all(p, size(p.number) < 10)"}
    assert "$.people[*].number" in cause(load(reader, rules=[rule]), message)


def test_a_reader_that_demands_more_than_the_writer_cannot_be_served(fake, load):
    assert "$.ssn" in cause(load(person(UUID)), sealed(fake.add(RAW, person("string"), ruleSet=rules())))
    assert "$.ssn" in cause(load(person("string")), sealed(fake.add(RAW, person("bytes"), ruleSet=rules())))


def test_a_type_that_no_plain_text_could_meet_is_still_rejected(fake, load):
    writer = fake.add(RAW, person("string"), ruleSet=rules())
    assert load(person("long")).check(sealed(writer)).reason == Reason.TYPE_MISMATCH


@pytest.mark.parametrize("beside", [{}, {"ruleSet": rules(key="another")}], ids=["no rule", "another key"])
def test_ciphertext_never_gets_an_id_that_cannot_decrypt_it(fake, load, beside):
    writer = fake.add(RAW, person(), ruleSet=rules())
    fake.add(CLEAN, person(), **beside)
    assert "could not decrypt $.ssn" in cause(load(person(), output="reader"), sealed(writer))


def test_plain_text_never_gets_an_id_that_decrypts(fake, load):
    writer = fake.add(RAW, person("string"))
    fake.add(CLEAN, person("string", note={"type": "string", "default": ""}), ruleSet=rules())
    guard = load(person("string", note={"type": "string", "default": ""}), output="reader")
    assert "would decrypt the plain text of $.ssn" in cause(guard, sealed(writer))


def test_a_reader_with_the_same_rules_takes_repaired_records(fake, load):
    writer = fake.add(RAW, person(score="string"), ruleSet=rules())
    clean = fake.add(CLEAN, person(score="int"), ruleSet=rules())
    guard = load(person(score="int"), output="reader", repairs=[{"field": "score", "cast": True}])
    value = guard.check(sealed(writer, score="string")).value
    assert value[:5] == confluent(clean, b"")
    assert read_avro(person("string", score="int"), value) == {"age": 30, "ssn": SECRET, "score": 5}


def test_a_view_without_the_field_is_served_and_one_with_it_is_set_aside(fake, load):
    writer = fake.add(RAW, person(), ruleSet=rules())
    ages, whole = avro_record("Person", age="int"), person("string", tagged=False)
    ages_id, _ = fake.add("ages-value", ages), fake.add("whole-value", whole)
    consumers = [{"name": name, "topic": name, "reader": f"{name}.avsc"} for name in ("ages", "whole")]
    files = {"ages.avsc": ages, "whole.avsc": whole}
    verdict = load(person(), files=files, consumers=consumers, on_unreadable_schema="reject").check(
        sealed(writer)
    )
    assert verdict.value == sealed(writer)
    assert verdict.views[0].value == avro_message(ages_id, ages, {"age": 30})
    assert verdict.views[1].reason == Reason.UNSUPPORTED_SCHEMA
    assert "could not decrypt" in cause(load(person(), files=files, consumers=consumers), sealed(writer))


def test_ciphertext_is_not_masked(fake, load):
    writer = fake.add(RAW, person("string"), ruleSet=rules())
    fake.add(CLEAN, person("string"), ruleSet=rules())
    guard = load(person("string"), output="reader", redact=[{"field": "ssn", "with": "mask"}])
    assert "a redaction replaces $.ssn" in cause(guard, sealed(writer))


def test_no_rule_reads_an_encrypted_key(fake, load):
    key, value = fake.add("orders.raw-key", person(), ruleSet=rules()), fake.add(RAW, person("string"))
    guard = load(person("string"), key={"format": "avro"}, rules=[{"name": "own", "expr": "key == record"}])
    with pytest.raises(UnreadableSchema, match="a rule reads the key"):
        guard.check(sealed(value), sealed(key))


def test_an_encrypted_key_passes(fake, load):
    key, value = fake.add("orders.raw-key", person(), ruleSet=rules()), fake.add(RAW, person("string"))
    assert load(person("string"), key={"format": "avro"}).check(sealed(value), sealed(key)).fault is None


MAIL = {"type": "string", "format": "email", "pattern": "@", "maxLength": 20}


def contact(mail, **more):
    home = {"type": "object", "properties": {"mail": mail, "other": {"$ref": "#/$defs/mail"}}}
    properties = {"age": {"type": "integer"}, "homes": {"type": "array", "items": home}}
    return {"type": "object", "properties": properties, "$defs": {"mail": MAIL}, **more}


def as_json(schema_id, age=1, **home):
    return confluent(schema_id, json.dumps({"age": age, "homes": [{"mail": SECRET, **home}]}).encode())


@pytest.mark.parametrize(
    ("mail", "metadata"),
    [
        (MAIL | PII, None),
        ({"$ref": "#/$defs/mail", **PII}, None),
        ({"oneOf": [{"type": "null"}, MAIL], **PII}, None),
        ({"$ref": "#/$defs/mail"}, {"tags": {"$.homes.mail": ["PII"]}}),
    ],
)
def test_json_constraints_are_lifted_from_the_encrypted_property_alone(fake, load, mail, metadata):
    writer = fake.add(RAW, contact(mail), "JSON", ruleSet=rules(), metadata=metadata)
    guard = load(contact(MAIL, required=["age"]), "json")
    assert guard.check(as_json(writer, other="a@b.de")).fault is None
    assert guard.check(as_json(writer, other="nothing")).path == "$.homes[0].other"
    assert guard.check(as_json(writer, age="old")).reason == Reason.TYPE_MISMATCH
    assert guard.check(as_json(writer, mail=5)).reason == Reason.TYPE_MISMATCH
    assert "$.homes[*].mail" in cause(load(contact(MAIL | {"maxLength": 10}), "json"), as_json(writer))


def test_json_repairs_work_beside_ciphertext(fake, load):
    loose = contact(MAIL | PII)
    loose["properties"] = {"years": {"type": "string"}, "homes": loose["properties"]["homes"]}
    writer = fake.add(RAW, loose, "JSON", ruleSet=rules())
    clean = fake.add(CLEAN, contact(MAIL | PII), "JSON", ruleSet=rules())
    repairs = [{"field": "age", "rename_from": "years"}, {"field": "age", "cast": True}]
    guard = load(contact(MAIL | PII), "json", output="reader", repairs=repairs)
    value = guard.check(as_json(writer, age="7").replace(b'"age"', b'"years"')).value
    assert value[:5] == confluent(clean, b"")
    assert json.loads(value[5:]) == {"age": 7, "homes": [{"mail": SECRET}]}


def test_an_open_json_reader_carries_ciphertext_that_it_does_not_declare(fake, load):
    writer = fake.add(RAW, contact(MAIL | PII), "JSON", ruleSet=rules())
    reader = {"type": "object", "properties": {"age": {"type": "integer"}}}
    fake.add(CLEAN, reader, "JSON")
    assert "could not decrypt" in cause(load(reader, "json", output="reader"), as_json(writer))


def test_a_json_condition_on_ciphertext_cannot_be_judged(fake, load):
    schema = {
        "properties": {"plan": {"type": "string", **PII}},
        "if": {"properties": {"plan": {"const": "free"}}},
        "else": {"required": ["card"]},
    }
    message = confluent(fake.add(RAW, schema, "JSON", ruleSet=rules()), json.dumps({"plan": SECRET}).encode())
    assert "a condition" in cause(load(schema, "json"), message)


def test_a_protobuf_field_is_followed_by_its_number(fake, load):
    text = """syntax = "proto3"; message Person {
        int32 age = 1; string ssn = 2 [(confluent.field_meta).tags = "PII"]; Person boss = 3; }"""
    reader = 'syntax = "proto3"; message Person { int32 age = 1; string number = 2; Person boss = 3; }'
    writer = fake.add(RAW, text, "PROTOBUF", ruleSet=rules())
    message = confluent(writer, b"\x00\x08\x1e\x12\x18" + SECRET.encode())

    def with_rule(expr):
        return load(reader, "protobuf", rules=[{"name": "own", "expr": expr}])

    assert with_rule("record.age == 30").check(message).fault is None
    assert "$.number" in cause(with_rule("size(record.number) == 9"), message)
    assert "$.boss" in cause(with_rule("size(record.boss.number) == 9"), message)


def test_drift_sees_no_ciphertext(fake, load):
    writer = fake.add(RAW, person(), ruleSet=rules())
    guard = load(person(), drift={"baseline": "baseline.json", "fields": ["age", "ssn"]})
    observer = Observer(guard, Random(0))
    record = guard.with_fields(observer.selection).check(sealed(writer)).record
    assert observer.observe(record, None, None, None).values == {"age": 30}
