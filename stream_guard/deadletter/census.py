"""Keeps count of the pending dead letters of a running guard's contracts, on one thread with one consumer.

It reads the same topics as `dlq summary`, by the same rules, so it does not matter who wrote or settled a
letter. Nothing waits for it, and no failure of its own reaches the forwarding.
"""

from collections.abc import Iterable, Mapping
from threading import Event, Thread
from time import monotonic
from typing import NamedTuple

from stream_guard.contract import Contract
from stream_guard.deadletter.count import Count, Sight
from stream_guard.deadletter.ledger import PARTITION
from stream_guard.deadletter.pace import Pace
from stream_guard.errors import StreamGuardError
from stream_guard.kafka.cluster import OFFSETS, Cluster, Denied, Description, Unreachable
from stream_guard.kafka.reads import SMALL_FETCHES, TopicReader
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.monitoring.pending import Pending

_SECONDS_BETWEEN, _SECONDS_BETWEEN_FOR_EACH, _MOST_SECONDS_BETWEEN = 2.0, 0.05, 10.0
_CLOSE_SECONDS = 2.0
_TAKEOVER_SECONDS = 2.5
"""Whether new partitions bring a backlog shows only after this long."""


class Share(NamedTuple):
    """The raw partitions of a contract that this process has."""

    contract: Contract
    partitions: frozenset[int]


class _Stopped(Exception):
    pass


class Census:
    """It counts while it is entered. The loop calls `follow` and `pending`, and keeps `pace` informed."""

    def __init__(self, settings: KafkaSettings, cluster: Cluster, admin_api: bool) -> None:
        self._settings = settings
        self._cluster = cluster
        self._admin_api = admin_api
        self._shares: Mapping[str, Share] = {}
        self._counts: dict[str, Count] = {}
        self._reader: TopicReader | None = None
        self._renewal = settings.renewal()
        self._changed, self._closing = Event(), Event()
        self.pace = Pace(self._closing)
        self._thread = Thread(target=self._run, name="census", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._changed.set()
        self._thread.join(_CLOSE_SECONDS)

    def follow(self, shares: Iterable[Share]) -> None:
        before = {name: share.partitions for name, share in self._shares.items()}
        self._shares = {share.contract.name: share for share in shares}
        if any(share.partitions != before.get(name) for name, share in self._shares.items()):
            self.pace.expect_backlog(_TAKEOVER_SECONDS)
            self._changed.set()

    def pending(self, share: Share) -> Pending | None:
        if not share.partitions:
            return None
        count = self._count_of(share.contract)
        return count.pending(share.partitions) if count else Pending()

    def _count_of(self, contract: Contract) -> Count | None:
        count = self._counts.get(contract.name)
        return count if count and count.contract.topics == contract.topics else None

    def _run(self) -> None:
        try:
            while not self._closing.is_set():
                if not self._round():
                    seconds = _SECONDS_BETWEEN + _SECONDS_BETWEEN_FOR_EACH * len(self._shares)
                    self._changed.wait(min(seconds, _MOST_SECONDS_BETWEEN))
                self._changed.clear()
        except _Stopped:
            pass
        finally:
            self._close_reader()

    def _round(self) -> bool:
        """Give each contract a turn. Returns whether any has more to read."""
        shares, now, more = self._shares, monotonic(), False
        self._counts = counts = {
            name: self._count_of(share.contract) or Count(share.contract, self._rest, self._admin_api)
            for name, share in shares.items()
        }
        due = [each for name, each in counts.items() if shares[name].partitions and now >= each.retry_at]
        try:
            sights = self._look(due) if due else {}
        except Exception as error:  # noqa: BLE001 (shown as the reason why there is no count)
            sights = {}
            for count in due:
                count.fail(error)
        for count, sight in sights.items():
            if self._closing.is_set():
                raise _Stopped
            try:
                more |= count.advance(self._open_reader(), sight, shares[count.contract.name].partitions)
            except _Stopped:
                raise
            except Exception as error:  # noqa: BLE001 (as above)
                count.fail(error)
                self._close_reader()  # It may still be assigned, and hand its errors to the next read.
        if not more:
            self.pace.rested()
        return more

    def _look(self, counts: list[Count]) -> dict[Count, Sight]:
        """Its requests grow in size with the number of contracts, but not in number."""
        cluster, at = self._cluster, monotonic()
        names = {topic for count in counts for topic in count.topics}
        if self._admin_api:
            topics = cluster.describe(names, permissions=True)
        else:
            topics = {topic: Description(cluster.require(topic), None) for topic in names}
        found = {}
        for count in counts:
            try:
                found[count] = _usable(count.contract, topics)
            except StreamGuardError as error:
                count.fail(error)
        letters = {
            (count.contract.topics.dead_letter, number)
            for count, (_, described, _) in found.items()
            for number in range(described.partitions)
        }
        ledgers = {(each.contract.topics.ledger, PARTITION) for each, (*_, ledger) in found.items() if ledger}
        ends = cluster.offsets(letters | ledgers, OFFSETS.latest(), unstable=False)
        starts = cluster.offsets((each for each in letters if ends[each]), OFFSETS.earliest())
        sights = {}
        for count, (raw, described, ledger) in found.items():
            _, topic, ledger_topic = count.topics
            places = ((topic, number) for number in range(described.partitions))
            held = {each[1]: range(min(starts.get(each, 0), ends[each]), ends[each]) for each in places}
            ledger_end = ends.get((ledger_topic, PARTITION), 0)
            sights[count] = Sight(at, raw, described.id, ledger.id if ledger else None, held, ledger_end)
        return sights

    def _rest(self) -> None:
        self.pace.rest()
        if self._closing.is_set():
            raise _Stopped

    def _open_reader(self) -> TopicReader:
        if self._renewal.due():
            self._close_reader()
        if self._reader is None:
            self._renewal = self._settings.renewal()
            self._reader = TopicReader(self._settings, self._cluster, SMALL_FETCHES)
        return self._reader

    def _close_reader(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            reader.close()


def _usable(
    contract: Contract, topics: Mapping[str, Description | Denied | None]
) -> tuple[Description, Description, Description | None]:
    """The raw topic, the dead-letter topic, and the ledger, which need not exist yet."""
    names = contract.topics
    raw, letters, ledger = topics[names.raw], topics[names.dead_letter], topics[names.ledger]
    if (
        isinstance(ledger, Denied)
        or isinstance(letters, Denied)
        or any(each and not each.allows("Read") for each in (letters, ledger))
    ):
        raise Denied(f"grant this user Read on the topics {names.dead_letter} and {names.ledger}")
    if not isinstance(raw, Description) or letters is None:
        raise Unreachable(f"the brokers do not know the topic {names.raw if letters else names.dead_letter}")
    if letters.leaderless or (ledger and ledger.leaderless):
        topic = names.dead_letter if letters.leaderless else names.ledger
        raise Unreachable(f"a partition of {topic} has no leader")
    return raw, letters, ledger
