"""The sidecar's one loop, in which the contracts take turns."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache, partial
from math import inf
from time import monotonic

import structlog

from stream_guard.contract import Contract
from stream_guard.contract_file import upstream_first
from stream_guard.deadletter.census import Census, Share
from stream_guard.errors import KafkaUnavailable, UsageError
from stream_guard.formats import load_format
from stream_guard.guard import Guard
from stream_guard.kafka.cluster import Cluster
from stream_guard.kafka.internals import why_public
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.lineage.openlineage import Reporter
from stream_guard.monitoring import Monitoring
from stream_guard.monitoring.monitor import check_drift
from stream_guard.pipeline import survey
from stream_guard.pipeline.lane import load_guard
from stream_guard.pipeline.options import Delivery, RunOptions
from stream_guard.pipeline.post import Post
from stream_guard.pipeline.preflight import check_topics, create_in_order
from stream_guard.pipeline.reload import SECONDS_BETWEEN, Changes, Reloader
from stream_guard.pipeline.session import INTERVAL
from stream_guard.pipeline.shared import Shared
from stream_guard.pipeline.workers import Workers
from stream_guard.registry.base import Registry

_REPORT_SECONDS = 1.0

log = structlog.get_logger()


class ShutdownOverdue(KafkaUnavailable):
    """Calls to Kafka are still under way on other threads."""


class Sidecar:
    """Guards some contracts. Any thread or signal handler may call `stop`, `resume` and `reload`."""

    def __init__(
        self,
        contracts: Sequence[Contract],
        settings: KafkaSettings,
        options: RunOptions,
        monitoring: Monitoring,
        registry: Registry | None = None,
        reporter: Reporter | None = None,
        reloader: Reloader | None = None,
    ) -> None:
        """Sends nothing yet. Raises UsageError."""
        self._contracts = _in_order(contracts, options)
        for contract in contracts:
            load_format(contract.format)  # Here, so that the lanes' threads do not race to import it.
        self._monitoring, monitoring.writers.registry = monitoring, registry
        self._stop_asked = self._resume_asked = self._reload_asked = False
        workers, cluster = Workers(), Cluster(settings, survey.TIMEOUT * 2, patience=0)
        self._shared = Shared(
            settings, registry, reporter, options, cluster, workers, len(contracts), bool(reloader)
        )
        self._surveyor = survey.Surveyor(
            Cluster(settings, survey.TIMEOUT, patience=0), workers, options.admin_api
        )
        self._census = Census(settings, cluster, options.admin_api)
        self._first_check = cache(lambda: workers.submit(self._check_all))
        self._posts = {
            each.name: Post(monitoring.add(each), self._shared, self._first_check) for each in contracts
        }
        self._leaving: list[Post] = []
        self._reloader = reloader
        self._reloading: Future[Changes | None] | None = None
        self._looked = monotonic()
        if reloader:
            self._show_failures(reloader.failures)

    def stop(self) -> None:
        """Finish the batches under way, leave the groups, and return from `run`."""
        self._stop_asked = True

    def resume(self) -> None:
        """End the pauses that `pause_when` began."""
        self._resume_asked = True

    def reload(self) -> None:
        self._reload_asked = True

    def run(self) -> None:
        """Until `stop`. Without `keep_going`, one contract's failure stops all, and is raised."""
        try:
            with self._census:
                self._take_turns()
        finally:
            self._shared.workers.threads.dismiss()

    def _take_turns(self) -> None:
        shared, failure = self._shared, None
        if why := why_public():
            log.info("using only the Kafka client's public API", why=why)
        deadline, report_at = inf, 0.0
        while posts := [post for post in (*self._posts.values(), *self._leaving) if not post.done]:
            if (now := monotonic()) >= report_at:
                report_at = now + _REPORT_SECONDS
                self._report(posts)
            if deadline < inf and now >= deadline:
                cause = f" after this: {failure}" if failure else ""
                raise ShutdownOverdue(
                    f"Kafka did not answer within the shutdown time-out{cause}; "
                    "nothing is lost: the next start goes on from the committed offsets"
                )
            self._surveyor.poll(lambda: [post.lane.layout for post in posts])
            for post in [post for post in posts if post.wants_turn(now)]:
                post.turn()
                failure = failure or post.failure
            behind = sum(post.lane.behind for post in posts)
            shared.busy = max(1, behind)
            self._census.pace.backlog = behind > 0 or any(post.lane.appetite.sated for post in posts)
            if deadline == inf and (failure or self._stop_asked):
                deadline = monotonic() + shared.options.shutdown_timeout
                for post in posts:
                    post.stop()
            elif deadline == inf:
                self._obey(posts)
            shared.workers.rest(min(INTERVAL, min(post.due for post in posts) - monotonic()))
        if failure:
            raise failure

    def _report(self, posts: list[Post]) -> None:
        for post in posts:
            post.lane.report()
        shares = {
            post: Share(post.monitor.contract, post.lane.partitions)
            for post in posts
            if post.monitor.contract.mode != "watch"
        }
        self._census.follow(shares.values())
        for post, share in shares.items():
            post.monitor.set_pending(self._census.pending(share))
        self._monitoring.beat()

    def _obey(self, posts: list[Post]) -> None:
        if self._resume_asked:
            self._resume_asked = False
            for post in posts:
                post.lane.pauses.resume()
        for post in [post for post in self._leaving if post.done]:
            self._leaving.remove(post)
            self._monitoring.remove(post.monitor)
            if self._shared.reporter and post.lane.lineage:
                self._shared.reporter.end(post.lane.lineage)
        if self._reloader is None or self._leaving:
            return
        if self._reloading and self._reloading.done():
            changes, self._reloading, self._looked = self._reloading.result(), None, monotonic()
            if changes:
                self._apply(changes)
        elif not self._reloading and (self._reload_asked or monotonic() - self._looked > SECONDS_BETWEEN):
            at_once, self._reload_asked = self._reload_asked, False
            self._reloading = self._shared.workers.submit(
                partial(self._reloader.look, self._prepare, at_once)
            )

    def _apply(self, changes: Changes) -> None:
        for name in changes.removed:
            log.info("contract removed", contract=name)
            self._leaving.append(post := self._posts.pop(name))
            post.stop()
        for guard in changes.guards:
            name = guard.contract.name
            log.info("contract changed" if name in self._posts else "contract added", contract=name)
            if name in self._posts:
                self._posts[name].replace(guard)
            else:
                self._posts[name] = Post(
                    self._monitoring.add(guard.contract), self._shared, self._first_check, guard
                )
        self._shared.contracts = len(self._posts)
        self._show_failures(changes.failures)

    def _show_failures(self, failures: dict[str, str]) -> None:
        for name, cause in failures.items() - self._monitoring.reload_failures.items():
            log.error("reload failed; what ran before goes on", contract=name, cause=cause)
        self._monitoring.set_reload_failures(failures)

    def _prepare(self, contract: Contract, others: list[Contract]) -> Guard:
        """All that would stop a contract at the start must stop its reload."""
        shared = self._shared
        _in_order([*others, contract], shared.options)
        guard = load_guard(contract, shared.registry)
        check_drift(guard)
        check_topics(shared.cluster, [contract], shared.options.create_topics)
        return guard

    def _check_all(self) -> None:
        """With `keep_going`, each contract makes its own check."""
        shared, options = self._shared, self._shared.options
        if options.admin_api and not options.keep_going:
            # Its failure ends the process, so unlike the shared one it rides out an election.
            check_topics(Cluster(shared.settings), self._contracts, options.create_topics)
        elif options.admin_api and options.create_topics:
            create_in_order(shared.cluster, self._contracts)


def _in_order(contracts: Sequence[Contract], options: RunOptions) -> list[Contract]:
    """Raises UsageError if they cannot run together."""
    if len({options.group_of(contract) for contract in contracts}) < len(contracts):
        raise UsageError("each contract needs a consumer group of its own; put {contract} into --group")
    for contract in contracts:
        if (contract.holds_keys or contract.replays_on_change) and options.delivery is Delivery.AT_LEAST_ONCE:
            key = "order: per_key" if contract.holds_keys else "replay.on_change"
            raise UsageError(
                f"{contract.name}: `{key}` needs transactions; leave out --delivery at-least-once, or the key"
            )
    return upstream_first(contracts)
