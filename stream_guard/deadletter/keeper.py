"""What the owner of some raw partitions does, off the loop, to keep their keys in order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from stream_guard.deadletter.backlog import Backlog
from stream_guard.deadletter.redelivery import Redelivery
from stream_guard.deadletter.settler import Settler
from stream_guard.deadletter.site import Site
from stream_guard.deadletter.truncates import supersede_before
from stream_guard.guard import Guard
from stream_guard.kafka.cluster import Cluster
from stream_guard.kafka.reads import TopicReader
from stream_guard.routing.order import QueueName, Truncate


@dataclass
class Standing:
    """The queues of the present raw topic, with all that was committed before they were asked for."""

    fronts: defaultdict[tuple[int, str | None], dict[QueueName, int]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    """By partition and view, the first pending offset of each queue."""
    letters: Counter[int] = field(default_factory=Counter)
    stale: Counter[int] = field(default_factory=Counter)
    """By partition, the truncates that were not delivered."""
    unfinished: bool = False
    """Whether some letters are due."""
    ledger_position: int = 0
    released: int = 0
    superseded: int = 0


class Keeper:
    """Its methods block, and raise StreamGuardError. One thread at a time may use it."""

    def __init__(
        self,
        site: Site,
        guard: Guard,
        cluster: Cluster,
        partitions: Collection[int],
        on_batch: Callable[[], None],
    ) -> None:
        """`guard` is for it alone. `on_batch` may raise, to stop the work."""
        self._site = site
        self._guard = guard
        self._cluster = cluster
        self._on_batch = on_batch
        self._backlog = Backlog(site, site.blank_ledger(), frozenset(partitions), on_batch)

    def look(self, truncates: Collection[Truncate] = (), release: bool = False) -> Standing:
        """First settle what precedes these truncates, and if asked, deliver what is due."""
        site, backlog, standing = self._site, self._backlog, Standing()
        with site.reader(self._cluster) as side:
            # In this order: a replay writes the views' dead letters together with the ledger.
            backlog.ledger.catch_up(side)
            backlog.catch_up(side)
            if truncates or (release and backlog.due()):
                self._settle(side, truncates, release, standing)
                backlog.follow_ledger(side)
        for stream, name, first, length in backlog.fronts():
            if site.is_current(stream):
                standing.fronts[stream.partition, stream.consumer][name] = first
                standing.letters[stream.partition] += length
        for stream, offsets in backlog.stale.items():
            standing.stale[stream.partition] += len(offsets - backlog.ledger.settled[stream])
        standing.unfinished, standing.ledger_position = bool(backlog.due()), backlog.ledger.position
        return standing

    def _settle(
        self, side: TopicReader, truncates: Collection[Truncate], release: bool, standing: Standing
    ) -> None:
        site, backlog = self._site, self._backlog
        destinations = site.destinations(self._cluster)
        with (
            site.reader(self._cluster) as reader,
            Settler(site, side, site.contract.destination_topics, backlog.ledger, patient=False) as settler,
        ):
            for truncate in truncates:
                standing.superseded += supersede_before(truncate, site, reader, settler)
            if release:
                work = Redelivery(destinations, self._guard, settler, reader, side, backlog)
                work.progress = lambda *_: self._on_batch()
                work.release()
                standing.released = work.report.replayed
