"""Schemas that registries hold and protoc refuses."""

import base64
import json
import re
from random import Random

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from stream_guard.errors import ContractError
from stream_guard.formats.base import Source
from stream_guard.formats.protobuf import PROTOBUF
from stream_guard.framing import Framing
from stream_guard.shape import Kind
from tests.protobuf.protos import block, guard_for, number, order, parse, refusal, run, text
from tests.support.contracts import cli, confluent

P2, P3 = "package shop;", 'syntax = "proto3"; package shop;'
MONEY = f"{P3} message Money {{ int64 cents = 1; }}"
ENTRY = "message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }"
PAIRS = f"repeated TagsEntry tags = 2; {ENTRY.replace('option map_entry = true;', '')}"
SPELLED = f"repeated TagsEntry tags = 2; {ENTRY}"
MAP = "map<string, int32> tags = 2;"


def file(fields, before=P3, after=""):
    return f"{before} message Order {{ {fields} }} {after}"


# What a registry holds, and the fields of a text that protoc takes and that means the same.
ID = "string id = 1;"
HELD = {
    "map entry": (file(f"repeated .shop.Order.TagsEntry tags = 2; {ENTRY}"), MAP),
    "map entry of any name": (file(f"repeated E tags = 2; {ENTRY.replace('TagsEntry', 'E')}"), MAP),
    "map entry with labels": (
        file(SPELLED.replace("string key", "optional string key")),
        SPELLED,
    ),
    "labelled map": (file(f"repeated {MAP}"), MAP),
    "file options": (file(ID, f'{P3} option (a.b).c = {{ d: [1, 2] }}; option go_package = "a" "b";'), ID),
    "the same option twice": (file(ID, f'{P3} option java_package = "a"; option java_package = 1;'), ID),
    "message option": (file(f'option (confluent.message_meta) = {{ doc: "}}; \\" {{" }}; {ID}'), ID),
    "field options": (
        file("string id = 1 [(v.rules).string = {min: -1e-3}, (a) = [{b: 1}, {b: 2}], odd = X];"),
        ID,
    ),
    "a line break in an option": (file('string id = 1 [(doc) = "a\nb"];'), ID),
    "oneof option": (file(f"oneof o {{ option (required) = true; {ID} }}"), f"oneof o {{ {ID} }}"),
    "label in a oneof": (file(f"oneof o {{ optional {ID} }}"), f"oneof o {{ {ID} }}"),
    "empty oneof": (file(f"{ID} oneof o {{ }}"), ID),
    "enum options": (
        file("E e = 1; enum E { option (x) = 1; option allow_alias = true; A = 0 [(y) = {z: 1}]; }"),
        "E e = 1; enum E { A = 0; }",
    ),
    "aliases unannounced": (
        file("E e = 1; enum E { A = 0; B = 0x0; }"),
        "E e = 1; enum E { option allow_alias = true; A = 0; B = 0; }",
    ),
    "zero is not first": (file("E e = 1; enum E { B = 1; A = 0; }"), "E e = 1; enum E { A = 0; B = 1; }"),
    "packed text": (file("repeated string id = 1 [packed = true];"), "repeated string id = 1;"),
    "proto3 default": (file('string id = 1 [default = "a"];'), ID),
    "misquoted defaults": (
        file('optional bytes b = 1 [default = ab]; optional int32 n = 2 [default = "5"];', P2),
        '/*2*/ optional bytes b = 1 [default = "ab"]; optional int32 n = 2 [default = 5];',
    ),
    "no labels": (file(ID, P2), f"/*2*/ optional {ID}"),
    "reserved and used": (file(f'{ID} reserved 1, 3 to max; reserved "id"; extensions 9 to 11;'), ID),
    "service": (
        file(ID, after="service S { rpc R (Gone) returns (stream Gone) { option (h) = {a: 1}; } }"),
        ID,
    ),
    "extension": (file(ID, after="extend google.protobuf.FieldOptions { Gone gone = 7; }"), ID),
    "import of options": (file(ID, f'{P3} import "buf/validate/validate.proto";'), ID),
    "Apicurio's options": (
        file('string id = 1 [(metadata.metadata_key) = "a"];', f'{P3} import "metadata/metadata.proto";'),
        ID,
    ),
    "import twice": (file(ID, P3 + 'import "google/protobuf/any.proto";' * 2), ID),
    **{
        f"{name} unimported": (file(f".{name} v = 1;"), f"{name} v = 1;")
        for name in ("google.protobuf.Timestamp", "confluent.type.Decimal", "google.type.Decimal")
    },
}


