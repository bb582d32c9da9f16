"""One contract's consumer, and the records that it has read and that are not yet committed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from math import ceil, inf
from time import monotonic, time
from typing import NamedTuple

import structlog
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_guard.contract import Contract
from stream_guard.errors import KafkaUnavailable
from stream_guard.kafka.messages import consume, forget, in_turns, unseen
from stream_guard.pipeline.appetite import Appetite
from stream_guard.pipeline.options import Delivery
from stream_guard.pipeline.position import Start, Starts, Unknowable
from stream_guard.pipeline.shared import Shared
from stream_guard.pipeline.watermarks import Watermarks

_BITES = 64
"""Of a helping. The client fetches more as soon as records are taken, and before they are freed."""
_TURNS = 64
"""Of a helping, so that each is a small part of a batch."""
_STARTS_SECONDS = 300.0
_LOOKUP_SECONDS = 2.0
_REJOIN_SECONDS = 20.0
_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION)
_DAMAGED = "the client would skip it; find what wrote it, and move the group's offset past it"
_TOO_OLD = "the brokers lack a feature; if you set group.protocol=consumer, remove it"
_HOPELESS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "grant this user Read on the topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "grant this user Read on the group",
    KafkaError.INCONSISTENT_GROUP_PROTOCOL: "another application uses this group; change --group",
    KafkaError.INVALID_SESSION_TIMEOUT: "set a session.timeout.ms that the broker allows",
    KafkaError.FENCED_INSTANCE_ID: "give each process a group.instance.id of its own",
    KafkaError.INVALID_GROUP_ID: "change --group",
    KafkaError.UNSUPPORTED_ASSIGNOR: "set a group.remote.assignor that the brokers have",
    KafkaError.UNSUPPORTED_VERSION: _TOO_OLD,
    KafkaError._UNSUPPORTED_FEATURE: _TOO_OLD,
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE: "the brokers cannot serve its codec; upgrade them",
    KafkaError._BAD_COMPRESSION: _DAMAGED,
    KafkaError._BAD_MSG: _DAMAGED,
    KafkaError._NOT_IMPLEMENTED: _DAMAGED,
}

log = structlog.get_logger()


class ConsumerLost(KafkaUnavailable):
    """The consumer's position cannot be trusted. A new one will go on from the committed offsets."""


class Renew(Exception):
    """Nothing has failed, but the session needs new clients. It says why."""


class Tenure(NamedTuple):
    """One time that a partition is ours."""

    token: object
    sure: bool
    """Whether we know where to start. Until then, the last owner's transaction may yet commit."""


