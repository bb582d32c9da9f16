from datetime import UTC, datetime
from decimal import Decimal

import pytest

from stream_guard import ContractError, Guard
from tests.support.contracts import avro_message, avro_record, read_avro, write_contract


def array(items):
    return {"type": "array", "items": items}


def optional(kind):
    return {"type": ["null", kind], "default": None}


def decimal(scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": scale}


def timestamp(unit):
    return {"type": "long", "logicalType": f"timestamp-{unit}"}


class Repairing:
    """A guard for which id 1 is `writer` and id 2 is `reader`."""

    def __init__(self, folder, writer, reader, repairs, **keys):
        self.writer, self.reader = writer, reader
        schemas = [{"id": 1, "file": "w.avsc"}, {"id": 2, "file": "r.avsc"}]
        keys = {"schemas": schemas, "reader": "r.avsc", "output": "reader", "repairs": repairs, **keys}
        self.guard = Guard.from_file(write_contract(folder, {"w.avsc": writer, "r.avsc": reader}, **keys))

    def verdict(self, record):
        return self.guard.check(avro_message(1, self.writer, record))

    def result(self, record):
        verdict = self.verdict(record)
        if verdict.reason:
            return verdict.reason, verdict.path
        assert verdict.outcome == "converted"
        assert verdict.value[:5] == b"\0\0\0\0\2"
        return read_avro(self.reader, verdict.value)

    def risks(self):
        return {(risk.reason, risk.path) for risk in self.guard.risks(self.guard.schemas.versions[0])}


@pytest.fixture
def repairing(tmp_path):
    return lambda writer, reader, *repairs, **keys: Repairing(tmp_path, writer, reader, repairs, **keys)


def test_cast_converts_exactly_and_is_counted(repairing):
    case = repairing(
        avro_record(amount="string"), avro_record(amount="long"), {"field": "amount", "cast": True}
    )
    assert case.result({"amount": "800"}) == {"amount": 800}
    assert case.verdict({"amount": "800"}).repairs == ("cast:amount",)
    assert case.result({"amount": "8,00"}) == ("CONVERSION_FAILED", "$.amount")
    assert "8,00" not in case.verdict({"amount": "8,00"}).detail
    assert case.risks() == set()
    untouched = case.guard.check(avro_message(2, case.reader, {"amount": 800}))
    assert (untouched.outcome, untouched.repairs) == ("accepted", ())


def test_cast_reaches_into_lists_and_does_nothing_under_a_null_parent(repairing):
    def schema(qty):
        return avro_record(after=["null", avro_record("Row", items=array(avro_record("Item", qty=qty)))])

    case = repairing(schema("string"), schema("int"), {"field": "after.items[*].qty", "cast": True})
    assert case.result({"after": {"items": [{"qty": "2"}]}}) == {"after": {"items": [{"qty": 2}]}}
    assert case.result({"after": None}) == {"after": None}
    assert case.verdict({"after": None}).repairs == ()
    failed = case.result({"after": {"items": [{"qty": "2"}, {"qty": "two"}]}})
    assert failed == ("CONVERSION_FAILED", "$.after.items[1].qty")


def test_cast_of_bare_items(repairing):
    case = repairing(
        avro_record(ids=array("string")), avro_record(ids=array("long")), {"field": "ids[*]", "cast": True}
    )
    assert case.result({"ids": ["1", "2"]}) == {"ids": [1, 2]}
    assert case.result({"ids": ["1", "x"]}) == ("CONVERSION_FAILED", "$.ids[1]")


def test_cast_rescales_decimals_and_time_units(repairing):
    case = repairing(
        avro_record(cost=decimal(4), at=timestamp("micros")),
        avro_record(cost=decimal(2), at=timestamp("millis")),
        {"field": "cost", "cast": True},
        {"field": "at", "cast": True},
    )
    moment = datetime(2026, 1, 2, 3, 4, 5, 6000, UTC)
    assert case.result({"cost": Decimal("1.2500"), "at": moment}) == {"cost": Decimal("1.25"), "at": moment}
    assert case.result({"cost": Decimal("1.2501"), "at": moment}) == ("CONVERSION_FAILED", "$.cost")
    finer = moment.replace(microsecond=6001)
    assert case.result({"cost": Decimal("1.25"), "at": finer}) == ("CONVERSION_FAILED", "$.at")


def test_cast_leaves_null_and_a_change_of_unit_to_be_rejected(repairing):
    cast = {"field": "amount", "cast": True}
    case = repairing(avro_record(amount=["null", "string"]), avro_record(amount="long"), cast)
    assert case.result({"amount": None}) == ("NULL_NOT_ALLOWED", "$.amount")
    assert case.risks() == {("NULL_NOT_ALLOWED", "$.amount")}
    case = repairing(
        avro_record(amount={"type": "long", "unit": "roubles"}),
        avro_record(amount={"type": "int", "unit": "kopecks"}),
        cast,
    )
    assert case.verdict({"amount": 8}).reason in ("SEMANTIC_MISMATCH", "TYPE_MISMATCH")


def test_rename_keeps_the_data_where_a_default_would_hide_its_loss(repairing):
    case = repairing(
        avro_record(cust_id="string"),
        avro_record(customer_id={"type": "string", "default": ""}),
        {"field": "customer_id", "rename_from": "cust_id"},
        unknown_fields="reject",
    )
    assert case.result({"cust_id": "c1"}) == {"customer_id": "c1"}
    assert case.risks() == set()


def test_rename_converts_nothing_unless_a_cast_says_so(repairing):
    writer, reader = avro_record(amt="string"), avro_record(amount="long")
    rename = {"field": "amount", "rename_from": "amt"}
    case = repairing(writer, reader, rename)
    assert case.result({"amt": "800"}) == ("TYPE_MISMATCH", "$.amount")
    assert case.risks() == {("TYPE_MISMATCH", "$.amount")}
    case = repairing(writer, reader, {"field": "amount", "cast": True}, rename)
    assert case.result({"amt": "800"}) == {"amount": 800}
    assert case.risks() == set()


def test_repairs_work_inside_a_renamed_record(repairing):
    case = repairing(
        avro_record(cust=avro_record("Customer", id="string", nm="string")),
        avro_record(customer=avro_record("Customer", id="long", name="string", tier=optional("string"))),
        {"field": "customer.id", "cast": True},
        {"field": "customer.name", "rename_from": "nm"},
        {"field": "customer", "rename_from": "cust"},
    )
    assert case.result({"cust": {"id": "7", "nm": "Ann"}}) == {
        "customer": {"id": 7, "name": "Ann", "tier": None}
    }


def test_set_backfills_a_missing_field_from_the_record_as_written(repairing):
    expression = "record.store == 'berlin' && record.at >= timestamp('2002-01-01T00:00:00Z') ? 'EUR' : 'DEM'"
    case = repairing(
        avro_record(store="string", at=timestamp("millis")),
        avro_record(currency="string"),
        {"field": "currency", "when": "missing", "set": expression},
    )
    assert case.result({"store": "berlin", "at": datetime(2003, 1, 1, tzinfo=UTC)}) == {"currency": "EUR"}
    assert case.result({"store": "berlin", "at": datetime(1999, 1, 1, tzinfo=UTC)}) == {"currency": "DEM"}
    assert case.risks() == set()
    assert case.guard.check(avro_message(2, case.reader, {"currency": "USD"})).outcome == "accepted"


def test_set_when_null_leaves_other_values_alone(repairing):
    case = repairing(
        avro_record(qty=["null", "int"]),
        avro_record(qty="int"),
        {"field": "qty", "when": "is_null", "set": "1"},
    )
    assert [case.result({"qty": qty}) for qty in (None, 5)] == [{"qty": 1}, {"qty": 5}]
    assert case.verdict({"qty": 5}).repairs == ()


def test_set_converts_units_for_the_named_writers_only(repairing):
    case = repairing(
        avro_record(amount={"type": "long", "unit": "roubles"}),
        avro_record(amount={"type": "long", "unit": "kopecks"}),
        {"field": "amount", "set": "record.amount * 100", "writers": ["w.avsc"]},
    )
    assert case.result({"amount": 8}) == {"amount": 800}
    assert case.result({"amount": 2**62}) == ("CONVERSION_FAILED", "$.amount")
    assert case.guard.check(avro_message(2, case.reader, {"amount": 800})).outcome == "accepted"


def test_every_set_sees_the_record_before_any_repair(repairing):
    schema = avro_record(a="long", b="long")
    case = repairing(
        schema, schema | {"doc": "r"}, {"field": "a", "set": "record.b"}, {"field": "b", "set": "record.a"}
    )
    verdict = case.verdict({"a": 1, "b": 2})
    assert read_avro(schema, verdict.value) == {"a": 2, "b": 1}


def test_a_repaired_record_is_judged_again(repairing):
    case = repairing(
        avro_record(amount="string"),
        avro_record(amount="long", id={"type": "string", "logicalType": "uuid"}),
        {"field": "amount", "cast": True},
        {
            "field": "id",
            "when": "missing",
            "set": "record.amount == '1' ? 'no' : '%s'" % ("0" * 8 + "-0000" * 4 + "0" * 8),
        },
        rules=[{"name": "positive", "expr": "record.amount > 0"}],
    )
    assert case.result({"amount": "1"}) == ("INVALID_VALUE", "$.id")
    assert case.verdict({"amount": "-5"}).reason == "RULE_FAILED"
    assert case.verdict({"amount": "5"}).outcome == "converted"


MIXED = avro_record(price=["null", "int", "long", "string"])


def test_make_cols(repairing):
    reader = avro_record(
        price_int=["null", "int"], price_long=["null", "long"], price_string=["null", "string"]
    )
    case = repairing(MIXED, reader, {"field": "price", "choice": "make_cols"}, unknown_fields="reject")
    empty = dict.fromkeys(("price_int", "price_long", "price_string"))
    assert case.result({"price": "8 EUR"}) == empty | {"price_string": "8 EUR"}
    assert case.result({"price": ("long", 8)}) == empty | {"price_long": 8}
    assert case.result({"price": ("int", 8)}) == empty | {"price_int": 8}
    assert case.result({"price": None}) == empty
    assert case.risks() == set()


def test_make_cols_without_a_column_for_the_type(repairing):
    case = repairing(
        MIXED, avro_record(price_long=optional("long")), {"field": "price", "choice": "make_cols"}
    )
    assert case.result({"price": "8 EUR"}) == ("CONVERSION_FAILED", "$.price")
    assert case.risks() == {("CONVERSION_FAILED", "$.price")}


def test_make_struct(repairing):
    struct = avro_record("Price", long=["null", "long"], string=["null", "string"])
    case = repairing(MIXED, avro_record(price=["null", struct]), {"field": "price", "choice": "make_struct"})
    assert case.result({"price": "8 EUR"}) == {"price": {"long": None, "string": "8 EUR"}}
    assert case.result({"price": 8}) == {"price": {"long": 8, "string": None}}
    assert case.result({"price": None}) == {"price": None}


def test_project_keeps_one_type(repairing):
    writer, project = avro_record(price=["long", "string"]), {"field": "price", "choice": "project:long"}
    case = repairing(writer, avro_record(price=["null", "long"]), project)
    assert [case.result({"price": price}) for price in (8, "8")] == [{"price": 8}, {"price": None}]
    case = repairing(writer, avro_record(price="long"), project)
    assert case.result({"price": "8"}) == ("CONVERSION_FAILED", "$.price")


def test_types_keeps_a_repair_to_its_events(repairing):
    def events(kind):
        return [avro_record("shop.Paid", amount=kind), avro_record("shop.Refunded", amount=kind)]

    case = repairing(events("string"), events("long"), {"field": "amount", "cast": True, "types": ["Paid"]})
    assert case.result(("shop.Paid", {"amount": "8"})) == {"amount": 8}
    assert case.result(("shop.Refunded", {"amount": "8"})) == ("TYPE_MISMATCH", "$.amount")
    assert case.risks() == {("TYPE_MISMATCH", "$.amount")}


@pytest.mark.parametrize(
    ("written", "read"), [({}, {"aliases": ["sum"]}), ({"field-id": 1}, {"field-id": 1})]
)
def test_a_repair_leaves_alone_the_same_field_of_another_event_under_another_name(repairing, written, read):
    def refunded(**field):
        return {"type": "record", "name": "shop.Refunded", "fields": [{"type": "long", **field}, note]}

    note = {"name": "note", "type": "string"}
    case = repairing(
        [avro_record("shop.Paid", amount="string"), refunded(name="sum", **written)],
        [avro_record("shop.Paid", amount="long"), refunded(name="amount", default=0, **read)],
        {"field": "amount", "cast": True, "types": ["Paid"]},
        {"field": "note", "set": "'seen'", "types": ["Refunded"]},
    )
    assert case.result(("shop.Refunded", {"sum": 8, "note": ""})) == {"amount": 8, "note": "seen"}


@pytest.mark.parametrize(
    ("repair", "message"),
    [
        ({"field": "amuont", "cast": True}, "did you mean amount"),
        ({"field": "amount", "set": "record.stoer"}, "stoer"),
        ({"field": "amount", "set": "[1]"}, "cannot become long"),
        ({"field": "amount", "choice": "make_cols"}, "amount_long"),
        ({"field": "amount", "choice": "make_struct"}, "to be a record"),
        ({"field": "amount", "choice": "project:lng"}, "names no type"),
        ({"field": "amount", "cast": True, "types": ["Refund"]}, "no event type Refund"),
        ({"field": "amount", "cast": True, "set": "1"}, "exactly one of"),
        ({"field": "amount", "rename_from": "a.b"}, "not a path"),
    ],
)
def test_a_mistaken_repair_is_a_load_error(repairing, repair, message):
    with pytest.raises(ContractError, match=message):
        repairing(avro_record(amount="string", store="string"), avro_record(amount="long"), repair)


@pytest.mark.parametrize("branch", ["Credit", "Debit", "int", "long", "string", "Tier"])
def test_a_repair_keeps_a_value_in_its_branch_of_a_union(repairing, branch):
    tier = {"type": "enum", "name": "Tier", "symbols": ["PRO"]}
    union = [
        avro_record("Credit", cents="long"),
        avro_record("Debit", cents="long"),
        "int",
        "long",
        "string",
        tier,
    ]
    case = repairing(avro_record(old=union), avro_record(new=union), {"field": "new", "rename_from": "old"})
    value = {"cents": 5} if branch in ("Credit", "Debit") else 5 if branch in ("int", "long") else "PRO"
    assert case.verdict({"old": (branch, value)}).value == avro_message(
        2, case.reader, {"new": (branch, value)}
    )


def test_a_repair_does_not_pass_a_record_off_as_a_look_alike(repairing):
    credit, debit, fee = (avro_record(name, cents="long") for name in ("Credit", "Debit", "Fee"))
    reader = avro_record(new=[credit, debit])
    case = repairing(avro_record(old=fee), reader, {"field": "new", "rename_from": "old"})
    assert case.result({"old": {"cents": 5}}) == ("TYPE_MISMATCH", "$.new")
    case = repairing(
        avro_record(new=avro_record("Fee", cents="string")), reader, {"field": "new", "cast": True}
    )
    assert case.result({"new": {"cents": "5"}}) == ("CONVERSION_FAILED", "$.new")
    assert case.risks() == {("TYPE_MISMATCH", "$.new")}


def test_a_cast_gives_the_same_whatever_it_has_cast_before(repairing):
    writer, reader = (
        avro_record(n=["null", "boolean", "int", "string", "double"]),
        avro_record(n=optional("int")),
    )
    values = ["7", "x", 7, 2.0, 2.5, None, "4294967296", True, "-8", 1e300, "007"]

    def outcome(case, value):
        return case.result({"n": value}), case.verdict({"n": value}).repairs

    first = [outcome(repairing(writer, reader, {"field": "n", "cast": True}), value) for value in values]
    used = repairing(writer, reader, {"field": "n", "cast": True})
    assert [outcome(used, value) for value in values * 2] == first * 2
    assert first[:3] == [(({"n": 7}), ("cast:n",)), (("CONVERSION_FAILED", "$.n"), ()), ({"n": 7}, ())]
