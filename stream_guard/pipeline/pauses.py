"""Decides which of a contract's partitions must wait, and says why."""

from collections.abc import Callable, Collection
from time import monotonic

import structlog

from stream_guard.contract import Contract
from stream_guard.errors import RegistryUnavailable, UnreadableSchema
from stream_guard.guard import SchemaPending
from stream_guard.monitoring import Monitor, Pause, Tally
from stream_guard.pipeline.breaker import Breaker
from stream_guard.pipeline.intake import Intake
from stream_guard.pipeline.layout import Layout
from stream_guard.pipeline.lookups import Lookups
from stream_guard.pipeline.workers import Workers

log = structlog.get_logger()


class Pauses:
    """It outlives sessions, so that a pause survives an outage."""

    def __init__(self, contract: Contract, monitor: Monitor, layout: Layout, workers: Workers) -> None:
        self.waiting: Callable[[int], tuple[Pause, str] | None] = lambda _: None
        """Why the order of keys needs a partition to wait."""
        self._monitor = monitor
        self._layout = layout
        self._lookups = Lookups(workers)
        rule = contract.pause_when if contract.mode == "enforce" else None
        self._breaker = Breaker(rule) if rule else None
        self.stride = 256 if rule else 2048
        """How many records may be judged before `would_trip` is asked again."""
        self._log = log.bind(contract=contract.name)
        self._partitions: list[int] = []
        self._logged: set[Pause] = set()

    def inherit(self, earlier: "Pauses") -> None:
        """A failure in between must not end a pause that waits for a person."""
        self._breaker = earlier._breaker

    def apply(self, intake: Intake) -> None:
        """Hold back the partitions that must wait, and let the others go."""
        self._lookups.poll()
        self._hold(intake)

    def await_registry(
        self, intake: Intake, partition: int, cause: SchemaPending | RegistryUnavailable
    ) -> None:
        # A traceback would keep the whole batch alive.
        self._lookups.waiting[partition] = cause.with_traceback(None)
        self._hold(intake)

    def would_trip(self, tally: Tally) -> bool:
        return self._breaker is not None and self._breaker.would_trip(tally.records, tally.rejected)

    def count(self, tally: Tally) -> None:
        if self._breaker:
            self._breaker.count(tally.records, tally.rejected, monotonic())

    def resume(self) -> None:
        if self._breaker and self._breaker.tripped:
            self._breaker.resume(backlog=self._monitor.lag)

    def report(self, intake: Intake | None, kafka_trouble: str | None) -> None:
        """Without Kafka we lose our partitions, so then it speaks of those that we had last."""
        if intake and (intake.assigned or not (kafka_trouble or self._layout.doubted_group)):
            self._partitions = sorted(intake.assigned)
            self._monitor.set_lag(intake.lag())
        causes = self._causes(self._partitions)
        if kafka_trouble:
            causes[Pause.KAFKA] = (self._partitions, kafka_trouble)
        self._layout.awaited = bool(causes)
        self._monitor.set_partitions(
            len(intake.assigned) if intake else 0,
            {pause: partitions for pause, (partitions, _) in causes.items()},
            "; ".join(detail for _, detail in causes.values()),
        )
        # A look-up is part of normal work, and would fill the log.
        causes.pop(Pause.SCHEMA, None)
        causes.pop(Pause.LETTERS, None)
        for pause in causes.keys() - self._logged:
            self._log.warning("paused", why=pause.value, partitions=causes[pause][0], detail=causes[pause][1])
        for pause in self._logged - causes.keys():
            self._log.info("resumed", after=pause.value)
        self._logged = set(causes)

    def _hold(self, intake: Intake) -> None:
        causes = self._causes(intake.assigned)
        intake.hold({partition for partitions, _ in causes.values() for partition in partitions})

    def _causes(self, partitions: Collection[int]) -> dict[Pause, tuple[list[int], str]]:
        if self._breaker and self._breaker.tripped:
            return {Pause.REJECT_RATIO: (sorted(partitions), self._breaker.tripped)}
        causes: dict[Pause, tuple[list[int], str]] = {}
        for partition in sorted(partitions):
            if cause := self._cause(partition):
                causes.setdefault(cause[0], ([], cause[1]))[0].append(partition)
        return causes

    def _cause(self, partition: int) -> tuple[Pause, str] | None:
        if lacking := self._layout.destinations.lacking(partition):
            return (
                Pause.PARTITION,
                f"the raw topic has more partitions than {' and '.join(lacking)}; add them there",
            )
        if partition not in self._lookups.waiting:
            return self.waiting(partition)
        if outage := self._lookups.outage(partition):
            return Pause.UNREADABLE if isinstance(outage, UnreadableSchema) else Pause.REGISTRY, str(outage)
        return Pause.SCHEMA, "waiting for the registry to know a schema id"
