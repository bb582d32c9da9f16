"""Before a truncate is delivered, whatever is pending from before it is settled, so that it never follows."""

from collections import defaultdict

from pyroaring import BitMap64

from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Changes, State, Stream
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.scan import Scan
from stream_guard.deadletter.settler import Settler
from stream_guard.deadletter.site import Site
from stream_guard.kafka.reads import TopicReader
from stream_guard.routing.order import Truncate


def _erases(truncate: Truncate, dead: DeadLetter) -> bool:
    """It goes to one partition only, and only time tells what came before it in the others."""
    if dead.cause.stream.partition == truncate.partition:
        return dead.offset < truncate.offset
    return 0 <= dead.timestamp < truncate.timestamp


def supersede_before(truncate: Truncate, site: Site, reader: TopicReader, settler: Settler) -> int:
    """Returns how many dead letters were settled."""
    ledger, erased = settler.ledger, defaultdict[Stream, BitMap64](BitMap64)

    def find() -> None:
        """After the fence, since until then a replay may add dead letters for the views."""
        extent = reader.extent(site.contract.topics.dead_letter, unstable=True)
        for dead in Scan(site.contract, ledger, Filters()).letters(reader, extent):
            if site.is_current(dead.cause.stream) and _erases(truncate, dead):
                erased[dead.cause.stream].add(dead.offset)
                if (awaited := dead.waits_for) is not None:
                    erased[dead.cause.stream].add(awaited)

    def write() -> Changes:
        changes = {(at, State.SUPERSEDED): offsets - ledger.settled[at] for at, offsets in erased.items()}
        settler.record(ledger.entries(changes))
        return changes

    find()
    if not erased:
        return 0
    changes = settler.transact(write, find)
    ledger.apply(changes)
    return sum(map(len, changes.values()))
