from confluent_kafka import Message
from hypothesis import given
from hypothesis import strategies as st

from stream_guard.contract_file import load_contract
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Ledger
from stream_guard.deadletter.scan import Scan
from stream_guard.routing.headers import Letter, Origin, parse_letter
from stream_guard.verdict import Fault, Reason
from tests.support.contracts import EXAMPLES
from tests.support.dispatch import letter_block

CONTRACT = load_contract(EXAMPLES / "orders")
NAMES = st.sampled_from(
    [f"stream-guard.{each}" for each in ("version", "origin", "timestamp", "reason", "x")]
)
ORIGINS = [b"orders.raw/0/" + offset for offset in (b"77", b"x", b"x7", b"", b"9" * 18, b"9" * 19)]
VALUES = st.sampled_from([None, b"", b"1", b"2", b"-1", b"9" * 18, b"9" * 19, b"9" * 30, *ORIGINS])


@given(st.lists(st.tuples(st.integers(0, 8), st.tuples(NAMES, VALUES)), max_size=4), st.booleans())
def test_the_short_cut_agrees_with_the_whole_parser_whatever_is_forged(insertions, replacing):
    fault = Fault(Reason.TYPE_MISMATCH, "$.a", "not a long")
    blocks = [
        letter_block(Origin("orders.raw", 0, offset), 1000 + offset, "orders", fault) for offset in range(3)
    ]
    for block in blocks[1:]:
        for position, header in insertions:
            block[position : position + replacing] = [header]
    messages = [Message("orders.dlq", 0, at, headers=block) for at, block in enumerate(blocks)]

    scan = Scan(CONTRACT, Ledger("orders", "ledger", None), Filters())
    found = {dead.origin: (dead.timestamp, list(dead.headers)) for dead in scan.sift(messages)}
    letters = [each for each in map(parse_letter, blocks) if isinstance(each, Letter)]
    assert found == {each.origin: (each.timestamp, list(each.headers)) for each in reversed(letters)}
    assert scan.passed_over.unreadable == 3 - len(letters)
