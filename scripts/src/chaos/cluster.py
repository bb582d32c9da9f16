"""What the run asks of Kafka."""

from collections.abc import Iterator
from contextlib import closing, suppress
from ctypes import c_int32
from functools import reduce
from time import monotonic
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ClusterMetadata, NewPartitions, NewTopic, OffsetSpec

from scripts.src.chaos.brokers import Brokers
from scripts.src.chaos.clock import Clock
from scripts.src.kafka.node import Node

_REQUEST_SECONDS = 5


class Cluster:
    def __init__(self, brokers: Brokers, clock: Clock) -> None:
        self.brokers = brokers
        self.settings = {
            "bootstrap.servers": brokers.quorum.address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 500,
        }
        self._clock = clock
        self._admin = AdminClient(self.settings)

    def await_healthy(self) -> None:
        """Every node says that every partition has a leader, and all its replicas in sync."""
        nodes = self.brokers.quorum.nodes

        def healthy(node: Node) -> bool:
            if not node.pid:
                raise RuntimeError(f"Kafka's node {node.number} has ended:\n{node.log.read_text()[-3000:]}")
            found = self._ask(node)
            partitions = [each for topic in found.topics.values() for each in topic.partitions.values()]
            whole = all(each.leader > 0 and len(each.isrs) == len(nodes) for each in partitions)
            return whole and len(found.brokers) == len(nodes)

        self._clock.until("Kafka to heal", lambda: all(map(healthy, nodes.values())), 0.5)

    def await_replaced(self, gone: Node) -> None:
        """Until the others have given up on a node, and so elected leaders in its place."""
        witness = next(node for node in self.brokers.quorum.nodes.values() if node is not gone)
        self._clock.until("an election", lambda: gone.number not in self._ask(witness).brokers, 0.5)

    def leaders(self, topic: str) -> list[int]:
        """The node that leads each partition."""

        def elected() -> list[int] | None:
            leaders = [each.leader for _, each in sorted(self._partitions(topic).items())]
            return leaders if min(leaders, default=0) > 0 else None

        return self._clock.until(f"the leaders of {topic}", elected)

    def coordinator(self, topic: str, name: str) -> int:
        """Of a group or transactional id: the leader of the partition that Java's hash of the name picks."""
        leaders = self.leaders(topic)
        hashed = reduce(lambda total, letter: 31 * total + ord(letter), name, 0)
        return leaders[abs(c_int32(hashed).value) % len(leaders)]

    def create(self, topic: str, partitions: int, config: dict[str, object]) -> None:
        request = NewTopic(topic, partitions, config={name: str(value) for name, value in config.items()})
        self._admin.create_topics([request])[topic].result()
        self._clock.until(f"the topic {topic}", lambda: len(self.ends(topic)) == partitions)

    def widen(self, topic: str, partitions: int) -> None:
        def widened() -> bool:
            if len(self._partitions(topic)) >= partitions:
                return True
            request = [NewPartitions(topic, partitions)]
            self._admin.create_partitions(request, request_timeout=_REQUEST_SECONDS)[topic].result()
            return False

        self._clock.until(f"a new partition of {topic}", widened)

    def ends(self, topic: str, level: IsolationLevel = IsolationLevel.READ_UNCOMMITTED) -> dict[int, int]:
        wanted = {TopicPartition(topic, number): OffsetSpec.latest() for number in self._partitions(topic)}
        answers = self._admin.list_offsets(wanted, isolation_level=level, request_timeout=_REQUEST_SECONDS)
        ends = {each.partition: answer.result().offset for each, answer in answers.items()}
        if min(ends.values()) < 0:  # The client reports no error for a leader that did not answer.
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return ends

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """Not through the admin client, which aborts the process if the coordinator dies at a bad moment."""
        partitions = [TopicPartition(topic, number) for number in self._partitions(topic)]
        # With read_committed, it would wait for the guards' open transactions.
        settings = {"group.id": group, "enable.auto.commit": False, "isolation.level": "read_uncommitted"}
        with closing(Consumer(self.settings | settings)) as consumer:
            found = consumer.committed(partitions, _REQUEST_SECONDS)
        return {each.partition: each.offset for each in found if each.offset > 0}

    def await_write(self, topic: str, seconds: float) -> bool:
        """Return within milliseconds of the next write to a topic; False if there is none for that long."""
        deadline = monotonic() + seconds
        with suppress(KafkaException):
            before = self.ends(topic)
            while monotonic() < deadline:
                # A transaction's marker adds one offset to a partition, and says that it is over.
                now = self.ends(topic)
                if any(end > before.get(partition, 0) + 1 for partition, end in now.items()):
                    return True
                before = now
                self._clock.sleep(0.002)
        return False

    def read(self, topic: str) -> Iterator[Any]:
        """Every committed message, once no transaction is open that could hide one."""
        self._clock.until(
            f"the transactions on {topic} to end",
            lambda: self.ends(topic, IsolationLevel.READ_COMMITTED) == self.ends(topic),
        )
        settings = {
            "group.id": "checker",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 10,
        }
        unread = set(self._clock.until(f"the topic {topic}", lambda: self._partitions(topic)))
        with closing(Consumer(self.settings | settings)) as consumer:
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
            while unread:
                self._clock.sleep(0, f"the end of {topic}")
                for message in consumer.consume(10_000, 0.1):
                    if message.error() is None:
                        yield message
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard(message.partition())
                    else:
                        raise KafkaException(message.error())

    def _ask(self, node: Node) -> ClusterMetadata:
        """A new client knows only the node that it is given."""
        return AdminClient(self.settings | {"bootstrap.servers": node.address}).list_topics(
            timeout=_REQUEST_SECONDS
        )

    def _partitions(self, topic: str) -> dict[int, Any]:
        found = self._admin.list_topics(topic, timeout=_REQUEST_SECONDS).topics[topic]
        if found.error is not None:
            raise KafkaException(found.error)
        return found.partitions
