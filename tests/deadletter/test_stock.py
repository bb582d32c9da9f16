"""The running count against a plain scan, through any history of letters, settlements and retention."""

from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest
from confluent_kafka import Message
from pyroaring import BitMap64

from stream_guard.contract_file import load_contract
from stream_guard.deadletter import stock
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Ledger, State, Stream
from stream_guard.deadletter.scan import Scan
from stream_guard.routing.dispatcher import letter_block
from stream_guard.routing.headers import cause_headers
from stream_guard.verdict import Fault, Reason
from tests.monitoring.traffic import shop_contract

REASONS = [Reason.MISSING_FIELD, Reason.TYPE_MISMATCH, Reason.RULE_FAILED]


class Topics:
    """Stands in for a TopicReader. None in a partition is a marker or an aborted record."""

    cluster = SimpleNamespace(partition_count=lambda _: 1)

    def __init__(self):
        self.letters, self.starts, self.entries = {0: [], 1: []}, {0: 0, 1: 0}, []

    @property
    def held(self):
        return {number: range(self.starts[number], len(each)) for number, each in self.letters.items()}

    def extent(self, *_, **__):
        return {0: range(len(self.entries))}

    def messages(self, _, extent, __):
        return (Message(key=self.entries[at][0], value=self.entries[at][1]) for at in extent[0])

    def read(self, _, extent):
        for number, offsets in extent.items():
            left = self.letters[number][max(offsets.start, self.starts[number]) : offsets.stop]
            yield [each for each in left if each is not None]

    def reject(self, random, contract, stream, offset):
        cause = cause_headers(
            contract, Fault(random.choice(REASONS), None, "why"), "1", stream.consumer, "id"
        )
        headers = letter_block(f"orders.raw/{stream.partition}/".encode(), offset, cause, 1)
        letters = self.letters[number := stream.partition % 2]
        stamp = (1, len(letters) * 10)
        letters.append(Message(partition=number, offset=len(letters), headers=headers, timestamp=stamp))
        letters += [None] * random.randrange(2)


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_a_scan(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(stock, "SPAN", 16)
    random, topics, contract = Random(seed), Topics(), load_contract(shop_contract(tmp_path))
    streams = [Stream("orders.raw", "id", number, view) for number in range(3) for view in (None, "slim")]
    ledger, kept = Ledger("orders", "ledger", "id"), stock.Stock(contract, "id", lambda: None)
    largest = 0
    for step in range(60):
        for _ in range(random.randrange(12)):
            offset = max(0, step * 3 + random.randrange(-6, 3))  # So some are written twice.
            topics.reject(random, random.choice(["orders"] * 9 + ["other"]), random.choice(streams), offset)
        if random.random() < 0.4:
            offsets = BitMap64(random.sample(range(step * 3 + 5), step))
            changes = {(random.choice(streams), State.REPLAYED): offsets}
            topics.entries += ledger.entries(changes)
            ledger.apply(changes)
        if random.random() < 0.15:
            held = topics.held[number := random.randrange(2)]
            topics.starts[number] = random.randint(held.start, held.stop)

        kept.follow_ledger(topics)
        kept.follow_retention(topics, topics.held)
        while unread := kept.unread(topics.held):
            kept.read_on(topics, unread)

        partitions = random.sample(range(3), random.randint(1, 3))
        letters = Scan(contract, ledger, Filters()).letters(topics, topics.held)
        pending = [dead for dead in letters if dead.origin.partition in partitions]

        def owned(stream, partitions=partitions):
            return stream.partition in partitions

        assert kept.count(owned) == Counter(dead.cause.letter.reason for dead in pending)
        oldest = min((dead.rejected_at for dead in pending), default=None)
        assert kept.oldest(topics, owned) == oldest
        largest = max(largest, len(pending))
    assert largest > 20


def test_the_oldest_is_found_among_letters_of_replicas_whose_clocks_differ(tmp_path):
    topics, contract = Topics(), load_contract(shop_contract(tmp_path))
    cause = cause_headers("orders", Fault(Reason.RULE_FAILED, None, "why"), "1", None, "id")
    for offset, (raw, stamp) in enumerate([(0, 50), (0, 40), (2, 90), (0, 45), (2, 70), (2, 80)]):
        headers = letter_block(f"orders.raw/{raw}/".encode(), offset, cause, 1)
        topics.letters[0].append(Message(partition=0, offset=offset, headers=headers, timestamp=(1, stamp)))
    kept = stock.Stock(contract, "id", lambda: None)
    kept.read_on(topics, kept.unread(topics.held))
    assert kept.oldest(topics, lambda stream: stream.partition == 0) == 40
    assert kept.oldest(topics, lambda stream: stream.partition == 2) == 70
