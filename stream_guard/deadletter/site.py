"""A contract's topics on one cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Self

from stream_guard.contract import Contract
from stream_guard.deadletter.ledger import Ledger, Stream
from stream_guard.errors import UsageError
from stream_guard.kafka.cluster import Cluster
from stream_guard.kafka.reads import FAR_AHEAD, SMALL_FETCHES, Extent, OpenTransaction, TopicReader
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.routing.destinations import Destinations

BRIEF_PATIENCE = 5.0
"""Seconds that a report waits for an open transaction: long enough for a live producer to end it."""
CLOCK_SLACK = 24 * 3600 * 1000
"""How far, in milliseconds, a producer's timestamp may be ahead of a guard's or a broker's clock."""


@dataclass(frozen=True)
class TopicFacts:
    """All that takes an admin request to learn. The defaults suit a broker that answers none."""

    describable: bool = False
    raw_id: str | None = None
    compacted: frozenset[str] = frozenset()
    """Of the clean topic and the views."""
    letter_retention: int | None = None
    """Milliseconds; None if age deletes no dead letter."""
    ledger_missing: bool = False
    ledger_expires: bool = False
    undescribed: frozenset[str] = frozenset()
    """Topics whose settings this user may not see."""

    @classmethod
    def gather(cls, settings: KafkaSettings, contract: Contract, cluster: Cluster | None = None) -> Self:
        topics, outputs = contract.topics, contract.mirrors
        if topics.absent:
            raise UsageError(
                f"{contract.file} is in `mode: watch` and names no `topics.{topics.absent}`, so it has "
                "no dead letters; its verdicts are on the status page and in the metrics"
            )
        cluster = cluster or Cluster(settings)
        cluster.require(topics.dead_letter)
        configs = {
            topic: cluster.config(topic)
            for topic in (topics.dead_letter, topics.ledger, *outputs)
            if cluster.partition_count(topic) is not None
        }
        return cls(
            describable=True,
            raw_id=cluster.topic_id(topics.raw) if cluster.partition_count(topics.raw) else None,
            compacted=frozenset(topic for topic in outputs if topic in configs and configs[topic].compacted),
            letter_retention=configs[topics.dead_letter].retention_ms,
            ledger_missing=topics.ledger not in configs,
            ledger_expires=topics.ledger in configs and configs[topics.ledger].expires,
            undescribed=frozenset(topic for topic, config in configs.items() if not config.values),
        )


@dataclass(frozen=True)
class Site:
    """All that a dead-letter command needs to know of where it works."""

    contract: Contract
    settings: KafkaSettings
    facts: TopicFacts
    warn: Callable[[str], None]
    """Told at once of whatever makes a result late or less than certain."""
    frugal: bool = False
    """Whether the work shares a running guard's memory, and so goes in smaller steps."""

    @property
    def mirrors(self) -> dict[str | None, str]:
        return Destinations(self.contract).mirrors

    def destinations(self, cluster: Cluster) -> Destinations:
        """Raises UsageError if one does not exist."""
        topics = self.contract.destination_topics
        return Destinations(self.contract, {topic: cluster.require(topic) for topic in topics})

    def is_current(self, stream: Stream) -> bool:
        """Whether its offsets are those of the raw topic as it is now."""
        return stream.topic == self.contract.topics.raw and self.facts.raw_id in (None, stream.topic_id)

    def reader(self, cluster: Cluster | None = None) -> TopicReader:
        return TopicReader(self.settings, cluster, SMALL_FETCHES if self.frugal else FAR_AHEAD)

    def blank_ledger(self) -> Ledger:
        return Ledger(self.contract.name, self.contract.topics.ledger, self.facts.raw_id)

    def ledger(self, reader: TopicReader) -> Ledger:
        """For a report, which a stalled replay must not hold up."""
        ledger = self.blank_ledger()
        try:
            ledger.catch_up(reader, BRIEF_PATIENCE)
        except OpenTransaction as error:
            self.warn(f"some settled dead letters may show as pending: {error}")
        if self.facts.ledger_expires:
            self.warn(self.ledger_expiry)
        return ledger

    def letter_extent(self, reader: TopicReader) -> Extent:
        """The dead-letter topic as of now, once the transactions that are open on it have ended."""
        topic = self.contract.topics.dead_letter
        extent = reader.extent(topic, unstable=True)
        deadline = monotonic() + BRIEF_PATIENCE
        while True:
            stable = reader.extent(topic)
            if all(stable[number].stop >= offsets.stop for number, offsets in extent.items()):
                return extent
            if monotonic() > deadline:
                self.warn(f"a transaction is still open on {topic}; what lies behind it is left out")
                return stable
            sleep(0.05)

    @property
    def ledger_expiry(self) -> str:
        return (
            f"retention can delete from the ledger {self.contract.topics.ledger}, and dead letters "
            "would then be replayed twice; set cleanup.policy=compact on it"
        )
