"""CSV messages and files."""

import csv
import io
from decimal import Decimal

import pytest

from stream_guard import ContractError
from stream_guard.formats.draft import Repaired
from stream_guard.formats.json_schema import CSV
from stream_guard.formats.json_schema.table import read_csv
from stream_guard.shape import Rows
from stream_guard.verdict import MAX_ITEMS, Fault
from tests.json_schema.schemas import (
    INTEGER,
    NUMBER,
    ORDER,
    STRING,
    array,
    closed,
    guard,
    obj,
    outcome,
    parse,
    resolver,
)

CLEAN = "order_id,amount_cents\no-1,800\no-2,900\n"
ROWS = [{"order_id": "o-1", "amount_cents": 800}, {"order_id": "o-2", "amount_cents": 900}]


def read(text, schema=ORDER, **options):
    """The rows, or the fault."""
    data = text if isinstance(text, bytes) else text.encode()
    reading = resolver(schema, wire=CSV, selection=True, **options).run(data, 0)
    return reading if isinstance(reading, Fault) else reading[1]


@pytest.mark.parametrize("top", ["", "Orders\n\n", "sep=;\n"])
def test_spaces_after_the_separators_are_padding_if_the_header_has_them(top):
    schema = obj(n=INTEGER, name=STRING, note={"type": ["string", "null"]}, tags=array(STRING))
    padded = top + 'n; "name"; note; tags\n1; "Lee; Al"; ; "[""a""]"\n2; Bo; " x"; \n'
    assert read(padded, schema) == [
        {"n": 1, "name": "Lee; Al", "note": None, "tags": ["a"]},
        {"n": 2, "name": "Bo", "note": " x"},
    ]
    assert read(top + "n;name; note\n1; Al; x\n", schema) == [{"n": 1, "name": " Al", "note": " x"}]


def test_columns_are_found_by_name(tmp_path):
    orders = guard(tmp_path, format="csv")
    moved = b"order_id,promo_code,amount_cents\no-1,SPRING,800\no-2,,900\n"
    assert orders.check(CLEAN.encode()).outcome == "accepted"
    assert orders.check(moved).value == moved
    twice = orders.check(b"order_id,amount_cents,amount_cents\no-1,800,800\n")
    assert (twice.reason, twice.path) == ("DUPLICATE_FIELD", "$.amount_cents")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" * 80 + CLEAN.replace("\n", "\n\n  \n"),
        ",\n" + CLEAN.replace("\n", "\n,\n"),
        ";\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeffsep=:\r\n" + CLEAN.replace(",", ":"),
        "Orders of December\n\n" + CLEAN,
        "Orders,\n" + CLEAN,
        "Orders, December\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("order_id,amount_cents", " Order ID , AMOUNT_CENTS "),
        CLEAN.replace("order_id,amount_cents", '"orderId", "Amount-Cents"'),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("cents\n", "cents,,\n"),
        CLEAN.replace("800", '" 800 "'),
        "amount_cents,order_id\n800,o-1\n900,o-2",
    ],
)
def test_text_as_people_save_it_gives_the_clean_rows(text):
    rows = read(text, closed(ORDER))
    assert rows == ROWS
    assert type(rows) is Rows


@pytest.mark.parametrize(
    ("text", "expected", "words"),
    [
        (
            CLEAN + "o-3,x\n",
            "TYPE_MISMATCH $[2].amount_cents",
            "row 3, column amount_cents: expected integer",
        ),
        (CLEAN + 'o-3,"8,00"\n', "TYPE_MISMATCH $[2].amount_cents", "decimals or thousands"),
        (CLEAN + "o-3,1.000\n", "TYPE_MISMATCH $[2].amount_cents", "decimals or thousands"),
        (CLEAN + "o-3,1.2E+11\n", "TYPE_MISMATCH $[2].amount_cents", "spreadsheet"),
        (CLEAN + "o-3,NULL\n", "TYPE_MISMATCH $[2].amount_cents", "left empty"),
        (CLEAN + "o-3,8.5\n", "TYPE_MISMATCH $[2].amount_cents", "found number"),
        (CLEAN + "o-3,\n", "MISSING_FIELD $[2].amount_cents", "the cell is empty"),
        (CLEAN + "o-3," + "9" * 1001, "LIMIT_EXCEEDED $[2].amount_cents", "digits"),
        (CLEAN + "o-3,8,00\n", "MALFORMED_PAYLOAD $[2]", "3 cells and the header names 2"),
        (CLEAN + "o-3\n", "MALFORMED_PAYLOAD $[2]", "cut short"),
        (CLEAN + '"o-3,1\n', "MALFORMED_PAYLOAD $[2]", "not closed"),
        ("order_id\no-1\n", "MISSING_FIELD $[0].amount_cents", "the header has no such column"),
        ("o-1,800\no-2,900\n", "MISSING_FIELD $[0].order_id", "the header has no such column"),
        ("hello", "MISSING_FIELD $.order_id", "the header has no column"),
        ("o-0,700\n" + CLEAN, "MALFORMED_PAYLOAD None", "may be a title or a record"),
        ("order_id,amount_cents,Order ID\n", "DUPLICATE_FIELD $.order_id", "columns 1 and 3"),
        ("order_id,amount_cents,x,x\n", "DUPLICATE_FIELD $[*]", "columns 3 and 4"),
        ("\n\n", "MALFORMED_PAYLOAD None", "no readable header"),
        (CLEAN.encode("utf-16"), "MALFORMED_PAYLOAD None", "UTF-8"),
        ("order_id\n" + "1\n" * (MAX_ITEMS + 1), "LIMIT_EXCEEDED None", "rows or columns"),
        ("," * MAX_ITEMS, "LIMIT_EXCEEDED None", "rows or columns"),
    ],
    ids=range(21),
)
def test_a_message_is_rejected_whole_with_its_cause(text, expected, words):
    fault = read(text)
    assert outcome(fault) == expected
    assert words in fault.detail


