"""One contract's way from its raw topic to the others."""

import socket
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4

import structlog
from confluent_kafka import KafkaException

from stream_guard.contract import Contract
from stream_guard.errors import KafkaUnavailable, RegistryUnavailable, SignInFailed
from stream_guard.guard import Guard
from stream_guard.kafka.transactions import NoAnswer, ProducerLost, Transactions
from stream_guard.lineage.openlineage import Run
from stream_guard.monitoring import Monitor, State, Tally
from stream_guard.pipeline.appetite import Appetite
from stream_guard.pipeline.bookmark import Bookmark
from stream_guard.pipeline.health import Health, Symptom
from stream_guard.pipeline.intake import ConsumerLost, Renew
from stream_guard.pipeline.layout import Layout
from stream_guard.pipeline.options import Delivery
from stream_guard.pipeline.pauses import Pauses
from stream_guard.pipeline.session import Session
from stream_guard.pipeline.shared import Shared
from stream_guard.pipeline.workers import Backoff, Steps, Turns
from stream_guard.registry.base import Registry

if TYPE_CHECKING:  # With the replay that they bring, they take memory that most contracts never need.
    from stream_guard.pipeline.on_change import ReplayOnChange
    from stream_guard.pipeline.releases import Releases

log = structlog.get_logger()


def load_guard(contract: Contract, registry: Registry | None) -> Guard:
    """Blocks. Raises ContractError or RegistryUnavailable."""
    guard = Guard(contract, registry)
    guard.prepare(rehearsal=contract.mode == "watch")
    guard.copy_writers()
    return guard


class Lane:
    """Loads the contract, checks its topics, and then runs one session after another.

    Trouble that may pass ends only a session. Any other ends the lane, and a new attempt takes a new one.
    """

    def __init__(self, monitor: Monitor, shared: Shared, turns: Turns, guard: Guard | None = None) -> None:
        contract, options = monitor.contract, shared.options
        self.monitor, self.shared, self.turns, self.guard = monitor, shared, turns, guard
        self.health, self.backoff = Health(), Backoff()
        self.layout = Layout(contract, self.health)
        self.pauses = Pauses(contract, monitor, self.layout, shared.workers)
        self.appetite = Appetite(options.memory_budget)
        self.lineage: Run | None = None
        self.releases: Releases | None = None
        self.errands: list[Releases | ReplayOnChange] = []
        self._contract = contract
        self._group = options.group_of(contract)
        self._id = f"{self._group}.{options.instance_id or f'{socket.gethostname()}-{uuid4().hex[:8]}'}"
        self.transactions = (
            Bookmark()
            if contract.mode == "watch"
            else Transactions(
                shared.settings,
                self._id if options.delivery is Delivery.EXACTLY_ONCE else None,
                contract.written_topics,
                shared.cluster if options.admin_api else None,
                threads=shared.workers.threads,
            )
        )
        self._log = log.bind(contract=contract.name)
        self._session: Session | None = None
        self._outcast = False

    def run(self, check_topics: Callable[[], Future[None]]) -> Steps[None]:
        """Raises Stopped, or a StreamGuardError that waiting would not mend. Then `close` it."""
        guard = yield from self._prepare(check_topics)
        if self.shared.reporter:
            self.lineage = self.shared.reporter.start(guard)
        if self._contract.holds_keys:
            from stream_guard.pipeline.releases import Releases

            self.releases = Releases(guard, self.shared, self.monitor)
            self.pauses.waiting = self.releases.waiting
            self.errands.append(self.releases)
        if self._contract.replays_on_change:
            from stream_guard.pipeline.on_change import ReplayOnChange

            self.errands.append(ReplayOnChange(guard, self.shared))
        while True:
            self._session = Session(self, guard)
            try:
                yield from self._session.run()
            except Renew as why:
                self._log.info("making new Kafka clients", why=str(why))
            except (ProducerLost, NoAnswer, ConsumerLost, SignInFailed, KafkaException) as error:
                if isinstance(error, ProducerLost) and error.replaced and self.shared.options.instance_id:
                    raise KafkaUnavailable(
                        f"another process has taken the transactional id {self._id}; "
                        "give each live process an --instance-id of its own"
                    ) from None
                self._log.warning("starting again from the committed offsets", cause=str(error))
                self.health.note(Symptom.FAILURES, self.shared.settings.redact(str(error)))
                self.rewound()
            yield from self._session.close()
            yield from self.turns.sleep(self.backoff.next())

    def close(self) -> Steps[None]:
        if self._session:
            yield from self._session.close()
        for errand in self.errands:
            yield from errand.close(self.turns)

    @property
    def behind(self) -> bool:
        """Whether it had to leave records for its next turn."""
        return bool(self._session and self._session.behind)

    @property
    def partitions(self) -> frozenset[int]:
        intake = self._session.intake if self._session else None
        return frozenset(intake.assigned if intake else ())

    def started(self) -> None:
        self.monitor.running()
        self._log.info("running", group=self._group, mode=self._contract.mode)

    def committed(self, tally: Tally, seconds: float) -> None:
        self.backoff.reset()
        self.health.note(Symptom.FAILURES, None)
        self.monitor.committed(tally, seconds)
        self.pauses.count(tally)
        if self.releases:
            self.releases.committed()
        if self.lineage:
            self.lineage.committed(tally)
        self.report()

    def rewound(self) -> None:
        """The last transaction did not commit, or may not have."""
        self.monitor.aborted()
        if self.releases:
            self.releases.rewind()

    def report(self) -> None:
        """Bring the monitor up to date. The loop calls it whatever the lane is waiting for."""
        intake, layout = self._session.intake if self._session else None, self.layout
        if intake:
            intake.observe(layout.ends)
            if intake.outcast != self._outcast:
                self._outcast, layout.doubted_group = intake.outcast, self._group if intake.outcast else None
        excluded = layout.doubted_group and f"cannot join the group {self._group}; check the brokers"
        self.health.note(Symptom.GROUP, excluded)
        trouble = self.health.trouble
        self.monitor.set_kafka_up(not trouble and layout.surveyed)
        if self.monitor.status.phase is State.RUNNING:
            self.pauses.report(intake, trouble)

    def _prepare(self, check_topics: Callable[[], Future[None]]) -> Steps[Guard]:
        turns = self.turns
        while self.guard is None:
            try:
                self.guard = yield from turns.attempt(
                    partial(load_guard, self._contract, self.shared.registry)
                )
            except RegistryUnavailable as error:
                self.monitor.starting(str(error))
                self._log.warning("waiting for the registry", cause=str(error))
                yield from turns.result_of(check_topics())
                yield from turns.sleep(self.backoff.next())
        self.monitor.watch_drift(self.guard)
        yield from turns.result_of(check_topics())
        self.layout.expect_topics()
        while not self.layout.destinations.partitions:
            self.layout.require_intact()
            yield from turns.sleep(0.01)
        return self.guard
