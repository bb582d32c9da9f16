"""The one owner of commit, abort and rewind."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import ceil, inf
from time import monotonic, sleep
from typing import Any, NamedTuple, Protocol

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from stream_guard.errors import KafkaUnavailable
from stream_guard.kafka.cluster import Cluster, TopicConfig
from stream_guard.kafka.codec import Codec
from stream_guard.kafka.distance import Distance
from stream_guard.kafka.outlet import Outlet
from stream_guard.kafka.refusals import Refusals, refusal_in
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.kafka.share import next_share
from stream_guard.threads import Threads

TIMEOUT_MS = 10_000
"""Of a transaction, unless the user sets it: how long a killed process holds up readers and its successor."""

_MAX_RECORDS = 10_000
_MAX_RECORDS_ALONE = 250
_ABORT_SECONDS = 1.0
_DOUBT_SECONDS = 600.0
_FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH)
_HOPELESS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "grant this user Write on {topics}",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "grant this user Read on the consumer group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "grant this user Write on the transactional id {id}",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "grant this user Write on {topics}",
    KafkaError.INVALID_TRANSACTION_TIMEOUT: "lower transaction.timeout.ms",
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE: "set a compression.type that the brokers take",
    KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT: "{topics} need the message format of Kafka 0.11 or later",
    KafkaError.POLICY_VIOLATION: "ask the cluster's owner what its policy allows on {topics}",
    KafkaError.TOPIC_EXCEPTION: "one of {topics} cannot be written to; name another in the contract",
    KafkaError._UNSUPPORTED_FEATURE: "without transactions, only `run --delivery at-least-once` works",
}


class Input(Protocol):
    """The consumed records that a transaction's writes came from."""

    @property
    def consumer(self) -> Consumer: ...

    @property
    def offsets(self) -> list[TopicPartition]:
        """Where to go on reading once the writes are safe."""

    def rewind(self) -> None:
        """Make the same records the next to be read."""


class Aborted(NamedTuple):
    """The transaction's writes did not happen: make them again."""

    cause: str
    refused: bool
    """A topic refused a record. The next attempt gets further, so there is no point in waiting."""


class ProducerLost(KafkaUnavailable):
    """The last transaction may or may not have happened. After `start`, Kafka knows which: ask it."""

    def __init__(self, cause: str, replaced: bool) -> None:
        super().__init__(f"the Kafka producer cannot go on: {cause}")
        self.replaced = replaced
        """Another process has taken the transactional id."""


class NoAnswer(KafkaUnavailable):
    """Patience has run out. As after ProducerLost, the last transaction is in doubt."""


