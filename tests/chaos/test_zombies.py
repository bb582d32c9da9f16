"""The worst moment to stall: records are read, and no transaction is open whose time-out would fence them."""

import signal
import sys
import time

import pytest

from tests.pipeline.orders import assert_exactly_once, await_caught_up, contract, mixed
from tests.support import sidecar
from tests.support.broker import ROOT
from tests.support.sidecar import Sidecar

pytestmark = pytest.mark.xdist_group("special broker")
PROTOCOLS = {
    "classic": ["-Xsession.timeout.ms=2000", "-Xheartbeat.interval.ms=200", "-Xmax.poll.interval.ms=3000"],
    "consumer": ["-Xgroup.protocol=consumer", "-Xmax.poll.interval.ms=3000"],
}


@pytest.mark.parametrize(
    ("protocol", "how", "successor_leaves"),
    [("classic", "wait", True), ("consumer", "freeze", False)],
)
def test_a_former_owner_commits_nothing(
    special_kafka, tmp_path, monkeypatch, protocol, how, successor_leaves
):
    kafka = special_kafka
    topics, stalled = kafka.topics(), tmp_path / "stalled"
    arguments = (contract(tmp_path, topics), kafka, *PROTOCOLS[protocol])
    kafka.produce(topics["raw"], mixed(100, 1))
    successor = Sidecar(*arguments)
    monkeypatch.setattr(sidecar, "COMMAND", [sys.executable, "-m", "tests.chaos.stalling", how, stalled])
    with Sidecar(*arguments, env={"PYTHONPATH": str(ROOT)}) as zombie:
        zombie.until(stalled.exists)
        with successor:
            successor.await_records(100)
            assert not successor_leaves or successor.stop() == 0
            stalled.unlink()
            zombie.process.send_signal(signal.SIGCONT)
            zombie.until(lambda: zombie.metric("aborts_total") + zombie.metric("commits_total"))
            assert zombie.metric("records_total") == 0
            kafka.produce(topics["raw"], mixed(100, 1))
            await_caught_up(zombie, kafka, topics["raw"])
    assert_exactly_once(kafka, topics)


def test_a_consumer_that_never_rejoins_is_replaced(special_kafka, tmp_path, monkeypatch):
    kafka = special_kafka
    topics, stalled = kafka.topics(), tmp_path / "stalled"
    kafka.produce(topics["raw"], mixed(100, 1))
    monkeypatch.setattr(sidecar, "COMMAND", [sys.executable, "-m", "tests.chaos.stalling", "strand", stalled])
    arguments = (contract(tmp_path, topics), kafka, *PROTOCOLS["consumer"])
    with Sidecar(*arguments, env={"PYTHONPATH": str(ROOT)}) as guard:
        guard.until(stalled.exists)
        time.sleep(4)  # Past max.poll.interval.ms. The client logs that only at its next poll.
        stalled.unlink()
        guard.await_records(100)
        assert "has not come back into its group" in guard.output
    assert_exactly_once(kafka, topics)