@pytest.mark.parametrize("role", ["writer", "reader"])
@pytest.mark.parametrize("kind", HELD)
def test_what_does_not_affect_the_bytes_is_ignored(kind, role, capfd):
    held, plain = HELD[kind]
    assert PROTOBUF.parse(Source(held, "held"), role).identity == order(plain).identity
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "option",
    [
        '(confluent.field_meta) = { tags: ["PII", "X"], '
        'params: [{key: "a", value: "b"}, {value: "g", key: "unit"}] }',
        '(.confluent.field_meta).params = { key: "unit" value: "g" }, '
        '(confluent.field_meta).tags = ["PII", "X"]',
        "(confluent.field_meta) = { params < key: 'unit'; value: 'g' > tags: 'PII' tags: 'X' doc: 'unit' }",
    ],
)
def test_confluents_field_option_in_each_spelling(option):
    field = parse(file(f"int32 a = 1 [{option}];")).events[0].fields[1]
    assert (field.unit, field.tags) == ("g", ("PII", "X"))


@pytest.mark.parametrize(
    "names", ["ship_to = 1; string shipTo = 2", 'ship_to = 1 [json_name = "shipTo"]; string shipTo = 2']
)
def test_fields_whose_json_names_clash_keep_their_own(names):
    schema = parse(file(f"string {names};"))
    body = schema.encode({"ship_to": "a", "shipTo": "b"}, Framing.NONE)
    assert body == block(1, b"a") + block(2, b"b")
    assert run(schema, schema, body + block(1, b"c"), selection=True)[1] == {"ship_to": "c", "shipTo": "b"}


def test_enums_may_share_symbols_as_in_java():
    enums = "enum A { NONE = 0; ON = 1; on = 2; } enum B { ON = 5; NONE = 6; }"
    schema = parse(file("A a = 1; B b = 2;", after=enums))
    assert run(schema, schema, number(1, 2) + number(2, 5), selection=True)[1] == {"a": "on", "b": "ON"}
    assert refusal(schema, schema, number(2, 0)) == "UNKNOWN_ENUM_SYMBOL $.b"
    closed = parse(file("optional B b = 2 [default = NONE];", P2, enums))
    assert closed.shape.fields["b"].fallback == "NONE"


def test_a_oneof_may_share_its_members_name():
    assert parse(file(f"oneof id {{ {ID} }}")).events[0].fields[1].oneof == "id"


def test_an_editions_features_and_a_groups_fields_still_count():
    fields = (
        "int32 a = 1 [(x) = 1, features.field_presence = LEGACY_REQUIRED, features.(y).z = 1]; Order b = 2;"
    )
    edition = parse(file(fields, 'edition = "2023"; option features.message_encoding = DELIMITED;'))
    assert [(each.required, each.type) for each in edition.events[0].fields.values()] == [
        (True, "int32"),
        (False, "group"),
    ]
    grouped = parse(file("repeated group Line = 1 [(gone) = 1] { optional int32 n = 2 [(gone) = 1]; }", P2))
    assert list(grouped.shape.fields["line"].shape.item.fields) == ["n"]


def test_damaged_text_loads_or_is_refused_with_a_reason(capfd):
    random, outcomes = Random(12), set()
    for held, _ in [*HELD.values()] * 8:
        tokens = re.findall(r"\w+|\W", held)
        tokens[random.randrange(len(tokens))] = random.choice(["", "", *tokens])
        try:
            outcomes.add(PROTOBUF.parse(Source("".join(tokens), "held"), "writer").shape.kind)
        except ContractError as error:
            outcomes.add(str(error)[:4])
    assert outcomes == {Kind.RECORD, "held"}
    assert capfd.readouterr().err == ""


def test_only_a_writer_is_forgiven_a_bad_default():
    source = Source(file("\noptional int32 a = 1 [default = lots];", P2), "held")
    assert list(PROTOBUF.parse(source, "writer").shape.fields) == ["a"]
    with pytest.raises(ContractError, match="held, line 2: Expected integer"):
        PROTOBUF.parse(source, "reader")


