"""What a contract's topics look like now. Partitions can be added, and topics deleted, while we run."""

from math import inf
from time import monotonic

from stream_guard.contract import Contract
from stream_guard.errors import KafkaUnavailable
from stream_guard.kafka.cluster import Description
from stream_guard.pipeline.health import Health, Symptom
from stream_guard.pipeline.survey import Survey
from stream_guard.routing.destinations import Destinations

_MISSING_TIMES = 3
_SECONDS_BETWEEN, _SECONDS_BETWEEN_IN_TROUBLE = 3.0, 1.0


class Layout:
    """One contract's part of each survey."""

    def __init__(self, contract: Contract, health: Health) -> None:
        self.raw = contract.topics.raw
        self.topics = [self.raw, *contract.written_topics]
        self.destinations = Destinations(contract)
        self.raw_id: str | None = None
        self.ends: dict[int, int] = {}
        """Of the raw partitions, since a consumer hears nothing of those that are paused."""
        self.doubted_group: str | None = None
        """A group that has given us no partitions, which may also mean that we cannot join it."""
        self.surveyed = False
        self.awaited = False
        """Whether a partition is paused, perhaps until the topics change."""
        self._contract = contract
        self._health = health
        self._ruin: str | None = None
        self._times_missing = 0
        self._expected_since = inf

    @property
    def patience(self) -> float:
        if self._expected_since < inf and not (
            self.destinations.partitions or self._times_missing or self._health.ailing
        ):
            return 0
        urgent = self.awaited or self._health.ailing or (self._times_missing and not self._ruin)
        return _SECONDS_BETWEEN_IN_TROUBLE if urgent else _SECONDS_BETWEEN

    def expect_topics(self) -> None:
        """They have passed the start-up check. An earlier survey may have come before their creation."""
        self._expected_since = monotonic()

    def require_intact(self) -> None:
        """Raises KafkaUnavailable once a topic is gone, or closed to us."""
        if self._ruin:
            raise KafkaUnavailable(self._ruin)

    def adopt(self, survey: Survey) -> None:
        found = {topic: survey.topics[topic] for topic in self.topics if topic in survey.topics}
        described = {topic: each for topic, each in found.items() if isinstance(each, Description)}
        leaderless = (
            f"a partition of {topic} has no leader" for topic, each in described.items() if each.leaderless
        )
        self._health.note(Symptom.SURVEY, survey.trouble or next(leaderless, None), survey.began)
        self.surveyed = self.surveyed or not survey.trouble
        if survey.began < self._expected_since:
            return
        if self.doubted_group in survey.settled_groups:
            self.doubted_group = None
        if lost := [topic for topic in found if topic not in described]:
            # A broker that is catching up after a restart may not know a topic yet.
            self._times_missing += 1
            if self._times_missing >= _MISSING_TIMES:
                gone = f"the topic {lost[0]} does not exist any more; create it, and start the guard again"
                self._ruin = str(found[lost[0]] or gone)
        elif described:
            self._times_missing = 0
            self._follow(described, survey)

    def _follow(self, described: dict[str, Description], survey: Survey) -> None:
        raw = described[self.raw]
        if self.raw_id and raw.id and raw.id != self.raw_id:
            self._ruin = (
                f"the topic {self.raw} was deleted and created again, so our offsets mean "
                "nothing; reset the group's offsets to the earliest, and start the guard again"
            )
            return
        self.raw_id = raw.id or self.raw_id
        self.ends = {number: survey.ends.get((self.raw, number), 0) for number in range(raw.partitions)}
        partitions = {topic: each.partitions for topic, each in described.items()}
        if partitions != self.destinations.partitions:
            self.destinations = Destinations(self._contract, partitions)
