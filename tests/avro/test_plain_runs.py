"""Runs of plain values are copied in one step, which must miss nothing that reading each would find."""

import pytest

from tests.avro.support import array, blob, judge, long, record

ITEM = record("Item", name="string", count="int")


@pytest.mark.parametrize("length", [*range(1, 20), 31, 32, 33, 63, 64, 65, 79, 80, 81, 127, 128, 129, 200])
def test_a_byte_that_is_not_utf8_is_found_wherever_it_stands(length):
    for at in range(length):
        text = b"a" * at + b"\xff" + b"a" * (length - at - 1)
        assert judge("string", "string", blob(text)) == ("MALFORMED_PAYLOAD", "$")
        body = long(2) + blob(b"a" * length) + blob(text) + long(0)
        assert judge(array("string"), array("string"), body) == ("MALFORMED_PAYLOAD", "$[1]")


@pytest.mark.parametrize(
    ("odd", "result"),
    [
        (blob("é".encode()) + long(1), blob("é".encode()) + long(1)),
        (blob(b"a") + b"\x82\x00", blob(b"a") + long(1)),
        (blob(b"a") + long(2**31), ("MALFORMED_PAYLOAD", "$[3].count")),
        (long(-1) + long(1), ("MALFORMED_PAYLOAD", "$[3].name")),
    ],
    ids=["not ASCII", "padded", "too wide", "negative length"],
)
def test_an_odd_item_among_plain_ones(odd, result):
    plain = blob(b"tea") + long(5)
    found = judge(array(ITEM), array(ITEM), long(2) + plain * 2 + long(3) + plain + odd + plain + long(0))
    assert found == (result if isinstance(result, tuple) else long(5) + plain * 3 + result + plain + long(0))


def test_items_whose_fields_change_places():
    turned = record("Item", count="int", name="string")
    body = long(2) + (blob(b"tea") + long(5)) * 2 + long(0)
    assert judge(array(ITEM), array(turned), body) == long(2) + (long(5) + blob(b"tea")) * 2 + long(0)
