"""What `cdc: debezium` makes of rules, repairs and events without a key."""

import pytest

from stream_guard import Guard
from stream_guard.errors import ContractError, UnreadableSchema
from stream_guard.guard.router import SchemaPending
from tests.cdc.events import KEY, Stream, avro_schema, columns, in_every_format
from tests.support.contracts import avro_message, avro_record, confluent, write_contract

UNAVAILABLE = "__debezium_unavailable_value"
TABLE = columns(id=int, email=str, balance=int)
GOOD, BAD = {"id": 1, "email": "a@b", "balance": 5}, {"id": 1, "email": "", "balance": -5}


def with_rule(folder, wire, expr, **keys):
    stream = Stream(folder, wire, [TABLE])
    guard = stream.guard(1, rules=[{"name": "it", "expr": expr}], **{"cdc": "debezium", **keys})
    return lambda op, before=None, after=None: guard.check(stream.event(1, op, before, after), KEY).reason


@in_every_format
@pytest.mark.parametrize(
    "expr",
    [
        "record.after.email.contains('@')",
        "record['after'].balance > 0 && record.after.id > 0",
        "has(record.after.email) && record.after.email != ''",
        "record.op == 'r' || record.after.balance > 0",
    ],
)
def test_a_rule_on_the_row_passes_over_deletes_and_truncates(tmp_path, wire, expr):
    reason = with_rule(tmp_path, wire, expr)
    assert [reason("c", None, GOOD), reason("d", BAD), reason("t")] == [None] * 3
    assert [reason("c", None, BAD), reason("u", GOOD, BAD), reason("u", GOOD)] == ["RULE_FAILED"] * 3


@in_every_format
def test_without_cdc_a_rule_keeps_its_meaning(tmp_path, wire):
    assert with_rule(tmp_path, wire, "record.after.balance > 0", cdc=None)("d", GOOD) == "RULE_FAILED"


@in_every_format
def test_a_rule_on_both_rows_holds_where_both_are_there(tmp_path, wire):
    reason = with_rule(tmp_path, wire, "record.after.balance >= record.before.balance")
    assert [reason("c", None, BAD), reason("u", None, BAD), reason("d", GOOD)] == [None] * 3
    assert (reason("u", BAD, GOOD), reason("u", GOOD, BAD)) == (None, "RULE_FAILED")


@in_every_format
@pytest.mark.parametrize(
    "expr",
    [
        "record.op == 'd' ? record.before.balance < 0 : record.after.balance > 0",
        "record.after == null ? record.before.balance < 0 : record.after.balance > 0",
        "record.after.balance > 0 && (record.op != 'd' || record.before.balance < 0)",
    ],
)
def test_what_a_rule_says_of_deletes_still_holds(tmp_path, wire, expr):
    reason = with_rule(tmp_path, wire, expr)
    assert (reason("d", BAD), reason("d", GOOD)) == (None, "RULE_FAILED")


def test_an_absent_row_excuses_no_other_error(tmp_path):
    reason = with_rule(
        tmp_path, "avro", "record.op == 'c' ? int(record.after.email) > 0 : record.before.id > 0"
    )
    assert reason("c", None, GOOD) == "RULE_FAILED"


@in_every_format
@pytest.mark.parametrize("row", ["after.", "before.", ""])
def test_a_repair_applies_to_both_rows(tmp_path, wire, row):
    stream = Stream(tmp_path, wire, [TABLE, columns(id=int, email=str, balance_cents=str)])
    repairs = [
        {"field": f"{row}balance", "rename_from": "balance_cents"},
        {"field": f"{row}balance", "cast": True},
        {"field": f"{row}email", "set": f"record.{row or 'after.'}email + ' of record.after'"},
    ]
    guard = stream.guard(1, cdc="debezium", repairs=repairs)
    old, new = ({"id": 1, "email": name, "balance_cents": cents} for name, cents in (("a", "5"), ("b", "7")))
    before = {"id": 1, "email": "a of record.after", "balance": 5}
    after = {"id": 1, "email": "b of record.after", "balance": 7}
    for op, written, read in (("u", (old, new), (before, after)), ("d", (old, None), (before, None))):
        record = stream.read(guard.check(stream.event(2, op, *written), KEY))
        assert (record["before"], record.get("after")) == read


def test_a_repair_of_its_own_for_the_other_row_wins(tmp_path):
    stream = Stream(tmp_path, "avro", [TABLE])
    repairs = [{"field": "after.balance", "set": "1"}, {"field": "before.balance", "set": "2"}]
    guard = stream.guard(1, cdc="debezium", repairs=repairs)
    record = stream.read(guard.check(stream.event(1, "u", GOOD, GOOD), KEY))
    assert (record["before"]["balance"], record["after"]["balance"]) == (2, 1)


def test_without_cdc_a_repair_keeps_to_its_row(tmp_path):
    stream = Stream(tmp_path, "avro", [TABLE])
    guard = stream.guard(1, repairs=[{"field": "after.balance", "set": "1"}])
    assert stream.read(guard.check(stream.event(1, "u", GOOD, GOOD), KEY))["before"] == GOOD