class Transactions:
    """Writes batches of records to `topics`, each batch whole or not at all.

    For each batch: `start` unless `ready`, `begin`, send at most `capacity` inputs to `outlet`, and `commit`.
    Without a transactional id an aborted batch stays partly written, so delivery is at least once.
    `start` and `commit` block, and raise KafkaUnavailable when refused, NoAnswer after `patience` seconds.
    One thread at a time may use it.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        transactional_id: str | None,
        topics: Iterable[str],
        cluster: Cluster | None,
        patience: float = 60.0,
        threads: Threads | None = None,
    ) -> None:
        """`cluster` tells the topics' limits; without it, refused records take longer to find."""
        self.ready = False
        self._settings = settings
        self._id = transactional_id
        self._topics = tuple(topics)
        self._cluster = cluster
        self._patience = patience
        self._threads = threads or Threads()
        timeout = settings.properties.get("transaction.timeout.ms", "")
        self._timeout_ms = int(timeout) if timeout.isdecimal() else TIMEOUT_MS
        self._refusals = Refusals(Codec.of(settings))
        self._producer: Producer | None = None
        self.outlet = Outlet(self._refusals)
        self._open = False
        self._errors = self.outlet.errors
        self._began = monotonic()
        self._doubts: list[float] = []
        """When we asked for the transactional id, each time that no answer came."""
        self._share = 1.0
        """Of the most records, how many Kafka can take in time at present."""
        self._distance = Distance(transactional=bool(transactional_id))

    @property
    def capacity(self) -> int:
        """How many inputs one transaction can take, and stay inside its time-out."""
        return ceil(self._share * (_MAX_RECORDS_ALONE if self._refusals.alone else _MAX_RECORDS))

    @property
    def distant(self) -> bool:
        return self._distance.far

    def start(self) -> None:
        """Connect anew. This fences every other holder of the transactional id, and settles its last batch.

        So whoever relies on that fencing must check afterwards that nobody wrote in between.
        """
        if self._producer is None:
            self._refusals.learn(self._configs())
        self.close()
        self._began = monotonic()
        self._producer = self._settings.producer(self._overrides())
        self.outlet.connect(self._producer, transactional=bool(self._id))
        try:
            if self._id:
                self._doubts.append(monotonic())
                self._persist(lambda timeout: self._live.init_transactions(timeout))
                self._doubts.pop()
            for topic in self._topics:
                # Left to itself, the client takes up to a second to find a topic's leaders.
                self._persist(partial(self._find_leaders, topic))
        except KafkaException as error:
            raise self._hopeless(error.args[0]) from None
        self.ready = True

    def begin(self) -> None:
        assert self.ready
        self.outlet.begin(self.distant)
        self._open = True
        self._began = monotonic()
        if self._id:
            try:
                self._live.begin_transaction()
            except KafkaException as error:
                raise self._hopeless(error.args[0]) from None

    @property
    def full(self) -> bool:
        return self.outlet.full

    def make_room(self, seconds: float = inf) -> bool:
        """Wait until all that was sent is written, or for `seconds`. Returns whether the batch may go on.

        The client keeps a core busy for as long as a partition's next records are due while its last are
        unanswered. So whoever sends much calls this whenever it is `full`.
        """
        until = self._began + min(self._timeout_ms, TIMEOUT_MS) / 1000 / 4
        try:
            with _unmasked():
                unsent = self._live.flush(min(max(until - monotonic(), 0), seconds))
        except KafkaException as error:
            self._errors.append(error.args[0])
            return False
        self.outlet.emptied()
        return not (unsent or self._errors)

    def commit(self, source: Input | None = None) -> Aborted | None:
        """Commit the batch with the source's offsets; or abort it, and rewind the source.

        Raises ProducerLost if neither is possible.
        """
        if self._refusals.foretold and (doubt := self._doubt_settings()):
            self.abort(source)
            return doubt
        committed, began = False, monotonic()
        try:
            if self._id:
                self._commit_transaction(source)
            else:
                self._commit_plainly(source)
            committed = not self._errors
        except KafkaException as error:
            self._errors.append(error.args[0])
        finally:
            # Over a slow link, a batch that outlasts its time-out would do so in every attempt.
            self._share = next_share(self._share, self._time_used, committed)
        if committed:
            self._distance.note_commit(monotonic() - began)
            self._open = False
            was_alone = self._refusals.alone
            self._refusals.age()
            self.ready = self._refusals.alone == was_alone
            return None
        if self._id:
            self._errors += self._first_failure()
        if fatal := next((error for error in self._errors if error.fatal()), None):
            raise self._hopeless(fatal)
        self.abort(source)
        return self._explain()

    def abort(self, source: Input | None = None) -> None:
        """Undo the batch, and rewind the source."""
        # A failed batch leaves gaps in the client's sequence numbers, and in mending them it can fence
        # itself. So the next batch gets a new producer, whose `start` also finishes a failed abort.
        self.ready = self._open = False
        with suppress(KafkaException), _unmasked():
            (self._live.abort_transaction if self._id else self._flush)(_ABORT_SECONDS)
        if source:
            source.rewind()

    def close(self) -> None:
        """Disconnect, aborting a batch that was begun."""
        if self._open:
            self.abort()
        self.ready = False
        if self._producer is not None:
            with suppress(KafkaException), _unmasked():  # The fatal error that it may have died of.
                self._producer.purge(blocking=False)
                self._producer.poll(0)
            self._producer = None
            self.outlet.connect(None)

    @property
    def _live(self) -> Producer:
        """Never put it into a variable. A traceback would keep it alive, and it could fence its successor."""
        assert self._producer is not None
        return self._producer

    def _overrides(self) -> dict[str, Any]:
        overrides: dict[str, Any] = {"delivery.report.only.error": True}
        wanted = self._settings.properties.get("batch.size", "")
        if not (wanted.isdecimal() and int(wanted) < self._refusals.batch_bytes):
            overrides["batch.size"] = self._refusals.batch_bytes
        if self._refusals.alone:
            overrides |= {"batch.num.messages": 1, "max.in.flight": 1}
        if self._id:
            # A failed delivery fails the commit, so the cost of a report for each record can be saved.
            return overrides | {
                "transactional.id": self._id,
                "transaction.timeout.ms": self._timeout_ms,
                "enable.idempotence": True,
            }
        if self._settings.properties.get("enable.idempotence", "").lower() == "false":
            overrides["max.in.flight"] = 1  # Or a retry could overtake.
        return overrides | {"on_delivery": partial(_report, self._errors), "message.timeout.ms": 30_000}

    def _doubt_settings(self) -> Aborted | None:
        """A record that was blamed by a topic's former settings may be a good one."""
        if self._refusals.learn(self._configs()):
            return Aborted("a topic's settings have changed", refused=True)
        return None

    def _commit_transaction(self, source: Input | None) -> None:
        if source and source.offsets and not self._errors:
            self._send_offsets(source)
        if self._errors:
            return
        try:
            self._persist(lambda timeout: self._live.commit_transaction(timeout))
        except KafkaException as failure:
            if not failure.args[0].txn_requires_abort():
                raise self._hopeless(failure.args[0]) from None
            raise

    def _send_offsets(self, source: Input) -> None:
        """On a thread that can be left behind, after which the producer must not be used again.

        When the group's coordinator restarts, the call can ignore its time-out and never return.
        """
        # The group's generation goes with the offsets, so Kafka refuses those of a former owner.
        offsets, group = source.offsets, source.consumer.consumer_group_metadata()
        seconds, began = self._timeout_ms / 1000, monotonic()
        sending = self._threads.submit(
            lambda: self._live.send_offsets_to_transaction(offsets, group, seconds)
        )
        self.make_room()  # The last records travel meanwhile, which saves the commit a round trip.
        try:
            sending.result(max(began + seconds - monotonic(), 0))
        except TimeoutError:
            cause = "the group's coordinator does not answer"
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, cause)) from None

    @property
    def _time_used(self) -> float:
        """As a part of the time-out."""
        return (monotonic() - self._began) * 1000 / self._timeout_ms

    def _first_failure(self) -> list[KafkaError]:
        """In a failed transaction, most calls say only that it has failed. This one repeats the cause."""
        try:
            self._live.begin_transaction()
        except KafkaException as error:
            return [error.args[0]]
        return []

    def _commit_plainly(self, source: Input | None) -> None:
        self._persist(self._flush)
        # Only now: a crash between the two repeats records, where the other order would lose them.
        if source and source.offsets and not self._errors:
            source.consumer.store_offsets(offsets=source.offsets)

    def _flush(self, timeout: float) -> None:
        if self._live.flush(timeout):
            raise KafkaException(
                KafkaError(KafkaError._TIMED_OUT, "records are still unsent", retriable=True)
            )

    def _persist(self, call: Callable[[float], object]) -> None:
        """A call that timed out may yet succeed, so the only safe thing is to repeat it."""
        deadline = monotonic() + self._patience
        while True:
            try:
                with _unmasked():
                    call(min(self._patience, 3 * self._timeout_ms / 1000))
                return
            except KafkaException as failure:
                error: KafkaError = failure.args[0]
                if not error.retriable():
                    raise
                if monotonic() > deadline:
                    self.ready = self._open = False
                    cause = self._settings.redact(error.str())
                    raise NoAnswer(f"Kafka does not answer: {cause}; check the brokers") from None
            sleep(0.1)

    def _explain(self) -> Aborted:
        for error in self._errors:
            if error.code() in _HOPELESS:
                raise self._hopeless(error)
        for error in self._errors:
            if refusal := refusal_in(error):
                self._refusals.note(refusal, self._configs())
                return Aborted(f"a topic refuses a record: {refusal.why}", refused=True)
        causes = [error for error in self._errors if error.code() != KafkaError._STATE] or self._errors
        return Aborted(self._settings.redact(causes[0].str()), refused=False)

    def _configs(self) -> dict[str, TopicConfig]:
        configs = dict.fromkeys(self._topics, TopicConfig({}))
        try:
            return {topic: self._cluster.config(topic) for topic in configs} if self._cluster else configs
        except KafkaUnavailable:
            return configs

    def _hopeless(self, error: KafkaError) -> KafkaUnavailable:
        self.ready = self._open = False
        cause = self._settings.redact(error.str())
        if fix := _HOPELESS.get(error.code()):
            fix = fix.format(topics=", ".join(self._topics), id=self._id)
            return KafkaUnavailable(f"Kafka refuses to write: {cause}; {fix}")
        # Kafka also fences a producer whose transaction has outlasted its time-out.
        overdue = self._time_used > 1
        return ProducerLost(cause, replaced=error.code() in _FENCED and not overdue and not self._excuse())

    def _excuse(self) -> bool:
        """A request for the id that we gave up on may still reach Kafka, and fence us once."""
        self._doubts = [asked for asked in self._doubts if monotonic() - asked < _DOUBT_SECONDS]
        return bool(self._doubts and self._doubts.pop())

    def _find_leaders(self, topic: str, timeout: float) -> None:
        try:
            self._live.list_topics(topic, timeout)
        except KafkaException as error:
            raise KafkaException(
                KafkaError(error.args[0].code(), error.args[0].str(), retriable=True)
            ) from None


@contextmanager
def _unmasked() -> Iterator[None]:
    """For calls that serve the client's callbacks.

    After a fatal error the client can go on with the exception set, and Python makes a SystemError of that.
    """
    try:
        yield
    except SystemError as error:
        cause = error.__cause__
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KafkaException):
            raise cause from None
        raise


def _report(errors: list[KafkaError], error: KafkaError | None, _: Message) -> None:
    if error is not None:
        errors.append(error)
