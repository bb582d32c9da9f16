"""Decides when a lane's held keys are looked at again, and which partitions wait for that."""

from collections.abc import Collection
from functools import cached_property, partial
from math import inf
from time import monotonic

import structlog

from stream_guard.deadletter.keeper import Keeper, Standing
from stream_guard.deadletter.ledger import PARTITION
from stream_guard.guard import Guard
from stream_guard.kafka.cluster import OFFSETS
from stream_guard.monitoring import Monitor, Pause
from stream_guard.pipeline.errand import Errand, site_of
from stream_guard.pipeline.holds import MAX_KEYS, MAX_LETTERS, Holds
from stream_guard.pipeline.intake import Intake, Tenure
from stream_guard.pipeline.shared import Shared
from stream_guard.pipeline.workers import Steps, Turns
from stream_guard.routing.order import STALE, Truncate

_SECONDS_BETWEEN_GLANCES = 0.5
_SECONDS_BETWEEN_LOOKS = 60.0
_LONGEST_COURTESY = 15.0
"""Seconds that a release waits for another process to leave the ledger alone, since it would cut that off."""
_LONGEST_STANDSTILL = 3.0
_FULL = (
    f"{MAX_KEYS:,} keys or {MAX_LETTERS:,} records are held behind dead letters, which is the limit; "
    "replay or discard those that `dlq summary` shows"
)

log = structlog.get_logger()


class Releases:
    """A busy key gains held records while the earlier ones are released. So the last round of a release is
    made with its partition at a standstill. That only makes it end: the order never depends on it.
    """

    def __init__(self, guard: Guard, shared: Shared, monitor: Monitor) -> None:
        self.holds = Holds(guard.truncates)
        self._guard = guard
        self._shared = shared
        self._monitor = monitor
        self._log = log.bind(contract=guard.contract.name)
        self._look = Errand[Standing](guard.contract, shared, "read or release the held records")
        self._glance = Errand[int](guard.contract, shared, "see whether the ledger has changed")
        self._keeper: Keeper | None = None
        self._scope: object = None
        self._tenures: dict[int, Tenure] = {}
        self._asked: dict[int, Tenure] = {}
        self._known: dict[int, Tenure] = {}
        """Where a partition's tenure is another now, someone else may have written dead letters for it."""
        self._truncates: dict[int, Truncate] = {}
        self._clearing: list[Truncate] = []
        self._full: set[int] = set()
        self._unfinished: set[int] = set()
        self._releasing = False
        self._release_at = inf
        self._standstill_until = self._glance_at = 0.0
        self._ledger_read = self._ledger_end = 0

    def step(self, intake: Intake) -> None:
        """Call between transactions, after each poll."""
        if (tenures := intake.tenures()) != self._tenures:
            self._tenures = tenures
            self._truncates = {
                at: each for at, each in self._truncates.items() if self._known.get(at) == tenures.get(at)
            }
            self.holds.keep_only(tenures)
            self._show()
        if standing := self._look.collect():
            self._adopt(standing)
        urgent = self._truncates or any(self._known.get(at) != each for at, each in tenures.items())
        holding = self.holds.keys or self.holds.stale.total()
        if urgent and self._releasing:
            self._look.interrupt()
        if self._look.free and (urgent or (holding and monotonic() >= self._release_at)):
            self._begin(release=not urgent)
        elif holding and not self._look.running:
            self._watch_ledger()

    def waiting(self, partition: int) -> tuple[Pause, str] | None:
        """Why this partition must not be read now."""
        if partition not in self._tenures or self._known.get(partition) != self._tenures[partition]:
            why = "reading the dead letters, to learn which keys are held"
        elif partition in self._truncates:
            why = "settling the dead letters from before a truncate"
        elif partition in self._full:
            return Pause.HELD, _FULL
        elif partition in self._unfinished and self._look.running and monotonic() < self._standstill_until:
            why = "releasing the last held records of a busy key"
        else:
            return None
        return Pause.LETTERS, f"{why}: {self._look.failure}" if self._look.failure else why

    def await_truncate(self, truncate: Truncate) -> None:
        self._truncates[truncate.partition] = truncate

    def committed(self) -> None:
        if self.holds.committed():
            fix = "let the topic take records without a key, and take a new snapshot"
            self._log.error(STALE, fix=fix)
        self._show()

    def rewind(self) -> None:
        """The transaction did not commit, or may not have."""
        self.holds.rewind()
        # What came before such a truncate is not written yet. It will be met again.
        self._truncates = {at: each for at, each in self._truncates.items() if each in self._clearing}

    def close(self, turns: Turns) -> Steps[None]:
        yield from self._look.close(turns)

    def _begin(self, release: bool) -> None:
        self._asked, self._clearing, self._releasing = self._tenures, list(self._truncates.values()), release
        self._standstill_until = monotonic() + _LONGEST_STANDSTILL
        self.holds.expect()
        self._look.start(partial(self._take_look, self._asked.keys(), self._clearing, release))

    def _take_look(self, partitions: Collection[int], truncates: list[Truncate], release: bool) -> Standing:
        scope = set(partitions), self._topic_ids()
        if self._keeper is None or scope != self._scope:
            self._keeper, self._scope = None, scope  # Its memory is needed.
            site = site_of(self._guard.contract, self._shared)
            self._keeper = Keeper(site, self._own_guard, self._shared.cluster, partitions, self._look.check)
        return self._keeper.look(truncates, release)

    def _topic_ids(self) -> list[str | None]:
        """How far a keeper has read means nothing in a topic that was created again."""
        topics = self._guard.contract.topics
        followed = (topics.dead_letter, topics.ledger) if self._shared.options.admin_api else ()
        return [self._shared.cluster.topic_id(topic) for topic in followed]

    @cached_property
    def _own_guard(self) -> Guard:
        return self._guard.twin()

    def _adopt(self, standing: Standing) -> None:
        self._unfinished = self.holds.adopt(standing, self._tenures)
        self._known, self._ledger_read = self._asked, standing.ledger_position
        for truncate in self._clearing:
            if self._truncates.get(truncate.partition) == truncate:
                self.holds.cleared[truncate.partition] = self._truncates.pop(truncate.partition)
        self._clearing = []
        self._release_at = (
            0 if self._unfinished or standing.unfinished else monotonic() + _SECONDS_BETWEEN_LOOKS
        )
        if standing.released or standing.superseded:
            counts = {"released": standing.released, "before_a_truncate": standing.superseded}
            self._log.info("settled dead letters", **counts, held_keys=self.holds.keys)
        self._show()

    def _watch_ledger(self) -> None:
        now = monotonic()
        if (end := self._glance.collect()) is not None:
            if end != self._ledger_read:
                wait = 0 if end == self._ledger_end else _LONGEST_COURTESY
                self._release_at = min(self._release_at, now + wait)
            self._ledger_end, self._glance_at = end, now + _SECONDS_BETWEEN_GLANCES
        if self._glance.free and now >= self._glance_at:
            self._glance.start(self._find_ledger_end)

    def _find_ledger_end(self) -> int:
        cluster, topic = self._shared.cluster, self._guard.contract.topics.ledger
        if cluster.partition_count(topic) is None:
            return 0
        return cluster.offsets([(topic, PARTITION)], OFFSETS.latest())[topic, PARTITION]

    def _show(self) -> None:
        self._full = self.holds.full(len(self._tenures))
        self._monitor.set_held(self.holds.keys, self.holds.stale.total())
