"""A broker that is far away, or busy."""

from itertools import groupby
from types import SimpleNamespace

import pytest

from tests.pipeline.orders import contract, good, origins
from tests.support.sidecar import Sidecar

pytestmark = pytest.mark.xdist_group("special broker")


def test_a_refused_record_is_found_though_few_round_trips_fit_into_a_transaction(
    special_broker, special_kafka, tmp_path
):
    topics = special_kafka.topics(clean={"max.message.bytes": "20000"})
    special_kafka.produce(topics["raw"], [good(size=30_000 * (number == 240)) for number in range(600)])
    far = SimpleNamespace(address=special_broker.slow, prefix=special_kafka.prefix)
    with Sidecar(contract(tmp_path, topics), far, "-Xtransaction.timeout.ms=2000") as guard:
        guard.await_records(600)
    assert origins(special_kafka, topics["dead_letter"]) == [(0, 240)]
    assert origins(special_kafka, topics["clean"]) == [(0, at) for at in range(600) if at != 240]


def test_partitions_take_turns_and_each_keeps_its_order(special_broker, special_kafka, tmp_path):
    partitions, each, live = 8, 200, 10
    topics = {
        role: special_kafka.create(f"{special_kafka.prefix}.{role}", count)
        for role, count in (("raw", partitions), ("clean", partitions), ("dead_letter", 1))
    }
    far = SimpleNamespace(address=special_broker.slow, prefix=special_kafka.prefix)
    backlog = [{"value": b"junk", "partition": number} for number in range(partitions) for _ in range(each)]
    with Sidecar(contract(tmp_path, topics), far, "-Xfetch.max.bytes=1000000") as guard:
        for count in range(1, live + 1):  # A commit each, from which it learns how far the broker is.
            special_kafka.produce(topics["raw"], [{"value": good(), "partition": 0}])
            guard.await_records(count)
        special_kafka.produce(topics["raw"], backlog, {"linger.ms": 1000})
        guard.await_records(live + len(backlog))
    # The one dead-letter partition shows the order in which all were written.
    written = origins(special_kafka, topics["dead_letter"])
    for number in range(partitions):
        first = 0 if number else live
        assert [at for partition, at in written if partition == number] == [*range(first, first + each)]
    assert len(list(groupby(partition for partition, _ in written))) > 2 * partitions