class Intake:
    """A record stays here until its transaction commits, so a rewind fetches nothing again.

    Rebalances happen only inside `poll`, which is never called while a transaction is open. So a partition
    that is taken away has no unfinished writes, and its records are simply forgotten.
    """

    def __init__(self, contract: Contract, shared: Shared, appetite: Appetite, starts: Starts) -> None:
        options = shared.options
        self.assigned: dict[int, Watermarks] = {}
        self.offsets: list[TopicPartition] = []
        self.outcast = True
        """Whether we may be outside the group: we have had no partitions since we started or lost them."""
        self._expelled_at = inf
        self._appetite = appetite
        self._starts = starts
        self._topic = contract.topics.raw
        self._group = options.group_of(contract)
        watching = contract.mode == "watch"
        self._skip_lost = options.skip_lost_offsets or watching
        self._from_beginning = options.from_beginning
        self._failure: Exception | None = None
        self._log = log.bind(contract=contract.name)
        self._queue: list[Message] = []
        self._written = 0
        """How many at the queue's front are in the open transaction."""
        self._held: dict[int, list[Message]] = {}
        self._paused: set[int] = set()
        self._read: defaultdict[int, int] = defaultdict(int)
        self._committed: dict[int, int] = {}
        # With any other reset policy, offsets that retention has deleted would be skipped in silence.
        overrides = appetite.consumer_settings(shared.settings, shared.contracts) | {
            "auto.offset.reset": "error"
        }
        self._stores_offsets = options.delivery is Delivery.AT_LEAST_ONCE or watching
        if self._stores_offsets:
            # This commits only the offsets that are stored, once their records are written.
            overrides |= {"enable.auto.commit": True, "auto.commit.interval.ms": 200}
        self.consumer = shared.settings.consumer(self._group, overrides)
        self.consumer.subscribe([self._topic], self._on_assign, self._on_revoke, self._on_lost)

    @property
    def unwritten(self) -> int:
        return len(self._queue) - self._written

    @property
    def paused(self) -> Collection[int]:
        return self._paused

    @property
    def stranded(self) -> bool:
        """Whether it was put out of the group long ago. The client should rejoin, but does not always."""
        return monotonic() - self._expelled_at > _REJOIN_SECONDS

    def tenures(self) -> dict[int, Tenure]:
        return {number: Tenure(marks, number in self._read) for number, marks in self.assigned.items()}

    def poll(self, interleave: bool = False) -> None:
        """Take what has been fetched. Raises ConsumerLost, or KafkaUnavailable if that would not help.

        A backlog arrives by partition. With `interleave` they take turns, and so share their round trips.
        """
        # With records left over, it is polled only to stay in the group.
        hungry = not self._queue
        wanted = self._appetite.records if hungry else 1
        most = ceil(wanted / _BITES)
        while wanted > 0:
            messages = consume(self.consumer, bite := min(wanted, most), 0)
            if self._failure:
                raise self._failure
            if messages:
                self._queue += unseen(messages, self._read, self._on_error)
            wanted = wanted - bite if len(messages) == bite else 0
        if hungry:
            if interleave:
                self._queue = in_turns(self._queue, ceil(len(self._queue) / _TURNS))
            self._appetite.took(self._queue, self._behind() if self._queue else 0)

    def observe(self, ends: Mapping[int, int]) -> None:
        """Take note of high watermarks that were learnt elsewhere."""
        for partition in ends.keys() & self.assigned.keys():
            self.assigned[partition].observe(ends[partition], time())

    def peek(self, count: int) -> list[Message]:
        return self._queue[self._written : self._written + count]

    def advance(self, count: int) -> None:
        """This many of the records from `peek` are now in the transaction."""
        self._written += count

    def hold(self, partitions: Collection[int]) -> None:
        """Set aside the unwritten records of these partitions, and give back those of all others."""
        if not (affected := {*self._held, *partitions}):
            return
        queued: dict[int | None, list[Message]] = {partition: [] for partition in affected}
        free: list[Message] = []
        for message in self._queue[self._written :]:
            queued.get(message.partition(), free).append(message)
        for partition in affected:
            records = self._held.pop(partition, [])
            if queued[partition]:
                # Older ones are queued after a rewind, and newer ones after a poll that came before `seal`.
                records = sorted(records + queued[partition], key=lambda message: message.offset() or 0)
            if partition not in partitions:
                free += records
            elif records:
                self._held[partition] = records
        self._queue[self._written :] = free

    def seal(self) -> None:
        """End the batch: work out `offsets`, and fetch no more for partitions that are held."""
        # The position also counts transaction markers and aborted records, or lag would never reach zero.
        positions = self.consumer.position(self._named(self.assigned))
        ends = {each.partition: max(each.offset, self._read.get(each.partition, -1)) for each in positions}
        # An offset never passes a record that is not written.
        for message in (*self._queue[self._written :], *(held[0] for held in self._held.values())):
            partition: int = message.partition()  # type: ignore[assignment]
            ends[partition] = min(ends[partition], message.offset() or 0)
        self.offsets = [
            TopicPartition(self._topic, partition, offset)
            for partition, offset in ends.items()
            if offset >= 0 and offset != self._committed.get(partition)
        ]
        if newly_held := self._held.keys() - self._paused:
            self.consumer.pause(self._named(newly_held))
            self._paused |= newly_held
        if not self.unwritten:
            self._resume(self._paused - self._held.keys())

    def rewind(self) -> None:
        self._written = 0

    def committed(self) -> None:
        forget(self._queue, self._written)
        self._written = 0
        self._committed |= {each.partition: each.offset for each in self.offsets}

    def close(self) -> None:
        """Leave the group. Blocks."""
        with suppress(KafkaException):  # The broker then notices by itself.
            self.consumer.close()

    def existed_by(self, partition: int, offset: int) -> float:
        return self.assigned[partition].existed_by(offset, time())

    def lag(self) -> int:
        starts = {
            partition: held[0].offset() or 0 for partition, held in self._held.items()
        } | self._committed
        return sum(max(0, self.assigned[partition].high - start) for partition, start in starts.items())

    def _behind(self) -> int:
        behind = 0
        for partition, marks in self.assigned.items():
            _, high = self.consumer.get_watermark_offsets(TopicPartition(self._topic, partition), cached=True)
            marks.observe(high, time())
            if partition not in self._paused:
                behind += max(0, high - self._read.get(partition, high))
        return behind

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._expelled_at = inf
        if not partitions:
            return
        self.outcast = False
        for each in partitions:
            self.assigned[each.partition] = Watermarks()
        try:
            partitions = [self._start_of(each) for each in consumer.committed(partitions, _LOOKUP_SECONDS)]
        except KafkaException as error:
            # A killed owner's transaction is still open. The client waits for it without blocking the loop.
            self._log.info("waiting for committed offsets", cause=error.args[0].str())
        except (KafkaUnavailable, Renew) as error:
            # Raised from here, it would leave the client in the middle of its rebalance.
            self._failure = error
        consumer.incremental_assign(partitions)
        self._log.info("partitions assigned", partitions=sorted(each.partition for each in partitions))

    def _start_of(self, committed: TopicPartition) -> TopicPartition:
        partition, offset = committed.partition, committed.offset
        if committed.error is not None:
            return TopicPartition(self._topic, partition)
        if offset >= 0:
            self._committed[partition] = offset
            self._starts.uncommitted.pop(partition, None)
        else:
            offset, found = self._first_offset(partition)
            if not found:
                self._read[partition] = offset
                return TopicPartition(self._topic, partition, OFFSET_BEGINNING)
        if self._skip_lost:
            low, high = self.consumer.get_watermark_offsets(committed, _LOOKUP_SECONDS)
            if not low <= offset <= high:
                self._log.warning(
                    "skipping lost offsets", partition=partition, committed=offset, earliest=low
                )
                offset = low
        self._read[partition] = offset
        return TopicPartition(self._topic, partition, offset)

    def _first_offset(self, partition: int) -> Start:
        """For a partition in which the group has no offset."""
        starts = self._starts
        start = starts.uncommitted.pop(partition, None) if partition < starts.partitions else Start(0)
        if start is None or (partition < starts.partitions and monotonic() - starts.made > _STARTS_SECONDS):
            raise Renew("the group's offsets must be looked for again")
        if isinstance(start, Unknowable):
            raise KafkaUnavailable(
                f"the group {self._group} has no offset in partition {partition} of {self._topic}, and "
                f"how far it was forwarded cannot be known: {start}; check --group, set the group's "
                "offsets, or run once with --from-beginning to forward all that the topic holds"
            )
        if start.found:
            self._log.warning(
                "no committed offset; going on after what was already forwarded",
                partition=partition,
                offset=start.offset,
                to_reprocess="reset the group's offsets, or start a new --group with --from-beginning",
            )
        elif self._from_beginning:
            self._log.warning(
                "no committed offset; reprocessing, as --from-beginning asks", partition=partition
            )
        if self._stores_offsets:
            # Half a batch without any offset would look like a whole one to the next start.
            try:
                self.consumer.commit(
                    offsets=[TopicPartition(self._topic, partition, start.offset)], asynchronous=False
                )
            except KafkaException as error:
                raise ConsumerLost(error.args[0].str()) from None
        return start

    def _on_lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.outcast, self._expelled_at = True, monotonic()
        self._on_revoke(consumer, partitions)

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        gone = {each.partition for each in partitions}
        self._queue = [message for message in self._queue if message.partition() not in gone]
        self._resume(self._paused & gone)  # Or they would still be paused if they came back.
        for partition in gone:
            for state in (self.assigned, self._held, self._read, self._committed):
                state.pop(partition, None)
        if gone:
            self._log.info("partitions revoked", partitions=sorted(gone))

    def _on_error(self, message: Message) -> None:
        error, offset = message.error(), message.offset()
        assert error is not None
        if error.code() in _OUT_OF_RANGE and offset is not None and not self._skip_lost:
            raise KafkaUnavailable(
                f"offset {offset} of {self._topic} partition {message.partition()}, where the group "
                f"{self._group} stands, is out of range: retention has deleted records that were never "
                "judged, or the topic was cut short; to go on from the earliest record that is left, "
                "run once with --skip-lost-offsets"
            )
        code = error.code()
        if code == KafkaError._MAX_POLL_EXCEEDED:  # A spare replica has no partition to lose.
            self._expelled_at = monotonic()
        if code == KafkaError._FATAL:  # It gives the code that it stands for only in words.
            code = next((each for each in _HOPELESS if KafkaError(each).str() in error.str()), code)
        if fix := _HOPELESS.get(code):
            raise KafkaUnavailable(
                f"cannot read {self._topic} as the group {self._group}: {error.str()}; {fix}"
            )
        # An error at an offset moves the client's position as a record would.
        if error.fatal() or offset is not None or error.code() in (*_OUT_OF_RANGE, KafkaError._FATAL):
            raise ConsumerLost(error.str())
        self._log.warning("consumer error", cause=error.str())

    def _resume(self, partitions: set[int]) -> None:
        if partitions:
            self.consumer.resume(self._named(partitions))
            self._paused -= partitions

    def _named(self, partitions: Iterable[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition) for partition in partitions]
