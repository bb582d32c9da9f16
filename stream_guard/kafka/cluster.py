"""Looking up topics and consumer groups, and creating topics."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from math import inf
from time import monotonic, sleep
from typing import Any, Literal, NamedTuple, TypeVar

from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from stream_guard.errors import KafkaUnavailable, UsageError
from stream_guard.kafka.settings import KafkaSettings

T = TypeVar("T")

RIDE_OUT = 90.0
"""Seconds that a command waits for an election, or for a broker to come back."""
OFFSETS: Any = OffsetSpec

MISSING = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC)
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_NOT_DESCRIBED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError._UNSUPPORTED_FEATURE)
_LASTING = (KafkaError._UNSUPPORTED_FEATURE, KafkaError.UNSUPPORTED_VERSION, KafkaError.TOPIC_EXCEPTION)


class Denied(KafkaUnavailable):
    """This user lacks a permission."""


class Unreachable(KafkaUnavailable):
    """The brokers give no answer, or say to ask again."""


class Description(NamedTuple):
    """A topic as the brokers see it now."""

    partitions: int
    id: str | None
    """What tells it from an earlier topic of its name. None from brokers older than 2.8."""
    leaderless: frozenset[int] = frozenset()
    operations: frozenset[str] = frozenset()
    """What this user may do with it, such as READ. Empty if the brokers were not asked, or do not say."""

    def allows(self, operation: str) -> bool:
        return not self.operations or operation.upper() in self.operations


@dataclass(frozen=True)
class TopicConfig:
    """A topic's settings. Empty if the broker will not tell, for want of the DescribeConfigs permission."""

    values: Mapping[str, str]

    @property
    def compacted(self) -> bool:
        return "compact" in self.values.get("cleanup.policy", "")

    @property
    def max_message_bytes(self) -> int | None:
        return self._number("max.message.bytes")

    @property
    def retention_ms(self) -> int | None:
        """None if age deletes nothing."""
        return self._number("retention.ms") if "delete" in self.values.get("cleanup.policy", "") else None

    @property
    def expires(self) -> bool:
        """Whether age or size deletes records."""
        limits = (self._number(name) for name in ("retention.ms", "retention.bytes"))
        return "delete" in self.values.get("cleanup.policy", "") and any(each is not None for each in limits)

    def most_skew(self, side: Literal["before", "after"]) -> float:
        """By how many milliseconds a record's timestamp may differ from the broker's clock."""
        limit = self._number(f"message.timestamp.{side}.max.ms")
        return inf if limit is None or self.values.get("message.timestamp.type") != "CreateTime" else limit

    def _number(self, name: str) -> int | None:
        text = self.values.get(name, "")
        return int(text) if text.isdecimal() else None


