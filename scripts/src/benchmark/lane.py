"""One contestant's own topics: giving it a backlog, timing it, and checking what it wrote."""

import json
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from scripts.src.benchmark.loads import Load
from scripts.src.benchmark.process import Process
from tests.support.kafka import eventually

PARTITIONS = 4


@dataclass(frozen=True)
class Round:
    cpu_micros: float
    """Of the whole process, for each record, but for `compiling_micros`."""
    compiling_micros: float
    """A JVM goes on compiling for dozens of rounds, and by fits. A service that runs for days does not."""
    records_per_second: float
    counting_micros: float = 0
    """The part of `cpu_micros` that a guard spent after its last commit, on counting its dead letters."""


class Lane:
    def __init__(
        self,
        brokers: str,
        load: Load,
        process: Process | None = None,
        codec: str = "lz4",
        clean_limit: int = 0,
        keys: int = 2**63,
    ) -> None:
        """Lanes may share a `process`. `codec` is the raw topic's, and `clean_limit` is in bytes.

        After so many `keys`, they come round again.
        """
        self.brokers, self.load, self.process = brokers, load, process or Process()
        name = f"bench-{uuid.uuid4().hex[:8]}"
        self.topics = {role: f"{name}.{role}" for role in ("raw", *load.owed)}
        self.group = self.topics["raw"]
        """Also the contract's name."""
        self.sent = 0
        self._codec, self._keys = codec, keys
        self._configs = {"clean": {"max.message.bytes": str(clean_limit)}} if clean_limit else {}
        self._client = {"bootstrap.servers": brokers, "log_level": 2}
        self._admin = AdminClient(self._client)
        self._ends = [0] * PARTITIONS

    def __enter__(self) -> Self:
        topics = [
            NewTopic(name, PARTITIONS, config=self._configs.get(role, {}))
            for role, name in self.topics.items()
        ]
        for creation in self._admin.create_topics(topics).values():
            creation.result()
        # A broker that is still deleting the last part's topics learns of new ones seconds later.
        eventually(lambda: {*self.topics.values()} <= self._admin.list_topics(timeout=60).topics.keys())
        self._feeder = self.producer({"transactional.id": f"{self.group}-feeder", "linger.ms": 50})
        self._feeder.init_transactions()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.stop()
        for deletion in self._admin.delete_topics(list(self.topics.values())).values():
            deletion.result()

    def producer(self, settings: dict[str, Any]) -> Producer:
        unbounded = {"queue.buffering.max.messages": 0, "delivery.report.only.error": True}
        return Producer(self._client | unbounded | {"compression.type": self._codec} | settings)

    def consumer(self, topic: str, settings: dict[str, Any], from_end: bool = False) -> Consumer:
        quick = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100, "enable.auto.commit": False}
        consumer = Consumer(self._client | quick | {"group.id": f"{self.group}-reader"} | settings)
        partitions = [TopicPartition(topic, number, 0) for number in range(PARTITIONS)]
        if from_end:
            for each in partitions:
                each.offset = consumer.get_watermark_offsets(each)[1]
        consumer.assign(partitions)
        return consumer

    def run_round(self, count: int) -> Round:
        before = self.sent
        self.hold_back(count)
        count, compiling = self.sent - before, self.process.compiling_seconds()
        cpu, began = self.process.cpu_seconds(), time.monotonic()
        self.release()
        self.await_caught_up()
        cpu, seconds = self.process.cpu_seconds() - cpu, time.monotonic() - began
        compiling = self.process.compiling_seconds() - compiling
        return Round((cpu - compiling) * 1e6 / count, compiling * 1e6 / count, count / seconds)

    def run_counted_round(self, count: int) -> Round:
        """For a guard. The round lasts until it has counted its dead letters."""
        before, dead = self.sent, self.load.owed["dead_letter"]
        forwarded, cpu = self.run_round(count), self.process.cpu_seconds()
        if not any(dead):
            return forwarded
        letters = sum(len(range(index, self.sent, len(dead))) for index, value in enumerate(dead) if value)
        self.process.await_metric("dead_letters_pending", letters, every=1)  # Its scrapes count as well.
        counting = (self.process.cpu_seconds() - cpu) * 1e6 / (self.sent - before)
        return replace(forwarded, cpu_micros=forwarded.cpu_micros + counting, counting_micros=counting)

    def hold_back(self, count: int) -> None:
        """The records go in one transaction, so on `release` the contestant meets them all, as a backlog."""
        count -= count % PARTITIONS
        values, produce, raw = self.load.values, self._feeder.produce, self.topics["raw"]
        self._feeder.begin_transaction()
        for number in range(self.sent, self.sent + count):
            produce(raw, values[number % len(values)], (number % self._keys).to_bytes(8), number % PARTITIONS)
        self._feeder.flush()
        self.sent += count
        self._ends = [
            end + count // PARTITIONS + 1 for end in self._ends
        ]  # The commit marker takes an offset.

    def release(self) -> None:
        self._feeder.commit_transaction()

    def caught_up(self) -> bool:
        return all(done >= end - 1 for done, end in zip(self._committed(), self._ends, strict=True))

    def await_caught_up(self) -> None:
        began = time.monotonic()
        while not self.caught_up():
            self.process.require_alive(began)
            time.sleep(0.02)

    def verify(self) -> None:
        """Each record must be on the right topics once, in order, with the right bytes."""
        if self.load.watched and (judged := self.process.metric("records_total")) != self.sent:
            raise SystemExit(f"{self.load.name}: watching counted {judged:.0f} records of {self.sent}")
        for role, wanted in self.load.owed.items():
            due = [self._numbers(partition, wanted) for partition in range(PARTITIONS)]
            for message in self._read(self.topics[role]):
                number = next(due[message.partition()], None)
                if number != int.from_bytes(message.key()) or not self._same(
                    message.value(), wanted[number % len(wanted)]
                ):
                    raise SystemExit(f"{self.load.name}: the {role} topic is wrong at record {number}")
            if any(next(each, None) is not None for each in due):
                raise SystemExit(f"{self.load.name}: records are missing from the {role} topic")

    def _numbers(self, partition: int, wanted: Any) -> Iterator[int]:
        return (
            each for each in range(partition, self.sent, PARTITIONS) if wanted[each % len(wanted)] is not None
        )

    def _same(self, found: bytes, wanted: Any) -> bool:
        if found == wanted:
            return True
        return (
            self.load.format == "json"
            and found[:5] == wanted[:5]
            and json.loads(found[5:]) == json.loads(wanted[5:])
        )

    def _read(self, topic: str) -> Iterator[Any]:
        consumer, finished = self.consumer(topic, {"enable.partition.eof": True}), set()
        while len(finished) < PARTITIONS:
            for message in consumer.consume(10_000, 0.05):
                if message.error() is None:
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    finished.add(message.partition())
        consumer.close()

    def _committed(self) -> list[int]:
        partitions = [TopicPartition(self.topics["raw"], number) for number in range(PARTITIONS)]
        group = f"{self.group}.watch" if self.load.watched else self.group
        answers = self._admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group, partitions)])
        found = answers[group].result().topic_partitions
        return [each.offset for each in sorted(found, key=lambda each: each.partition)]
