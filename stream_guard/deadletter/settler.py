"""The right to settle a contract's dead letters, which one process holds at a time.

All of them use one transactional id. Taking it ends the last holder's transaction and refuses its next,
so a ledger that is read afterwards stays true for as long as our commits succeed.
"""

from collections.abc import Callable, Iterable
from random import uniform
from time import sleep
from typing import Self, TypeVar

from stream_guard.deadletter.ledger import PARTITION, Entry, Ledger, transactional_id
from stream_guard.deadletter.recovery import find_past_replays
from stream_guard.deadletter.site import Site
from stream_guard.errors import KafkaUnavailable, UsageError
from stream_guard.kafka.reads import TopicReader
from stream_guard.kafka.transactions import ProducerLost, Transactions
from stream_guard.routing.sinks import Rehearsal, Sink

T = TypeVar("T")

_MAX_FAILURES = 6
_FRUGAL_CAPACITY = 2000
_QUIET_SECONDS = 2.0
"""How long a rival must have left the ledger alone before we take over again."""


class Outbid(KafkaUnavailable):
    """Another process has taken the right over."""


class Settler:
    """Entering it fences every other replay and discard of the contract, and then reads the ledger."""

    def __init__(
        self,
        site: Site,
        reader: TopicReader,
        topics: Iterable[str] = (),
        ledger: Ledger | None = None,
        patient: bool = True,
    ) -> None:
        """`topics` are those written besides the ledger.

        Given a `ledger` to bring up to date, it fences nobody until its first transaction.
        Unless `patient`, it raises Outbid where it would wait for a rival.
        """
        self._lazy, self._patient, self._opened = ledger is not None, patient, False
        self._site = site
        self._reader = reader
        self._topic = site.contract.topics.ledger
        cluster = reader.cluster if site.facts.describable else None
        self._transactions = Transactions(
            site.settings, transactional_id(site.contract), (self._topic, *topics), cluster
        )
        self.ledger = ledger or site.blank_ledger()
        self.sink: Sink = self._transactions.outlet

    def __enter__(self) -> Self:
        if not self._lazy:
            self._open()
        return self

    def __exit__(self, *_: object) -> None:
        self._transactions.close()

    @property
    def capacity(self) -> int:
        capacity = self._transactions.capacity
        return min(capacity, _FRUGAL_CAPACITY) if self._site.frugal else capacity

    def transact(self, write: Callable[[], T], prepare: Callable[[], None] | None = None) -> T:
        """Call `write` in a transaction, again and again until one commits. It must consult `ledger` anew.

        `prepare` runs before each attempt, and may wait.
        """
        if not self._opened:
            self._open()
        failures = 0
        while True:
            try:
                self._claim()
                if prepare:
                    prepare()
                self._transactions.begin()
                result = write()
                if (aborted := self._transactions.commit()) is None:
                    return result
                if aborted.refused:
                    continue
                cause, rival = aborted.cause, False
            except ProducerLost as lost:
                cause, rival = str(lost), lost.replaced
            if rival and not self._patient:
                raise Outbid(cause)
            if (failures := failures + 1) >= _MAX_FAILURES:
                cause = "other replays or discards of this contract keep taking over" if rival else cause
                raise KafkaUnavailable(f"cannot commit: {cause}")
            self._back_off(failures, rival)

    def record(self, entries: Iterable[Entry]) -> None:
        for key, value in entries:
            if refusal := self.sink.send(self._topic, PARTITION, key, value, [], 0, key):
                raise UsageError(f"the ledger {self._topic} refuses a record: {refusal.why}; raise its limit")

    def _open(self) -> None:
        self._opened = True
        site, ledger = self._site, self.ledger
        if site.facts.ledger_expires:
            raise UsageError(site.ledger_expiry)
        if site.facts.ledger_missing and self._reader.cluster.partition_count(self._topic) is None:
            self._reader.cluster.create(self._topic, 1, {"cleanup.policy": "compact"})
        self.transact(lambda: None)
        if not ledger.started:
            found = find_past_replays(site, self._reader, ledger)
            self.transact(lambda: self.record([ledger.start_entry(), *ledger.entries(found)]))
            ledger.apply(found)

    def _claim(self) -> None:
        if not self._transactions.ready:
            self._transactions.start()
            # Only in this order: whatever another process committed before the fence is in the ledger now.
            self.ledger.catch_up(self._reader)

    def _back_off(self, failures: int, rival: bool) -> None:
        if not rival:
            sleep(failures / 2)
            return
        self._site.warn("another replay or discard of this contract has taken over; waiting for it to finish")
        self.ledger.catch_up(self._reader)
        while True:
            sleep(_QUIET_SECONDS * failures * uniform(1, 1.5))
            if not self.ledger.catch_up(self._reader):
                return


class DryRun:
    """Stands where a Settler would: it writes nothing and fences nobody."""

    capacity = 10_000

    def __init__(self, site: Site, reader: TopicReader) -> None:
        self.sink: Sink = Rehearsal(site.facts.compacted)
        self.ledger = site.ledger(reader)
        if not self.ledger.started:
            self.ledger.apply(find_past_replays(site, reader, self.ledger))

    def transact(self, write: Callable[[], T], prepare: Callable[[], None] | None = None) -> T:
        if prepare:
            prepare()
        return write()

    def record(self, entries: Iterable[Entry]) -> None:
        pass
