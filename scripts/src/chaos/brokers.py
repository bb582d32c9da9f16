"""The run's own Kafka processes, and the links to them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from pathlib import Path
from threading import Lock

from scripts.src.chaos.clock import Clock
from scripts.src.chaos.link import Link
from scripts.src.kafka.ports import free_ports
from tests.support.broker import Broker, listeners

SESSION_MS = TRANSACTION_MS = 3000
POLL_MS = 4000
HEARTBEAT_MS = 300
_SETTINGS = {
    "group.consumer.session.timeout.ms": SESSION_MS,
    "group.consumer.min.session.timeout.ms": SESSION_MS,
    "group.consumer.heartbeat.interval.ms": HEARTBEAT_MS,
    "group.consumer.min.heartbeat.interval.ms": HEARTBEAT_MS,
    # A silent node keeps its partitions, and a restarted one cannot register, until its session has expired.
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 300,
}
# Short enough for a fault to cause an election, and long enough that a busy machine seldom does.
_CLUSTER_SETTINGS = {
    "broker.session.timeout.ms": 6000,
    "replica.lag.time.max.ms": 6000,
    "controller.quorum.fetch.timeout.ms": 4000,
    "leader.imbalance.check.interval.seconds": 10,
}


class Brokers:
    """In a cluster, stream-guard reaches each node over one link, and the other nodes reach it over another.

    The run's own clients connect directly.
    """

    def __init__(self, folder: Path, count: int, long_outage: float, clock: Clock, stack: ExitStack) -> None:
        self.replicated = count > 1
        self.long_outage = long_outage
        """In seconds."""
        self.turn = Lock()
        """Held from before a fault of Kafka until it has healed, so that two do not add up to an outage."""
        self._clock = clock
        self._outage_ended = -inf
        linked = range(1, count + 1) if self.replicated else ()
        ports = iter(free_ports(4 * count))
        self.guard_links, self.peer_links = (
            {number: stack.enter_context(Link(next(ports), next(ports))) for number in linked}
            for _ in range(2)
        )
        self.quorum = stack.enter_context(Broker(folder, self._settings, count))
        self.guards_address = (
            ",".join(link.address for link in self.guard_links.values()) or self.quorum.address
        )

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Marks a time in which Kafka as a whole cannot serve."""
        self._outage_ended = inf
        try:
            yield
        finally:
            self._outage_ended = self._clock.elapsed

    def out_since(self, moment: float) -> bool:
        """Whether there has been an outage since then."""
        return self._outage_ended >= moment

    def _settings(self, number: int) -> dict[str, object]:
        if not self.replicated:
            return _SETTINGS
        links = listeners(GUARDS=self.guard_links[number], PEERS=self.peer_links[number])
        return _SETTINGS | _CLUSTER_SETTINGS | links | {"inter.broker.listener.name": "PEERS"}
