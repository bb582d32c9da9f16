"""What happened to the records of one transaction."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, TypeAlias

from stream_guard.guard.route import count_each
from stream_guard.kafka.messages import total_size
from stream_guard.verdict import Fault, Outcome, Reason, Verdict

if TYPE_CHECKING:
    from confluent_kafka import Message

Fate: TypeAlias = tuple[Outcome, str | None, Fault | None, tuple[Fault, ...], tuple[str, ...]]

_fate = attrgetter("outcome", "schema_id", "fault", "warnings", "repairs")
_RECORDS_PER_DELAY_SAMPLE = 128


class Tally:
    """Nothing reaches a metric until the tally is handed to `Monitor.committed`.

    Most records of a batch share a few verdicts, so they are grouped without running any Python for each.
    """

    def __init__(self) -> None:
        self.records = 0
        self.bytes = 0
        self.fates: Counter[Fate] = Counter()
        self.views: Counter[tuple[int, Outcome]] = Counter()
        self.view_faults: Counter[tuple[int, Fault]] = Counter()
        self.short: Counter[Outcome] = Counter()
        """Records that passed, but that some view rejected."""
        self.timestamps: list[int] = []

    def add(self, messages: Sequence["Message"], verdicts: list[Verdict]) -> None:
        """Count messages, each with the verdict at the same index."""
        self.records += len(verdicts)
        self.bytes += total_size(messages)
        for verdict, records in count_each(verdicts).items():
            self.fates[_fate(verdict)] += records
            short = False
            for index, view in enumerate(verdict.views):
                self.views[index, view.outcome] += records
                if (fault := view.fault) and fault.reason is not Reason.HELD:
                    self.view_faults[index, fault] += records
                    short = True
            if short:
                self.short[verdict.outcome] += records
        # From the middle of each stride: a batch's first record is the one that waited longest.
        first = min(len(messages), _RECORDS_PER_DELAY_SAMPLE) // 2
        self.timestamps += [each.timestamp()[1] for each in messages[first::_RECORDS_PER_DELAY_SAMPLE]]

    @property
    def rejected(self) -> int:
        """For a fault of their own, so not those that are held."""
        faults = ((fate[2], count) for fate, count in self.fates.items())
        return sum(count for fault, count in faults if fault and fault.reason is not Reason.HELD)