@in_every_format
@pytest.mark.parametrize("action", [{"cast": True}, {"set": "int(record.after.balance)"}])
def test_the_blanks_of_a_delete_fail_no_repair(tmp_path, wire, action):
    stream = Stream(tmp_path, wire, [TABLE, columns(id=int, email=str, balance=str)])
    guard = stream.guard(1, cdc="debezium", repairs=[{"field": "after.balance", **action}])
    blank, wrong = {"id": 1, "email": "", "balance": ""}, {"id": 1, "email": "", "balance": "8,00"}
    assert stream.read(guard.check(stream.event(2, "d", blank), KEY))["before"].get("balance", 0) == 0
    assert guard.check(stream.event(2, "d", wrong), KEY).reason == "CONVERSION_FAILED"
    if wire != "protobuf":  # It does not write an empty string.
        assert guard.check(stream.event(2, "c", None, blank), KEY).reason == "CONVERSION_FAILED"


@in_every_format
def test_only_truncates_and_logical_messages_pass_without_a_key(tmp_path, wire):
    stream = Stream(tmp_path, wire, [TABLE])
    guard = stream.guard(1, cdc="debezium", key={"required": True})
    values = {op: stream.event(1, op, None, GOOD if op == "c" else None) for op in "tmcd"}
    values |= {"tombstone": None, "junk": b"\x00\x00\x00\x00\x01junk", "cut": values["t"][:-1]}
    faults = {name: guard.check(value).fault for name, value in values.items()}
    assert [name for name, fault in faults.items() if fault is None] == ["t", "m"]
    assert {(fault.reason, fault.part) for fault in faults.values() if fault} == {("MISSING_FIELD", "key")}
    assert [name for name, value in values.items() if guard.truncates(value, None)] == ["t"]

    released = stream.guard(1, key={"required": True})
    assert released.check(values["t"]).reason == "MISSING_FIELD"
    assert not released.truncates(values["t"], None)


@in_every_format
def test_a_truncate_that_the_contract_refuses_is_still_one(tmp_path, wire):
    stream = Stream(tmp_path, wire, [TABLE])
    rules = [{"name": "keep", "expr": "record.op != 't'"}]
    guard = stream.guard(1, cdc="debezium", key={"required": True}, rules=rules)
    assert guard.check(truncate := stream.event(1, "t")).reason == "RULE_FAILED"
    assert guard.truncates(truncate, None)


def test_a_truncate_cannot_be_told_without_its_schema(tmp_path, fake):
    schema = avro_schema(TABLE)
    known = fake.add("orders.raw-value", schema)
    unreadable = fake.add("orders.raw-value", {"type": "record", "name": "E", "fields": [{"name": "op"}]})
    contract = write_contract(tmp_path, {"r.avsc": schema}, reader="r.avsc", cdc="debezium")
    guard = Guard.from_file(contract, registry_url=fake.url)
    truncate = avro_message(known, schema, {"op": "t"})
    for value in (truncate, confluent(unreadable, b"\x02t")):
        with pytest.raises(SchemaPending) as pending:
            guard.truncates(value, None)
        pending.value.fetch()
    assert guard.truncates(truncate, None)
    with pytest.raises(UnreadableSchema):
        guard.truncates(confluent(unreadable, b"\x02t"), None)


def test_a_reader_of_flattened_rows_is_refused(tmp_path):
    contract = write_contract(tmp_path, {"r.avsc": avro_record(id="long")}, reader="r.avsc", cdc="debezium")
    with pytest.raises(ContractError, match="flattened rows"):
        Guard.from_file(contract)


@in_every_format
@pytest.mark.parametrize(
    "expr", ["record.after.email.contains('@')", "record.after == null || size(record.after.email) == 3"]
)
def test_a_rule_does_not_judge_the_placeholder_of_a_large_column(tmp_path, wire, expr):
    reason = with_rule(tmp_path, wire, f"({expr}) && record.after.balance > 0")
    rows = [row | {"email": UNAVAILABLE} for row in (GOOD, BAD)]
    assert [reason("u", None, row) for row in rows] == [None, "RULE_FAILED"]
    assert with_rule(tmp_path, wire, f"record.after.email != '{UNAVAILABLE}'")("u", None, rows[0])


@in_every_format
def test_a_repair_leaves_the_placeholder_for_consumers_to_find(tmp_path, wire):
    stream = Stream(tmp_path, wire, [TABLE])
    guard = stream.guard(1, cdc="debezium", repairs=[{"field": "email", "set": "record.after.email + '!'"}])
    verdict = guard.check(stream.event(1, "u", GOOD, GOOD | {"email": UNAVAILABLE}), KEY)
    assert [stream.read(verdict)[row]["email"] for row in ("before", "after")] == ["a@b!", UNAVAILABLE]


@in_every_format
def test_a_rule_on_the_key_holds_for_a_truncate(tmp_path, wire):
    stream = Stream(tmp_path, wire, [TABLE])
    rules = [{"name": "own", "expr": "key == string(record.after.id)"}]
    guard = stream.guard(1, cdc="debezium", key={"required": True, "format": "string"}, rules=rules)
    messages = [(("t",), None), (("d", GOOD), b"2"), (("c", None, GOOD), KEY), (("c", None, GOOD), b"2")]
    reasons = [guard.check(stream.event(1, *event), key).reason for event, key in messages]
    assert reasons == [None, None, None, "RULE_FAILED"]
