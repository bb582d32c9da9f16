"""Gathers the dead letters that now pass into transactions, and accounts for the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import NamedTuple, TypeAlias

from pyroaring import BitMap64

from stream_guard.deadletter.backlog import Backlog, BatchOrder, Chosen
from stream_guard.deadletter.batch import ReplayBatch
from stream_guard.deadletter.edits import Edits, Mend
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Stream
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.rejudge import Passing, Rejudge
from stream_guard.deadletter.scan import PassedOver, Scan
from stream_guard.deadletter.settler import DryRun, Settler
from stream_guard.deadletter.summary import VARIOUS
from stream_guard.deadletter.supersession import Supersession
from stream_guard.guard import Guard
from stream_guard.kafka.reads import Extent, TopicReader, size
from stream_guard.routing.destinations import Destinations
from stream_guard.routing.headers import Origin
from stream_guard.routing.order import HELD
from stream_guard.shape import without_indexes
from stream_guard.verdict import Fault, Reason

_MAX_BYTES = 16 * 2**20
"""Of the records that wait for one transaction."""
_MAX_CAUSES = 200
_TRANSACTIONS_A_SECOND = 5
"""Under a rate limit."""

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many of the dead-letter topic's messages are dealt with, and of how many. May raise, to stop."""


class Remaining(NamedTuple):
    """Why some dead letters stay pending."""

    reason: Reason
    path: str | None
    detail: str
    """That of the first."""


@dataclass
class ReplayReport:
    replayed: int = 0
    superseded: int = 0
    already_done: int = 0
    view_letters: int = 0
    """New dead letters, of views that cannot take a replayed record."""
    behind_newer: int = 0
    """Of those replayed, how many landed behind a newer record of their key."""
    expired: list[Origin] = field(default_factory=list)
    """Dead letters that held records wait for, and that retention has deleted."""
    mends: list[Mend] | None = None
    """With edits, what became of each."""
    remaining: Counter[Remaining] = field(default_factory=Counter)
    passed_over: PassedOver = field(default_factory=PassedOver)
    _causes: dict[tuple[object, ...], Remaining] = field(default_factory=dict, repr=False)

    @property
    def still_rejected(self) -> int:
        return self.remaining.total()

    def add(self, committed: ReplayBatch) -> None:
        self.replayed += committed.replayed
        self.superseded += committed.superseded
        self.already_done += committed.already_done
        self.view_letters += committed.view_letters
        self.behind_newer += committed.behind_newer

    def keep(self, fault: Fault, count: int = 1) -> None:
        # A detail may tell of one record, such as where its JSON breaks off. Those of delivery never do.
        which = fault.detail if fault.reason is Reason.UNDELIVERABLE else fault.rule
        kind = (fault.reason, fault.path and without_indexes(fault.path), which)
        if len(self._causes) >= _MAX_CAUSES and kind not in self._causes:
            kind = (fault.reason, VARIOUS, None)
        if (cause := self._causes.get(kind)) is None:
            cause = self._causes[kind] = Remaining(fault.reason, kind[1], fault.detail)
        self.remaining[cause] += count