@pytest.mark.parametrize("role", ["writer", "reader"])
@pytest.mark.parametrize(
    ("held", "complaint"),
    [
        (file("int32 a = 1 [(x) = {\n\n}];\nint32 b = 1;"), "line 4: Field number 1 has already been used"),
        (file("/*\n*/ Gone a = 1;"), 'line 2: "Gone" is not defined'),
        (file("option (x) = 1\nint32 a = 1;"), 'line 2: Expected ";"'),
        (file("reserved 2\nint32 a = 1;"), 'line 2: Expected ";"'),
        (file(ID, f'{P3} option go_package = "a"\n'), 'line 2: Expected ";"'),
        (file(ID, after="service S {\nmessage Lost {}"), "missing '}'"),
        (file("int32 a = 1 [(x) = 1;\nint32 b = 2;"), "line 1: Expected"),
        (file("E e = 1; enum E {}"), "at least one value"),
        (file("enum E { A = 0; A = 1; }"), '"A" is already defined'),
    ],
)
def test_what_leaves_the_bytes_in_doubt_is_refused_at_its_line(held, complaint, role):
    with pytest.raises(ContractError, match=complaint):
        PROTOBUF.parse(Source(held, "held"), role)


def reference(name, proto, *references):
    return name, Source(proto, name, references)


def test_a_type_is_found_in_any_reference():
    cart = reference(
        "cart.proto", f'{P3} import "money.proto"; message Cart {{}}', reference("money.proto", MONEY)
    )
    unused = reference("other.proto", f"{P3} message Order {{}}")
    for imports in ("", 'import "cart.proto";'):
        schema = parse(file("Cart c = 1; map<string, Money> m = 2;", P3 + imports), references=(unused, cart))
        assert list(schema.shape.fields["m"].shape.item.fields) == ["cents"]
        assert dict(schema.bundle().references).keys() - {"money.proto"} == {"cart.proto"}


def test_one_text_under_two_names_is_one_file():
    references = (reference("a.proto", MONEY), reference("shop/a.proto", MONEY))
    schema = parse(
        file("Money m = 1;", f'{P3} import "a.proto"; import "shop/a.proto";'), references=references
    )
    assert list(schema.shape.fields["m"].shape.fields) == ["cents"]


def test_a_projects_own_file_beats_glues():
    name, fields = "additionalTypes/decimal.proto", "additionalTypes.Decimal d = 1;"
    own = reference(name, 'syntax = "proto3"; package additionalTypes; message Decimal { string text = 1; }')
    for references, expected in [((), ["units", "fraction", "precision", "scale"]), ((own,), ["text"])]:
        schema = parse(file(fields, f'{P3} import "{name}";'), references=references)
        assert list(schema.shape.fields["d"].shape.fields) == expected


def test_descriptors_are_forgiven_as_text_is_and_text_may_import_them():
    descriptor = FileDescriptorProto(name="m.proto", package="shop", dependency=["validate/validate.proto"])
    money = descriptor.message_type.add(name="Money")
    for position, name in enumerate(["in_cents", "inCents"], 1):
        money.field.add(name=name, number=position, type="TYPE_INT64", label="LABEL_OPTIONAL")
    descriptor.service.add(name="S").method.add(name="M", input_type=".Gone", output_type=".Gone")
    encoded = reference("m.proto", base64.b64encode(descriptor.SerializeToString()).decode())
    schema = parse(file("Money m = 1;", f'{P3} import "m.proto";'), references=(encoded,))
    assert list(schema.shape.fields["m"].shape.fields) == ["in_cents", "inCents"]


def test_indexes_point_through_public_imports():
    events = reference("events.proto", file(ID, f"{P3} message Ping {{}}"))
    inner = reference("inner.proto", f'{P3} import public "events.proto";', events)
    wrapper = parse('syntax = "proto3"; import public "inner.proto";', "Order", (inner,))
    converted = run(order(ID), wrapper, b"\x00" + block(1, b"a"), framing=Framing.CONFLUENT, prefix=b"")[0]
    assert converted == b"\x02\x02" + block(1, b"a")
    assert refusal(wrapper, order(ID), converted, framing=Framing.CONFLUENT) is None
    assert refusal(wrapper, order(ID), b"\x00", framing=Framing.CONFLUENT) == "TYPE_MISMATCH $"


@pytest.mark.parametrize(("old", "new"), [(MAP, PAIRS), (PAIRS, MAP)])
def test_a_map_is_its_list_of_entries(old, new):
    body, as_read = (
        block(2, block(1, b"k") + number(2, 7)),
        {MAP: {"k": 7}, PAIRS: [{"key": "k", "value": 7}]},
    )
    assert run(order(old), order(new), body, selection=True, prefix=b"")[:2] == (body, {"tags": as_read[new]})
    assert PROTOBUF.risks(order(old), order(new)) == []
    wide = order(old.replace("int32", "int64"))
    assert refusal(wide, order(new), block(2, number(2, 2**40))).startswith("TYPE_MISMATCH $.tags[")
    (risk,) = PROTOBUF.risks(wide, order(new))
    example = PROTOBUF.example(wide, order(new), risk.path, "ignore")
    assert refusal(wide, order(new), wide.encode(example, Framing.NONE))


