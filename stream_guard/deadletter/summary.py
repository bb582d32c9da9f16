"""What is pending, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from time import time
from typing import NamedTuple, TypeAlias, TypeVar

from stream_guard.contract import Contract
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Decision, State, Stream
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.pointers import with_keys
from stream_guard.deadletter.producers import Producers
from stream_guard.deadletter.scan import Cause, PassedOver, Scan
from stream_guard.deadletter.site import Site
from stream_guard.routing.headers import Mark
from stream_guard.routing.order import EVERY_KEY, QueueName, queue_of
from stream_guard.shape import without_indexes
from stream_guard.verdict import Reason

MAX_GROUPS = 200
"""Garbage can claim any schema id. Beyond this, dead letters are grouped by reason and producer alone."""
VARIOUS = "(various)"

_Queue: TypeAlias = tuple[Stream, QueueName]
_Key = TypeVar("_Key")


class Grouping(NamedTuple):
    reason: Reason
    path: str | None
    schema_id: str | None
    part: str = "value"
    rule: str | None = None
    consumer: str | None = None
    producer: str | None = None
    behind: "Grouping | None" = None
    """Of held records: the dead letters that they wait for, whose producer they are listed under."""


@dataclass(slots=True)
class Group:
    count: int
    first_seen: int
    last_seen: int
    detail: str
    example: str
    """The origin of the dead letter that `detail` comes from."""


@dataclass
class Summary:
    contract: Contract
    groups: dict[Grouping, Group]
    """By producer, the largest first, each followed by the records that are held behind it."""
    passed_over: PassedOver
    settled: dict[State, int]
    """All that the ledger holds, whatever the filters."""
    discards: dict[Decision, int]
    retention: int | None
    edits: dict[Decision, int] = field(default_factory=dict)

    @property
    def pending(self) -> int:
        return sum(group.count for group in self.groups.values())

    @property
    def oldest(self) -> int | None:
        return min((group.first_seen for group in self.groups.values()), default=None)

    @property
    def producers(self) -> Counter[str | None]:
        return _by_producer(self.groups)

    def held_behind(self, cause: Grouping) -> int:
        held = self.groups.get(_held(cause))
        return held.count if held else 0

    def message(self, grouping: Grouping) -> str | None:
        """The rule's own words as they are now. A dead letter may be older than they are."""
        rules = self.contract.rules if grouping.reason is Reason.RULE_FAILED else ()
        return next((rule.message for rule in rules if rule.name == grouping.rule), None)

    def time_left(self, rejected_at: int | None) -> int | None:
        """Milliseconds until retention may delete a dead letter; None if it never will by age."""
        if self.retention is None or rejected_at is None:
            return None
        return max(rejected_at + self.retention - int(time() * 1000), 0)


def summarize(site: Site, filters: Filters) -> Summary:
    grouper, held = _Grouper(site.contract), dict[_Queue, Group]()
    first_held: dict[_Queue, int] = {}
    with site.reader() as reader:
        ledger, extent = site.ledger(reader), site.letter_extent(reader)
        scan = Scan(site.contract, ledger, filters)
        for dead in scan.letters(reader, extent):
            if dead.cause.letter.reason is Reason.HELD:
                _count(held, queue := (dead.cause.stream, queue_of(dead.key)), dead)
                first_held[queue] = min(dead.offset, first_held.get(queue, dead.offset))
            else:
                _count(grouper.groups, grouper.of(dead), dead)
        if held:
            # A second pass, so that only the held keys are kept in memory.
            with site.reader() as side:
                letters = with_keys(Scan(site.contract, ledger, Filters()).letters(reader, extent), side)
                causes = _causes(letters, first_held, grouper)
            for queue, group in held.items():
                cause = causes.get(queue)
                orphans = Grouping(Reason.HELD, None, None, consumer=queue[0].consumer)
                _merge(grouper.groups, _held(cause) if cause else orphans, group)
    settled = dict.fromkeys(State, 0)
    for (_, state), offsets in ledger.offsets.items():
        settled[state] += len(offsets)
    groups, retention = _in_order(grouper.groups), site.facts.letter_retention
    edits = {decision: sum(map(len, each.values())) for decision, each in ledger.edits.items()}
    return Summary(site.contract, groups, scan.passed_over, settled, dict(ledger.discards), retention, edits)


