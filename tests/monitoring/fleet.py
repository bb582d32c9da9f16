"""One process with a contract in each state that the status page can show."""

from time import time

from stream_guard.contract_file import load_contract
from stream_guard.monitoring import Monitoring, Pause, Tally
from stream_guard.monitoring.pending import Pending
from stream_guard.routing.order import held
from stream_guard.verdict import Fault, Outcome, Reason, Verdict
from tests.monitoring.traffic import Clock, message, shop_contract

MISSING = Fault(Reason.MISSING_FIELD, "$.currency", "absent")
GOOD = Verdict(Outcome.ACCEPTED, b"", "1")
BAD = Verdict(Outcome.REJECTED, None, "2", MISSING)
BAD_FOR_THE_VIEW = Verdict(Outcome.ACCEPTED, b"", "1", views=(BAD,))
VIEW = {"consumers": [{"name": "legacy", "reader": "v2.avsc", "topic": "orders.legacy"}]}
DAY = 86_400


class Fleet:
    def __init__(self, folder):
        self.clock = Clock()
        self.monitoring = Monitoring(self.clock)
        self._folder = folder

    def add(self, name, verdicts=(), pending=None, **keys):
        """A contract that runs, with nothing pending unless it is given."""
        topics = {"raw": f"{name}.raw", "clean": f"{name}.clean", "dead_letter": f"{name}.dlq"}
        file = shop_contract(
            self._folder / name, **{"name": name, "topics": topics, "owner": "payments"} | keys
        )
        monitor = self.monitoring.add(load_contract(file))
        monitor.running()
        monitor.set_partitions(3, {})
        if keys.get("mode") != "watch":
            monitor.set_pending(pending or Pending(exact=True))
        commit(monitor, verdicts)
        return monitor

    def wait(self, seconds):
        self.clock.now += seconds
        self.monitoring.beat()

    def add_every_state(self):
        add, now = self.add, time()
        add("calm", [GOOD] * 900)
        add(
            "rejecting", [BAD] * 5000 + [GOOD] * 2, Pending({MISSING.reason: 5000}, now, now + 30 * DAY, True)
        )
        add("restarted", (), Pending({Reason.TYPE_MISMATCH: 100}, now - 9.5 * DAY, now + 20.5 * DAY, True))
        add("expiring", (), Pending({Reason.RULE_FAILED: 1}, now - 29 * DAY, now + DAY, True))
        add(
            "uncounted",
            [GOOD],
            Pending(problem="grant this user Read on the topics uncounted.dlq and its ledger"),
        )
        add("counting", (), Pending())
        add("viewed", [BAD_FOR_THE_VIEW] * 200, **VIEW)
        add("observed", [BAD, GOOD] * 100, mode="observe")
        add("watched", [BAD, GOOD] * 100, mode="watch")
        waiting = Pending({MISSING.reason: 2, Reason.HELD: 300}, now - 600, None, True)
        add("ordered", [BAD] * 2 + [held("1")] * 300 + [GOOD] * 698, waiting, order="per_key").set_held(2, 0)
        add("stale", [GOOD], order="per_key").set_held(0, 1)
        tripped = add("tripped", [BAD] * 600 + [GOOD] * 400)
        tripped.set_lag(12_000)
        tripped.set_partitions(
            3, {Pause.REJECT_RATIO: [0, 1, 2]}, "600 of the last 1000 records were rejected"
        )
        add("registry").set_partitions(3, {Pause.REGISTRY: [0, 2]}, "it answered 503")
        away = add("away", [GOOD])
        away.set_partitions(0, {Pause.KAFKA: [0, 1, 2]}, "cannot reach Kafka at kafka:9092")
        failed = add("failed")
        failed.failed("the topic failed.clean does not exist; create it, or pass --create-topics", False)
        standby = add("standby")
        standby.set_partitions(0, {})
        for monitor in (away, failed, standby):
            monitor.set_pending(None)
        add("edited", [GOOD])
        broken = "contract.yaml, line 3: a ] is missing"
        self.monitoring.set_reload_failures({"edited": broken, "never-loaded": broken})


def commit(monitor, verdicts):
    tally = Tally()
    tally.add([message()] * len(verdicts), list(verdicts))
    monitor.committed(tally, 0.01)
