"""The keys that are behind: a topic lacks one of their records, because it is a pending dead letter."""

from dataclasses import dataclass

from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Stream
from stream_guard.deadletter.pointers import with_keys
from stream_guard.deadletter.scan import Cause, PassedOver, Scan
from stream_guard.deadletter.site import Site
from stream_guard.routing.headers import Origin
from stream_guard.routing.order import name_of
from stream_guard.verdict import Reason


@dataclass(slots=True)
class KeyBehind:
    """One key on one topic, with the first of its pending dead letters."""

    key: bytes
    cause: Cause
    offset: int
    since: int
    pending: int = 0
    held: int = 0

    @property
    def origin(self) -> Origin:
        return Origin(self.cause.stream.topic, self.cause.stream.partition, self.offset)


def keys_behind(site: Site, filters: Filters) -> tuple[list[KeyBehind], PassedOver]:
    """The longest behind first."""
    found: dict[tuple[Stream, bytes], KeyBehind] = {}
    with site.reader() as reader, site.reader() as side:
        scan = Scan(site.contract, site.ledger(reader), filters)
        for dead in with_keys(scan.letters(reader, site.letter_extent(reader)), side):
            if dead.key is None:
                continue
            if (entry := found.get(slot := (dead.cause.stream, name_of(dead.key)))) is None:
                entry = found[slot] = KeyBehind(dead.key, dead.cause, dead.offset, dead.rejected_at)
            elif dead.offset < entry.offset:
                entry.cause, entry.offset, entry.since = dead.cause, dead.offset, dead.rejected_at
            entry.pending += 1
            entry.held += dead.cause.letter.reason is Reason.HELD
    return sorted(found.values(), key=lambda entry: (entry.since, entry.origin)), scan.passed_over