class _Grouper:
    def __init__(self, contract: Contract) -> None:
        self.groups: dict[Grouping, Group] = {}
        self._producers = Producers(contract.producer_header) if contract.producer_header else None

    def of(self, dead: DeadLetter) -> Grouping:
        grouping = _grouping(dead.cause, self._producers.of(dead.headers) if self._producers else None)
        if len(self.groups) >= MAX_GROUPS and grouping not in self.groups:
            return Grouping(grouping.reason, VARIOUS, VARIOUS, producer=grouping.producer)
        return grouping


@lru_cache(maxsize=256)
def _grouping(cause: Cause, producer: str | None) -> Grouping:
    letter = cause.letter
    path = letter.path and without_indexes(letter.path)
    return Grouping(
        letter.reason, path, letter.schema_id, letter.part, letter.rule, letter.consumer, producer
    )


def _held(cause: Grouping) -> Grouping:
    return Grouping(Reason.HELD, None, None, consumer=cause.consumer, producer=cause.producer, behind=cause)


def _causes(
    letters: Iterable[DeadLetter], first_held: dict[_Queue, int], grouper: _Grouper
) -> dict[_Queue, Grouping]:
    """What holds up each queue now. The letter that a held record names may have been settled since."""
    fronts: dict[_Queue, tuple[int, Grouping]] = {}
    for dead in letters:
        queue, letter = (dead.cause.stream, queue_of(dead.key)), dead.cause.letter
        holds_up = letter.mark is Mark.TRUNCATE if dead.key is None else queue in first_held
        if (
            holds_up
            and letter.reason is not Reason.HELD
            and (queue not in fronts or dead.offset < fronts[queue][0])
        ):
            fronts[queue] = dead.offset, grouper.of(dead)
    causes = {}
    for queue, first in first_held.items():
        found = filter(None, (fronts.get(queue), fronts.get((queue[0], EVERY_KEY))))
        if earlier := [front for front in found if front[0] < first]:
            causes[queue] = min(earlier, key=lambda front: front[0])[1]
    return causes


def _count(groups: dict[_Key, Group], key: _Key, dead: DeadLetter) -> None:
    at = dead.rejected_at
    if (group := groups.get(key)) is None:
        group = groups[key] = Group(0, at, at, dead.cause.letter.detail, str(dead.origin))
    group.count += 1
    if at > group.last_seen:
        group.last_seen = at
    elif at < group.first_seen:
        group.first_seen = at


def _merge(groups: dict[Grouping, Group], grouping: Grouping, more: Group) -> None:
    if (group := groups.setdefault(grouping, more)) is not more:
        group.count += more.count
        group.first_seen = min(group.first_seen, more.first_seen)
        group.last_seen = max(group.last_seen, more.last_seen)


def _by_producer(groups: dict[Grouping, Group]) -> Counter[str | None]:
    totals: Counter[str | None] = Counter()
    for grouping, group in groups.items():
        totals[grouping.producer] += group.count
    return totals


def _in_order(groups: dict[Grouping, Group]) -> dict[Grouping, Group]:
    totals = _by_producer(groups)
    families: defaultdict[Grouping, list[Grouping]] = defaultdict(list)
    for grouping in sorted(groups, key=lambda each: each.behind is not None):
        families[grouping.behind or grouping].append(grouping)

    def rank(family: list[Grouping]) -> tuple[int, str, int, int]:
        producer, size = family[0].producer, sum(groups[each].count for each in family)
        return -totals[producer], producer or "", -size, groups[family[0]].first_seen

    return {each: groups[each] for family in sorted(families.values(), key=rank) for each in family}