@dataclass
class Redelivery:
    """One replay or release. `reader` stays on the dead letters, while `side` looks things up."""

    destinations: Destinations
    guard: Guard
    settler: Settler | DryRun
    reader: TopicReader
    side: TopicReader
    backlog: Backlog | None = None
    """Under `order: per_key`."""
    supersession: Supersession | None = None
    rate: float | None = None
    progress: Progress | None = None
    edits: Edits | None = None
    report: ReplayReport = field(default_factory=ReplayReport)

    def __post_init__(self) -> None:
        self._judge = Rejudge(self.destinations, self.guard, self.side, self.edits)
        self._passing: list[Passing] = []
        self._blocked: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        self._due = monotonic()

    def replay(self, extent: Extent, filters: Filters) -> None:
        """Deliver the chosen dead letters that pass, and then whatever waited for them."""
        report, settled = self.report, self.settler.ledger.settled
        scan = self._pass(extent, filters)
        report.passed_over = scan.passed_over
        report.already_done += scan.passed_over.settled
        report.already_done += sum(len(twice & settled[stream]) for stream, twice in scan.repeated.items())
        if backlog := self.backlog:
            self.finish()
            blocked = self._blocked.items()
            if held := sum(len(each.difference(settled[at], backlog.stuck[at])) for at, each in blocked):
                report.keep(HELD, held)
            gone = ((at, offset) for at, offset in backlog.expired if offset not in settled[at])
            report.expired = [Origin(at.topic, at.partition, offset) for at, offset in gone]
        if self.edits:
            self.edits.conclude(self.settler.ledger, self._blocked)
            report.mends = sorted(self.edits.mends.values(), key=lambda mend: mend.line)

    def finish(self) -> None:
        """Release what is held by now. That can hold records for a view, which a second round releases."""
        assert self.backlog
        for _ in range(2 if self.destinations.contract.views else 1):
            self.backlog.catch_up(self.side)
            self.release()

    def release(self) -> None:
        """Deliver what waits for nothing any more, in each queue up to the first that fails."""
        assert self.backlog
        while due := self.backlog.due():
            scan = self._pass(self.backlog.extent_of(due), Filters(), due)
            for stream, offsets in due.items():
                self.backlog.stuck[stream] |= offsets - scan.seen[stream]  # Retention has taken them.

    def _pass(self, extent: Extent, filters: Filters, only: Chosen | None = None) -> Scan:
        scan, weight = Scan(self.destinations.contract, self.settler.ledger, filters), 0

        def show_progress() -> None:
            if self.progress:
                self.progress(scan.messages_read - len(self._passing), size(extent))

        for batch in scan.batches(self.reader, extent):
            for dead in batch:
                if only is not None and dead.offset not in only.get(dead.cause.stream, ()):
                    continue
                if isinstance(judged := self._judge.judge(dead), Fault):
                    self._keep(dead, judged)
                    continue
                self._passing.append(judged)
                if (weight := weight + judged.weight) > _MAX_BYTES:
                    self._deliver(show_progress)
                    weight = 0
            if len(self._passing) >= self._batch_size():
                self._deliver(show_progress)
                weight = 0
            show_progress()
        self._deliver(show_progress)
        if self.progress:
            self.progress(size(extent), size(extent))
        return scan

    def _keep(self, dead: DeadLetter, fault: Fault) -> None:
        self.report.keep(fault)
        if self.edits and (mend := self.edits.of(dead)):
            mend.fault = fault
        if self.backlog:
            self.backlog.stuck[dead.cause.stream].add(dead.offset)

    def _deliver(self, show_progress: Callable[[], None]) -> None:
        while self._passing:
            count, done = self.settler.transact(self._attempt, self._prepare)
            del self._passing[:count]
            self.settler.ledger.apply(done.changes)
            if self.edits:
                self.settler.ledger.note_edits(self.edits.decision, done.edited)
            self.report.add(done)
            for dead, fault in done.refused:
                self._keep(dead, fault)
            if self.backlog and done.order:
                done.order.committed()
                for stream, offsets in done.blocked.items():
                    self._blocked[stream] |= offsets
                    self.backlog.waiting[stream] |= offsets
            show_progress()
            if isinstance(self.settler, Settler):
                self._pace(done.replayed)
            elif self.supersession:
                self.supersession.gate.pretend_committed()

    def _prepare(self) -> None:
        if self.supersession:
            self.supersession.catch_up()
        if self.backlog:
            self.backlog.follow_ledger(self.side)

    def _attempt(self) -> tuple[int, ReplayBatch]:
        # The size can shrink between attempts, while a refused record is being looked for.
        part, ledger = self._passing[: self._batch_size()], self.settler.ledger
        order = BatchOrder(self.backlog, self.guard.truncates) if self.backlog else None
        gate = self.supersession.gate if self.supersession else None
        batch = ReplayBatch(self.destinations, self.settler.sink, gate, order, self.edits)
        batch.write(part, ledger)
        self.settler.record(ledger.entries(batch.changes))
        if self.edits:
            self.settler.record(ledger.edit_entries(self.edits.decision, batch.edited))
        return len(part), batch

    def _batch_size(self) -> int:
        rate, capacity = self.rate, self.settler.capacity
        return min(max(int(rate / _TRANSACTIONS_A_SECOND), 1), capacity) if rate else capacity

    def _pace(self, written: int) -> None:
        if self.rate:
            self._due = max(self._due + written / self.rate, monotonic())
            sleep(max(self._due - monotonic(), 0))
