"""The life of one consumer: transaction after transaction, from the committed offsets on."""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

import structlog

from stream_guard.errors import RegistryUnavailable
from stream_guard.guard import Guard, SchemaPending
from stream_guard.kafka.cluster import Unreachable
from stream_guard.kafka.reads import OpenTransaction
from stream_guard.kafka.transactions import NoAnswer
from stream_guard.monitoring import Tally
from stream_guard.pipeline.appetite import FLEET
from stream_guard.pipeline.health import Symptom
from stream_guard.pipeline.intake import Intake, Renew
from stream_guard.pipeline.position import Starts, find_starts
from stream_guard.pipeline.workers import Steps, T
from stream_guard.routing.dispatcher import Dispatcher
from stream_guard.routing.order import TruncateAhead
from stream_guard.verdict import Verdict

if TYPE_CHECKING:
    from stream_guard.pipeline.lane import Lane

INTERVAL = 0.1
"""Seconds from one transaction to the next, unless there is a backlog; also the longest spent judging one."""

_IDLE_SECONDS = 1.0
"""Between the turns in which a lane without records does more than poll."""
_RECOVERED_SECONDS = 10.0
_QUIET_SECONDS = 5.0
"""In a fleet, a contract that is quiet for so long dozes: it has no producer, and polls less often."""
_LONGEST_DOZE = 5
"""Beats."""
_NO_ANSWER = "Kafka has not answered for several seconds; check the brokers"

log = structlog.get_logger()


