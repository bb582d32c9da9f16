"""Finds the one record that a topic refuses, without blaming those that travelled with it.

Most refusals follow from a topic's settings, and are foretold. For the others, a broker refuses a whole
batch. Then each record travels alone for a while, and only one that is refused alone is blamed.
A record larger than a batch travels alone anyway, so the others need not slow down to find it.
"""

from collections.abc import Hashable, Sequence
from math import inf
from time import monotonic, time
from typing import NamedTuple

from confluent_kafka import KafkaError, Message

from stream_guard.kafka.cluster import TopicConfig
from stream_guard.kafka.codec import UNKNOWN_CODEC, Codec

_ALONE_SECONDS = 3.0
_CLOCK_SLACK_MS = 60_000
_BATCH_BYTES = 640 * 1024
_MIN_BATCH_BYTES = 512


class Record(NamedTuple):
    """What to write, and where. A timestamp of 0 means now."""

    topic: str
    partition: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]
    timestamp: int


class Refusal(NamedTuple):
    """Why a topic will never take one record; `why` completes "the topic refuses the record: "."""

    why: str
    too_large: bool = False


TOO_LARGE = Refusal("it is larger than max.message.bytes", too_large=True)
NO_KEY = Refusal("the topic is compacted, and the record has no key")
BAD_TIMESTAMP = Refusal("its timestamp is outside message.timestamp.before.max.ms or .after.max.ms")
INVALID = Refusal("it fails the broker's validation")

_BY_CODE = {
    KafkaError.MSG_SIZE_TOO_LARGE: TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE: TOO_LARGE,
    KafkaError.INVALID_TIMESTAMP: BAD_TIMESTAMP,
    KafkaError.INVALID_RECORD: INVALID,
}


def refusal_in(error: KafkaError) -> Refusal | None:
    """None for a failure of the topic or the cluster, which says nothing about any record."""
    return _BY_CODE.get(error.code())


class Usual(NamedTuple):
    """A record within these bounds is sure not to be foretold as refused, or to travel alone."""

    size: int
    earliest: float
    latest: float
    needs_key: bool


class Refusals:
    """What is known to be refused, and how records must be batched to find out more."""

    def __init__(self, codec: Codec = UNKNOWN_CODEC) -> None:
        self.alone = False
        self.batch_bytes = _BATCH_BYTES
        self.foretold = False
        """Whether this batch relies on the settings, which may have changed since they were read."""
        self._codec = codec
        self._last_refusal = 0.0
        self._blamed: dict[tuple[str, Hashable], Refusal] = {}
        self._configs: dict[str, TopicConfig] = {}
        self._found = False

    def begin(self) -> Usual:
        self.foretold = self._found = False
        configs, now = self._configs.values(), time() * 1000
        return Usual(
            -1 if self.alone or self._blamed else self.batch_bytes,
            now - min((config.most_skew("before") for config in configs), default=inf),
            now + min((config.most_skew("after") for config in configs), default=inf),
            any(config.compacted for config in configs),
        )

    def of(self, record: Record, tag: Hashable) -> Refusal | None:
        if refusal := self._foretell(record):
            self.foretold = True
        return refusal or self._blamed.get((record.topic, tag))

    def travels_alone(self, size: int) -> bool:
        return self.alone or size > self.batch_bytes

    def blame(self, message: Message, tag: Hashable, error: KafkaError) -> None:
        """This record failed in a batch of its own."""
        if refusal := refusal_in(error):
            keyless = refusal is INVALID and message.key() is None
            self._blamed[message.topic() or "", tag] = NO_KEY if keyless else refusal
            self._found = True

    def learn(self, configs: dict[str, TopicConfig]) -> bool:
        """Take the destinations' settings as of now, and tell whether they are news."""
        news, self._configs = configs != self._configs, configs
        for config in configs.values():
            # Batches stay well under a topic's limit, so that only a record that is too large itself fails.
            if limit := config.max_message_bytes:
                self.batch_bytes = max(min(self.batch_bytes, limit * 5 // 8), _MIN_BATCH_BYTES)
        return news

    def note(self, refusal: Refusal, configs: dict[str, TopicConfig]) -> None:
        """Something was refused just now. `configs` are the destinations' settings as of now."""
        limits_known = all(config.values for config in configs.values())
        if refusal.too_large and not (self.alone or self._found or limits_known):
            self.batch_bytes = max(self.batch_bytes // 2, _MIN_BATCH_BYTES)
        news = self.learn(configs)
        self.alone = self.alone or not (self._found or news)
        self._last_refusal = monotonic()

    def age(self) -> None:
        """Call after a commit. Topics' settings can change, so no blame is kept for long."""
        if monotonic() - self._last_refusal > _ALONE_SECONDS:
            self.alone = False
            self._blamed.clear()

    def _foretell(self, record: Record) -> Refusal | None:
        if (config := self._configs.get(record.topic)) is None:
            return None
        if record.key is None and config.compacted:
            return NO_KEY
        ahead = record.timestamp - time() * 1000
        most = config.most_skew("after" if ahead > 0 else "before")
        if record.timestamp > 0 and abs(ahead) > most + _CLOCK_SLACK_MS:
            return BAD_TIMESTAMP
        limit = config.max_message_bytes
        return TOO_LARGE if limit and self._codec.surely_exceeds(_parts(record), limit) else None


def _parts(record: Record) -> list[bytes]:
    headers = (part for name, value in record.headers for part in (name.encode(), value))
    return [part for part in (record.key, record.value, *headers) if part]
