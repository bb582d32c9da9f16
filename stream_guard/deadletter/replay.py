"""Judges dead letters again, and delivers those that now pass, exactly once."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace

from stream_guard.deadletter.backlog import Backlog
from stream_guard.deadletter.edits import Edits
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.pointers import with_keys
from stream_guard.deadletter.redelivery import Progress, Redelivery, ReplayReport
from stream_guard.deadletter.scan import Scan
from stream_guard.deadletter.settler import DryRun, Settler
from stream_guard.deadletter.site import Site
from stream_guard.deadletter.supersession import Supersession
from stream_guard.errors import StreamGuardError, UsageError
from stream_guard.guard import Guard
from stream_guard.kafka.reads import Extent


@dataclass(frozen=True)
class ReplayOptions:
    filters: Filters = field(default_factory=Filters)
    dry_run: bool = False
    rate: float | None = None
    """Records a second."""
    skip_superseded: bool | None = None
    """None: on compacted topics, and wherever the contract promises order."""
    unattended: bool = False
    """Disturb other replays only if something passes, and count nothing that would only be reported."""
    edits: Edits | None = None
    """Replay only these dead letters, as they were mended."""


def replay(
    site: Site, guard: Guard, options: ReplayOptions, progress: Progress | None = None
) -> ReplayReport:
    """Up to the end that the dead-letter topic has now. It needs a guard that no other thread uses."""
    if options.edits:
        options = replace(options, filters=replace(options.filters, chosen=options.edits.chosen))
    with _gated(site, guard, options, progress) as (work, extent):
        work.replay(extent, options.filters)
    return work.report


def release(site: Site, guard: Guard) -> ReplayReport:
    """Deliver the held records that wait for nothing any more."""
    with _gated(site, guard, ReplayOptions(unattended=True), None) as (work, _):
        work.finish()
    return work.report


@contextmanager
def _gated(
    site: Site, guard: Guard, options: ReplayOptions, progress: Progress | None
) -> Iterator[tuple[Redelivery, Extent]]:
    """The work, watching for overtaken records where there may be some; and the dead letters as of now."""
    keeps_order = site.contract.order == "per_key"
    skipping = _skipping(site, options.skip_superseded, keeps_order)
    with _redelivery(site, guard, options, progress) as work, ExitStack() as stack:
        ledger, extent = work.settler.ledger, site.letter_extent(work.side)
        in_order = False
        if work.backlog:
            work.backlog.catch_up(work.side)
            in_order = site.contract.holds_keys and not work.backlog.overtaken
            if not in_order and options.skip_superseded is None:
                skipping = site.contract.mirrors
        counting = [] if in_order or options.unattended else site.contract.mirrors
        if skipping or counting:
            supersession = stack.enter_context(closing(Supersession(site, work.side, skipping, counting)))
            # Without the limit: if another process settles some meanwhile, it reaches further.
            scan = Scan(site.contract, ledger, replace(options.filters, limit=None))
            letters = with_keys(scan.letters(work.reader, extent), work.side)
            if supersession.prepare(letters, ledger.first_raw_id):
                work.supersession = supersession
        yield work, extent


@contextmanager
def _redelivery(
    site: Site, guard: Guard, options: ReplayOptions, progress: Progress | None
) -> Iterator[Redelivery]:
    guard.prepare()
    if not options.dry_run:
        guard.copy_writers()
    with site.reader() as reader, site.reader() as side, ExitStack() as stack:
        destinations = site.destinations(side.cluster)
        settler: Settler | DryRun
        if options.dry_run:
            settler = DryRun(site, side)
        else:
            ledger = site.ledger(side) if options.unattended else None
            settler = stack.enter_context(Settler(site, side, site.contract.destination_topics, ledger))
        work = Redelivery(
            destinations,
            guard,
            settler,
            reader,
            side,
            rate=options.rate,
            progress=progress,
            edits=options.edits,
        )
        if site.contract.order == "per_key":
            work.backlog = Backlog(site, settler.ledger)
        try:
            yield work
        except StreamGuardError as error:
            if not options.dry_run:
                error.args = (f"{error}. {work.report.replayed:,} were replayed; run it again for the rest",)
            raise


def _skipping(site: Site, skip_superseded: bool | None, keeps_order: bool) -> list[str]:
    """The topics on which no record may land behind a newer one of its key."""
    topics = site.contract.mirrors
    if skip_superseded is not None:
        return topics if skip_superseded else []
    if keeps_order:
        return []
    if unknown := sorted(site.facts.undescribed.intersection(topics)):
        raise UsageError(
            f"cannot tell whether {unknown[0]} is compacted; grant this user DescribeConfigs on it, "
            "or pass --skip-superseded or --no-skip-superseded"
        )
    return [topic for topic in topics if topic in site.facts.compacted]