@pytest.mark.parametrize(
    ("schema", "cell", "value"),
    [
        (STRING, " 007 ", " 007 "),
        (STRING, "x" * 200_000, "x" * 200_000),
        (INTEGER, "+007", 7),
        (INTEGER, "800.0", 800),
        (INTEGER, "9" * 30, int("9" * 30)),
        ({"multipleOf": 0.01, **NUMBER}, "19.99", Decimal("19.99")),
        (NUMBER, "-.5e-1", Decimal("-0.05")),
        ({"type": "boolean"}, "TRUE", True),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": ["integer", "null"]}, "", None),
        ({"type": ["integer", "string"]}, "7", 7),
        ({"type": ["integer", "string"]}, "007", "007"),
        (array(INTEGER), '"[1, 2]"', [1, 2]),
        ({}, "7", "7"),
    ],
    ids=range(14),
)
def test_a_cell_is_typed_by_its_column(schema, cell, value):
    (row,) = read(f"id,x\na,{cell}\n", obj(id=STRING, x=schema))
    assert (row["x"], type(row["x"])) == (value, type(value))


@pytest.mark.parametrize("cell", ["1_000", "\u0668", "NaN", "inf", "0x10", "1 000", "."])
def test_only_plain_digits_are_a_number(cell):
    assert outcome(read(f"x\n{cell}\n", obj(x=NUMBER))) == "TYPE_MISMATCH $[0].x"


def test_a_header_alone_passes_and_an_empty_optional_cell_is_absent():
    assert read("order_id,amount_cents\n") == []
    assert read("a,b\n1,\n", obj(a=INTEGER, b=INTEGER)) == [{"a": 1}]


def test_names_that_differ_only_in_case_must_be_spelt_exactly():
    schema = obj(id=STRING, ID=INTEGER)
    assert read("ID,id\n1,1\n", schema) == [{"ID": 1, "id": "1"}]
    assert "could be" in read("Id\n1\n", schema).detail


def test_an_unknown_column_is_named_by_its_number_only():
    text = "order_id,secret,amount_cents\no-1,,800\no-2,,900\n"
    for fault in (read(text, closed(ORDER)), read(text, unknown_fields="reject")):
        assert (outcome(fault), fault.revealed_path) == ("UNKNOWN_FIELD $[0][*]", "$[0].secret")
        assert fault.detail.startswith("row 1, column 2:")
    warnings = resolver(ORDER, wire=CSV, unknown_fields="warn").run(text.encode(), 0)[3]
    assert [each.path for each in warnings] == ["$[0][*]"]


def test_a_repaired_message_is_quoted_correctly():
    awkward = 'a "b", c\r\nd\re'
    mender = resolver(ORDER, wire=CSV, prefix=b"", repaired=(("amount_cents",),))
    draft = mender.open(b"Order ID;Amount Cents;note\no-1;8,00;x,y\n", 0)
    assert draft.record == [{"order_id": "o-1", "amount_cents": "8,00", "note": "x,y"}]
    assert outcome(mender.close(draft)) == "TYPE_MISMATCH $[0].amount_cents"
    draft.record[0] |= {"amount_cents": Repaired(800), "promo_code": Repaired(awkward)}
    assert list(csv.reader(io.StringIO(mender.close(draft)[0].decode(), newline=""))) == [
        ["order_id", "amount_cents", "note", "promo_code"],
        ["o-1", "800", "x,y", awkward],
    ]
    draft.record[0]["order_id"] = Repaired("")
    assert outcome(mender.close(draft)) == "MISSING_FIELD $[0].order_id"


def test_a_view_has_the_readers_columns_and_defaults():
    view = closed(obj("price", price=NUMBER, currency={"default": "EUR", **STRING}))
    reading = resolver(view, wire=CSV, prefix=b"", project=True).run(b"new;price\nx;0.10\n", 0)
    assert reading[0] == b"price,currency\r\n0.10,EUR\r\n"


def test_a_file_gives_each_row_on_its_own_with_its_line():
    text = '\nOrders\norder_id;amount_cents\n"o\n1";800\n\no-2\no-3;x\n'
    items = list(read_csv(io.StringIO(text, newline=""), parse(ORDER).shape))
    assert [(line, row.reason if isinstance(row, Fault) else row) for line, row in items] == [
        (4, {"order_id": "o\n1", "amount_cents": 800}),
        (7, "MALFORMED_PAYLOAD"),
        (8, {"order_id": "o-3", "amount_cents": "x"}),
    ]


def test_samples_and_display():
    schema = parse(ORDER, wire=CSV)
    assert schema.decode(schema.encode(ROWS, None), 0, None) == (ROWS, None)
    rows, fault = schema.decode(CLEAN.encode() + b"o-3\n", 0, None)
    assert (rows, outcome(fault)) == (ROWS, "MALFORMED_PAYLOAD $[2]")
    assert schema.encode(7, None).reason == "TYPE_MISMATCH"


def test_the_schema_describes_one_row():
    with pytest.raises(ContractError, match="one row"):
        parse(array(ORDER), wire=CSV)