@pytest.mark.parametrize("old", [MAP, PAIRS, SPELLED], ids=["map", "pairs", "spelled"])
@pytest.mark.parametrize("new", [MAP, PAIRS, SPELLED], ids=["map", "pairs", "spelled"])
def test_repairs_keep_a_map_in_any_spelling(tmp_path, old, new):
    old, new = text(f"string n = 1; {old}"), text(f"int32 n = 1; {new}")
    guard = guard_for(tmp_path, old, new, output="reader", repairs=[{"field": "n", "cast": True}])
    tags = block(2, block(1, b"k") + number(2, 7))
    verdict = guard.check(confluent(1, b"\x00" + block(1, b"5") + tags))
    assert verdict.value == confluent(2, b"\x00" + number(1, 5) + tags)


@pytest.mark.parametrize("old", [MAP, PAIRS, SPELLED], ids=["map", "pairs", "spelled"])
@pytest.mark.parametrize("new", [MAP, PAIRS, SPELLED], ids=["map", "pairs", "spelled"])
def test_repairs_reach_a_maps_values_as_the_reader_spells_it(tmp_path, old, new):
    repair = {"field": "tags[*].value" if new is PAIRS else "tags[*]", "cast": True}
    guard = guard_for(
        tmp_path, text(old.replace("int32", "string")), text(new), output="reader", repairs=[repair]
    )
    verdict = guard.check(confluent(1, b"\x00" + block(2, block(1, b"k") + block(2, b"7"))))
    assert verdict.value == confluent(2, b"\x00" + block(2, block(1, b"k") + number(2, 7))), verdict.fault


@pytest.mark.parametrize(
    ("kind", "printed", "number"),
    [
        ("confluent.type.Decimal", {"value": "BNI=", "precision": 4, "scale": 2}, "12.34"),
        ("confluent.type.Decimal", {}, "0"),
        ("google.type.Decimal", {"value": "-1.50"}, "-1.50"),
    ],
)
def test_decimals_as_console_consumers_print_them(kind, printed, number):
    schema = order(f"{kind} one = 1; repeated {kind} many = 2; map<string, {kind}> named = 3;")
    sample = {"one": printed, "many": [printed], "named": {"k": printed}}
    record = run(schema, schema, schema.encode(sample, Framing.NONE), selection=True)[1]
    assert [str(each) for each in (record["one"], *record["many"], record["named"]["k"])] == [number] * 3
    assert schema.encode({"one": {"amount": 1}}, Framing.NONE).path == "$.one"


SUBJECTS = {
    "lax text": (
        file(
            f"""string id = 1 [(confluent.field_meta) = {{doc: "a"}}, (gone) = [1]]; string i_d = 3;
            string iD = 4; repeated TagsEntry tags = 2; confluent.type.Decimal fee = 5; {ENTRY}""",
            f'{P3} import "gone.proto";',
        ),
        {},
    ),
    "no import line": (file(f"{ID} Money total = 2;"), {"money.proto": MONEY}),
    "wrapper": ('syntax = "proto3"; import public "order.proto";', {"order.proto": file(ID)}),
}


@pytest.mark.parametrize("kind", SUBJECTS)
def test_such_a_schema_is_the_reader_that_init_writes(tmp_path, kind, fake):
    held, references = SUBJECTS[kind]
    for name, proto in references.items():
        fake.add(name, proto, "PROTOBUF")
    writer = fake.add("orders-value", held, "PROTOBUF", [(name, name, 1) for name in references])
    message = base64.b64encode(confluent(writer, b"\x00" + block(1, b"o-1"))).decode()
    (tmp_path / "messages.jsonl").write_text(json.dumps({"value": message}))
    for command in (
        ["init", "--subject", "orders-value", "--dir", "made"],
        ["check", "made"],
        ["register", "made"],
        ["validate", "made", "--messages", "messages.jsonl"],
    ):
        result = cli(*command, "--registry-url", fake.url, cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr
    assert "1 accepted" in result.stdout
    (clean,) = fake.under("orders.clean-value")
    assert clean.id == writer