class Cluster:
    """Every method blocks, and raises KafkaUnavailable. Safe to share between threads.

    A request takes at most about `timeout` seconds. Once the brokers have answered at all, one that fails
    in passing is repeated for `patience` seconds; before that, the address is more likely to be wrong.
    """

    def __init__(self, settings: KafkaSettings, timeout: float = 10.0, patience: float = RIDE_OUT) -> None:
        self._settings = settings
        self._timeout = timeout
        self._patience = patience
        self._reached = False
        self._connection_errors: dict[int, str] = {}
        self._spread_by: dict[str, float] = {}
        """For each topic that was seen, by when every broker should know of it."""
        self._connect()

    @property
    def admin(self) -> AdminClient:
        if self._renewal.due():
            self._connect()
        return self._admin

    def partition_count(self, topic: str) -> int | None:
        """None if there is no such topic."""

        def count() -> int | None:
            found = self.admin.list_topics(topic, timeout=self._timeout).topics[topic]
            if found.error is None:
                return len(found.partitions)
            if found.error.code() in MISSING:
                return None
            raise KafkaException(found.error)

        return self._look_up(lambda: {topic: count()}, f"the topic {topic}")[topic]

    def require(self, topic: str) -> int:
        """The partition count of a topic that must exist. Raises UsageError if it does not."""
        if (count := self.partition_count(topic)) is None:
            raise UsageError(
                f"the topic {topic} does not exist on {self._settings.servers}; "
                "check the contract, or create it with `stream-guard run --create-topics`"
            )
        return count

    def config(self, topic: str) -> TopicConfig:
        def settings() -> TopicConfig:
            resource = ConfigResource(ResourceType.TOPIC, topic)
            admin = self.admin
            try:
                entries = admin.describe_configs([resource], request_timeout=self._timeout)[resource].result()
            except KafkaException as error:
                if error.args[0].code() in _NOT_DESCRIBED:
                    return TopicConfig({})
                raise
            return TopicConfig({name: each.value for name, each in entries.items() if each.value is not None})

        return self._ask(settings, f"the settings of the topic {topic}")

    def describe(
        self, topics: Collection[str], permissions: bool = False
    ) -> dict[str, Description | Denied | None]:
        """All in one request. None stands for a topic that does not exist."""

        def one(topic: str, answer: Any) -> Description | Denied | None:
            try:
                found = answer.result()
            except KafkaException as error:
                if error.args[0].code() in _DENIED:
                    return _denied(f"the topic {topic}")
                if error.args[0].code() in MISSING:
                    return None
                raise
            uuid = found.topic_id
            known = uuid.get_most_significant_bits() or uuid.get_least_significant_bits()
            leaderless = frozenset(each.id for each in found.partitions if each.leader is None)
            operations = frozenset(each.name for each in found.authorized_operations or ())
            return Description(len(found.partitions), str(uuid) if known else None, leaderless, operations)

        def every() -> dict[str, Description | Denied | None]:
            admin = self.admin
            answers = admin.describe_topics(
                TopicCollection(list(topics)),
                include_authorized_operations=permissions,
                request_timeout=self._timeout,
            )
            return {topic: one(topic, answer) for topic, answer in answers.items()}

        return self._look_up(every, "the topics")

    def topic_id(self, topic: str) -> str | None:
        found = self.describe([topic])[topic]
        return found.id if isinstance(found, Description) else None

    def offsets(
        self, partitions: Iterable[tuple[str, int]], which: Any, unstable: bool = True
    ) -> dict[tuple[str, int], int]:
        """`which` is one of `OFFSETS`. Unless `unstable`, a partition ends at its oldest open transaction."""
        wanted = {TopicPartition(*each): which for each in partitions}
        topics = sorted({each.topic for each in wanted})
        level = IsolationLevel.READ_UNCOMMITTED if unstable else IsolationLevel.READ_COMMITTED

        def ask() -> dict[tuple[str, int], int]:
            admin = self.admin
            answers = admin.list_offsets(wanted, isolation_level=level, request_timeout=self._timeout)
            found = {(each.topic, each.partition): answer.result().offset for each, answer in answers.items()}
            # The client reports no error for a leader that did not answer. Its partitions would look empty.
            if OFFSET_INVALID in found.values():
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "a partition's leader did not answer"))
            return found

        # Without a new look at the topic, the client would go on asking its former leaders.
        what = f"the offsets of {topics[0] if len(topics) == 1 else 'the topics'}"
        return self._ask(ask, what, lambda: [*map(self.require, topics)]) if wanted else {}

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The next offset that a group will read, in the partitions where it has committed one."""
        found = self.committed_in(group, {topic: self.require(topic)})
        return {partition: offset for (_, partition), offset in found.items()}

    def committed_in(self, group: str, partition_counts: Mapping[str, int]) -> dict[tuple[str, int], int]:
        """As `committed`, for several topics that exist."""
        partitions = [
            TopicPartition(topic, number)
            for topic, count in partition_counts.items()
            for number in range(count)
        ]

        def ask() -> dict[tuple[str, int], int]:
            # Not the admin client: it ends the process with SIGSEGV if the group's coordinator has moved.
            # With read_committed, this one would wait for the group's open transactions.
            with closing(self._settings.consumer(group, {"isolation.level": "read_uncommitted"})) as consumer:
                found = _fetch_offsets(consumer, partitions, self._timeout)
            if failed := next((each for each in found if each.error), None):
                raise KafkaException(failed.error)
            return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

        return self._ask(ask, f"the offsets of the group {group}")

    def assigned_topics(self) -> dict[str, set[str]]:
        """For each consumer group that this user may see, those of which its members have partitions now."""

        def topics_of(answer: Any) -> set[str]:
            try:
                members = answer.result().members
            except KafkaException as error:
                if error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND:  # Deleted since the listing.
                    return set()
                raise
            assignments = (member.assignment for member in members if member.assignment)
            return {each.topic for assignment in assignments for each in assignment.topic_partitions}

        def ask() -> dict[str, set[str]]:
            admin = self.admin
            listing = admin.list_consumer_groups(request_timeout=self._timeout).result()
            if listing.errors:
                raise KafkaException(listing.errors[0])
            groups = [each.group_id for each in listing.valid]
            answers = admin.describe_consumer_groups(groups, request_timeout=self._timeout) if groups else {}
            return {group: topics_of(answer) for group, answer in answers.items()}

        return self._ask(ask, "the consumer groups")

    def settled_groups(self, groups: Collection[str]) -> set[str]:
        """Those that have members and are not rebalancing, or whose state the brokers will never tell."""
        admin, settled = self.admin, set()
        answers = (
            admin.describe_consumer_groups(list(groups), request_timeout=self._timeout) if groups else {}
        )
        for group, answer in answers.items():
            try:
                if answer.result().state.name in ("STABLE", "UNKNOWN"):
                    settled.add(group)
            except KafkaException as error:
                if error.args[0].code() in (*_LASTING, *_DENIED):
                    settled.add(group)
        return settled

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        """With the broker's default replication. It is fine if someone else has just done so."""
        admin, request = self.admin, NewTopic(topic, partitions, config=dict(config))
        try:
            admin.create_topics([request], request_timeout=self._timeout)[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise KafkaUnavailable(
                    f"cannot create the topic {topic}: {error.args[0].str()}; "
                    "grant this user Create on it, or create it yourself"
                ) from None
        self._spread_by[topic] = monotonic() + self._timeout
        self.partition_count(topic)

    def _connect(self) -> None:
        errors, self._renewal = self._connection_errors, self._settings.renewal()
        self._admin = self._settings.admin(
            {"error_cb": lambda error: errors.update({error.code(): error.str()})}
        )

    def _look_up(self, topics: Callable[[], dict[str, T | None]], what: str) -> dict[str, T | None]:
        """Brokers learn of a new topic one by one, so one may deny what another has just shown."""
        while True:
            found, now = self._ask(topics, what), monotonic()
            absent = {topic for topic, each in found.items() if each is None}
            for topic in found.keys() - absent:
                self._spread_by.setdefault(topic, now + self._timeout)
            if all(now >= self._spread_by.get(topic, now) for topic in absent):
                for topic in absent:
                    self._spread_by.pop(topic, None)
                return found
            sleep(0.05)

    def _ask(self, question: Callable[[], T], what: str, refresh: Callable[[], object] | None = None) -> T:
        """Any error but a lack of permission or of a feature may pass: there are too many to list."""
        deadline = monotonic() + self._patience
        while True:
            try:
                answer = question()
                break
            except KafkaException as failure:
                error: KafkaError = failure.args[0]
            if error.code() in _DENIED:
                raise _denied(what)
            if error.code() in _LASTING:
                raise KafkaUnavailable(f"cannot look up {what}: {error.str()}; check the brokers' version")
            if not self._reached or monotonic() >= deadline:
                raise self._unreachable(error, what)
            sleep(0.25)
            with suppress(Unreachable):
                if refresh:
                    refresh()
        self._admin.poll(0)
        self._connection_errors.clear()
        self._reached = True
        return answer

    def _unreachable(self, error: KafkaError, what: str) -> Unreachable:
        self._admin.poll(0)
        seen, servers = self._connection_errors, self._settings.servers
        if error.code() > 0:  # A broker's own answer.
            return Unreachable(
                f"Kafka cannot tell of {what}: {error.str()}; check the brokers, and try again"
            )
        if cause := seen.get(KafkaError._AUTHENTICATION):
            fix = self._settings.login_advice
        elif cause := seen.get(KafkaError._SSL):
            fix = "check security.protocol and ssl.ca.location"
        else:
            cause = seen.get(KafkaError._RESOLVE) or seen.get(KafkaError._TRANSPORT) or error.str()
            fix = "check that the broker is up, --bootstrap-servers and security.protocol"
        return Unreachable(self._settings.redact(f"cannot reach Kafka at {servers}: {cause}; {fix}"))


def _fetch_offsets(consumer: Consumer, partitions: list[TopicPartition], timeout: float) -> list[Any]:
    """A refusal to name the coordinator shows only as an event, so a brief first try looks for one."""
    with suppress(KafkaException):
        return consumer.committed(partitions, 1)
    if (event := consumer.poll(0)) is not None and (error := event.error()):
        raise KafkaException(error)
    return consumer.committed(partitions, timeout)


def _denied(what: str) -> Denied:
    return Denied(f"not authorized for {what}; grant this user Describe on it")