class Session:
    """It ends with an exception, after which the lane closes it. Only its commits outlive it."""

    def __init__(self, lane: "Lane", guard: Guard) -> None:
        self.intake: Intake | None = None
        self.behind = False
        self._lane = lane
        self._guard = guard
        self._transactions = lane.transactions
        self._log = log.bind(contract=guard.contract.name)
        self._last_failure = self._last_work = monotonic()
        self._dozing = False

    def run(self) -> Steps[None]:
        lane, shared, transactions = self._lane, self._lane.shared, self._transactions
        contract, layout, renewal = self._guard.contract, lane.layout, shared.settings.renewal()
        # First: it settles a transaction that this id left open, on which the committed offsets depend.
        yield from self._call(transactions.start, lane.turns.attempt)
        starts = yield from lane.turns.attempt(self._find_starts)
        intake = self.intake = yield from lane.turns.finish(
            partial(Intake, contract, shared, lane.appetite, starts)
        )
        lane.started()
        destinations, thorough_at = layout.destinations, 0.0
        while True:
            now = monotonic()
            intake.poll(interleave=transactions.distant)
            for errand in lane.errands:
                errand.step(intake)
            if intake.unwritten or intake.paused or now >= thorough_at:
                thorough_at = now + _IDLE_SECONDS
                layout.require_intact()
                if renewal.due():
                    raise Renew("the TLS files have changed")
                if lane.appetite.outgrown:
                    raise Renew("the records call for fetches of another size")
                if intake.stranded and not lane.health.ailing:
                    raise Renew("the consumer has not come back into its group")
                if now - self._last_failure > _RECOVERED_SECONDS:
                    lane.health.note(Symptom.FAILURES, None)
                lane.pauses.apply(intake)
                if not (yield from self._doze(intake)):
                    # A new producer learns of new partitions at once.
                    if not transactions.ready or layout.destinations is not destinations:
                        destinations, thorough_at = layout.destinations, 0.0
                        yield from self._call(transactions.start)
                        continue  # Partitions may have been lost meanwhile.
                    if (yield from self._transact(intake)):
                        yield from lane.turns.sleep(0)
                        continue
            # On a common beat, so that the loop wakes once for all idle lanes.
            beat = INTERVAL * (min(shared.contracts // FLEET + 1, _LONGEST_DOZE) if self._dozing else 1)
            yield from lane.turns.sleep((now // beat + 1) * beat - monotonic())

    def close(self) -> Steps[None]:
        """Abort what is unfinished, and leave the group."""
        if intake := self.intake:
            self.intake = None
            yield from self._lane.turns.finish(self._transactions.close)
            if intake.stranded:
                # It holds nothing, and a client that is stuck may never finish closing.
                self._lane.shared.workers.submit(intake.close)
            else:
                yield from self._lane.turns.finish(intake.close)

    def _find_starts(self) -> Starts:
        shared, contract = self._lane.shared, self._guard.contract
        if not shared.options.admin_api:
            return Starts()
        group, from_beginning = shared.options.group_of(contract), shared.options.from_beginning
        try:
            return find_starts(contract, shared.settings, shared.cluster, group, from_beginning)
        except (Unreachable, OpenTransaction) as error:
            raise NoAnswer(str(error)) from None

    def _doze(self, intake: Intake) -> Steps[bool]:
        """Whether it does. An idle producer's threads wake as often as a consumer's, and cost as much."""
        if intake.unwritten:
            self._last_work = monotonic()
        dozing = monotonic() - self._last_work > _QUIET_SECONDS and self._lane.shared.contracts >= FLEET
        if dozing:
            intake.seal()
            dozing = not intake.offsets
        if dozing and not self._dozing:
            yield from self._lane.turns.finish(self._transactions.close)
        if dozing != self._dozing:
            self._log.debug("dozing" if dozing else "waking")
        self._dozing = dozing
        return dozing

    def _transact(self, intake: Intake) -> Steps[bool]:
        """One transaction. Returns whether more records are likely to be waiting."""
        lane, transactions, tally = self._lane, self._transactions, Tally()
        # 1. Judge and write. Nothing here polls, so no rebalance can come between this and the commit.
        writing = intake.unwritten > 0
        if writing:
            transactions.begin()
            yield from self._fill(intake, tally)
        # 2. Work out the offsets. Even without records they move, past markers and expired records.
        intake.seal()
        self.behind = intake.unwritten > 0
        if not writing:
            if not intake.offsets:
                return False
            transactions.begin()
        # 3. Commit both together; or abort, which rewinds the intake.
        began = monotonic()
        if aborted := (yield from self._call(partial(transactions.commit, intake))):
            lane.rewound()
            self._log.warning("transaction aborted; trying again", cause=aborted.cause)
            self._last_failure = monotonic()
            if not aborted.refused:
                lane.health.note(Symptom.FAILURES, f"transactions keep failing: {aborted.cause}", began)
                yield from lane.turns.sleep(lane.backoff.next())
            return True
        # 4. Only now forget the records, and count them.
        intake.committed()
        if intake.offsets:
            lane.committed(tally, monotonic() - began)
        return intake.unwritten > 0 or lane.appetite.sated

    def _fill(self, intake: Intake, tally: Tally) -> Steps[None]:
        """For a bounded time, so that slow records neither hold up others nor outlast the transaction."""
        lane, transactions = self._lane, self._transactions
        capacity, deadline = transactions.capacity, monotonic() + INTERVAL / lane.shared.busy
        order = lane.releases.holds if lane.releases else None
        dispatcher = Dispatcher(lane.layout.destinations, transactions.outlet, order=order)
        judge, raw_id = self._guard.judge, lane.layout.raw_id
        while intake.unwritten and tally.records < capacity:
            if transactions.full:
                began = monotonic()
                if not (self._wait_in_place() or (yield from self._call(transactions.make_room))):
                    return
                deadline += monotonic() - began
                continue
            messages = intake.peek(min(lane.pauses.stride, lane.appetite.records, capacity - tally.records))
            verdicts: list[Verdict] = []
            try:
                dispatcher.forward(
                    messages, verdicts, judge, raw_id, intake.existed_by, deadline - monotonic()
                )
                intake.advance(len(verdicts))
            except (SchemaPending, RegistryUnavailable) as cause:
                intake.advance(len(verdicts))
                lane.pauses.await_registry(intake, messages[len(verdicts)].partition() or 0, cause)
            except TruncateAhead as ahead:
                assert lane.releases
                intake.advance(len(verdicts))
                lane.releases.await_truncate(ahead.truncate)
                lane.pauses.apply(intake)
            del messages[len(verdicts) :]
            tally.add(messages, verdicts)
            lane.monitor.sample(messages, verdicts)
            if monotonic() > deadline or tally.bytes >= lane.appetite.bytes or lane.pauses.would_trip(tally):
                return

    def _wait_in_place(self) -> bool:
        """Whether all that was sent is written after a short wait on the loop, if that holds up nobody.

        Another thread must be woken, and frees the records far from the cache that they were made in.
        """
        return self._lane.shared.contracts == 1 and self._transactions.make_room(INTERVAL)

    def _call(
        self, call: Callable[[], T], wait: Callable[[Callable[[], T]], Steps[T]] | None = None
    ) -> Steps[T]:
        """A call to Kafka, which counts against its health while it lasts."""
        self._lane.health.note(Symptom.CALL, _NO_ANSWER)
        try:
            return (yield from (wait or self._lane.turns.finish)(call))
        finally:
            self._lane.health.note(Symptom.CALL, None)
