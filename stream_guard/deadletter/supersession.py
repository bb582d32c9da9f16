"""Keeps an old value from overwriting a newer one, or from bringing back a deleted key."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import Any

from stream_guard.deadletter.key_index import KeyIndex
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.site import CLOCK_SLACK, Site
from stream_guard.kafka.messages import read_headers
from stream_guard.kafka.reads import TopicReader
from stream_guard.routing.dispatcher import Original
from stream_guard.routing.headers import parse_origin

_BATCH = 200


class Supersession:
    """A replay's gate. It withholds an overtaken record from the `skipping` topics, and on the `counting`
    ones only takes note of it. It follows the former, so only live records of the last moment go unnoticed.
    """

    def __init__(
        self, site: Site, reader: TopicReader, skipping: Collection[str], counting: Collection[str] = ()
    ) -> None:
        topics = dict.fromkeys((*skipping, *counting))
        self._skipping = skipping
        self._site = site
        self._reader = reader
        self._places = {topic: number << 32 for number, topic in enumerate(topics)}
        self._mirrors = site.mirrors
        self.overtaken: dict[str | None, bool] = {}
        """For whom a record was withheld (True), or sent behind a newer one. Its user empties it."""
        self._oldest = 0
        self._index = KeyIndex()
        self._read_to: dict[tuple[str, int], int] = {}
        self._highest: defaultdict[int, int] = defaultdict(int)
        self._uncommitted: defaultdict[int, dict[bytes, int]] = defaultdict(dict)
        self._offered: tuple[int, bytes, int] | None = None
        """The place, key and position of the record that was last asked about."""
        self._by_time = False
        """The offsets of a raw topic and of an earlier one of its name cannot be compared."""

    def prepare(self, letters: Iterable[DeadLetter], first_raw_id: str | None) -> bool:
        """Index the keys of `letters`, which are all that will be asked about. False if they have none."""
        raw, raw_id = self._site.contract.topics.raw, self._site.facts.raw_id
        sources = {(raw, raw_id), (raw, first_raw_id)}
        oldest, keyed, keyless, rest = 2**63, set(), set(), iter(letters)
        while batch := list(islice(rest, _BATCH)):
            with_key = [dead for dead in batch if dead.key is not None]
            keyless |= {dead.cause.stream for dead in batch if dead.key is None}
            keyed |= {cause.stream for cause in set(map(attrgetter("cause"), with_key))}
            self._index.want(map(attrgetter("key"), with_key))
            oldest = min(oldest, min(map(attrgetter("timestamp"), with_key), default=oldest))
        if not keyed:
            return False
        sources |= {stream[:2] for stream in keyed | keyless}
        counted = {self._mirrors.get(stream.consumer) for stream in keyed}
        self._oldest = oldest
        self._places = {
            topic: at for topic, at in self._places.items() if topic in {*self._skipping, *counted}
        }
        self._by_time = len(sources) > 1 and raw_id is not None
        self.catch_up()
        held = self._reader.extent(raw, unstable=True) if raw_id else {}
        if not self._by_time and any(0 < held[each].stop <= self._highest[each] for each in held):
            self._by_time = True
            self._index.clear()
            self._read_to.clear()
        return True

    def catch_up(self) -> None:
        """Call before each transaction. The last one's records are now on the topics, or were aborted."""
        self._uncommitted.clear()
        self.overtaken.clear()
        for topic, place in self._places.items():
            if topic in self._skipping:
                whole = self._reader.extent(topic, unstable=True)
            elif (topic, 0) in self._read_to:
                continue  # A count need not be exact to the moment.
            else:
                since = self._oldest - CLOCK_SLACK if self._site.facts.describable else None
                whole = self._reader.extent(topic, since=since)
            extent = {
                number: range(max(held.start, self._read_to.get((topic, number), 0)), held.stop)
                for number, held in whole.items()
            }
            for messages in self._reader.read(topic, extent):
                self._index.add(self._positions(place, messages))
            self._read_to |= {(topic, number): offsets.stop for number, offsets in extent.items()}

    def withholds(self, consumer: str | None, original: Original) -> bool:
        topic, key, self._offered = self._mirrors[consumer], original.key, None
        if key is None or (place := self._places.get(topic)) is None:
            return False
        place += original.partition
        position = self._position(original.offset, original.timestamp)
        self._offered = place, key, position
        if self._uncommitted[place].get(key, -1) <= position and self._index.latest(place, key) <= position:
            return False
        withheld = topic in self._skipping
        self.overtaken[consumer] = withheld
        return withheld

    def sent(self) -> None:
        if self._offered:
            place, key, position = self._offered
            self._uncommitted[place][key] = position

    def pretend_committed(self) -> None:
        """For a dry run, whose records will never come back from the topics."""
        self._index.add((place, *each) for place, keys in self._uncommitted.items() for each in keys.items())

    def close(self) -> None:
        self._index.close()

    def _positions(self, place: int, messages: list[Any]) -> Iterator[tuple[int, bytes, int]]:
        raw = self._site.contract.topics.raw
        for message in messages:
            if (key := message.key()) is None or not (found := parse_origin(read_headers(message) or ())):
                continue
            topic, partition, offset = found[0]
            if topic == raw or self._by_time:
                self._highest[partition] = max(self._highest[partition], offset)
                yield place + partition, key, self._position(offset, message.timestamp()[1])

    def _position(self, offset: int, timestamp: int) -> int:
        # Within one millisecond, the offset's low bits decide.
        return min(max(timestamp, 0), 2**43 - 1) << 20 | offset % 2**20 if self._by_time else offset
