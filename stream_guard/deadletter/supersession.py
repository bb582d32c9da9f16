"""Keeps an old value from overwriting a newer one, or from bringing back a deleted key."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from stream_guard.deadletter.gate import KeyGate
from stream_guard.deadletter.key_index import KeyIndex
from stream_guard.deadletter.ledger import Stream
from stream_guard.deadletter.letters import DeadLetter, keys_of
from stream_guard.deadletter.site import CLOCK_SLACK, Site
from stream_guard.kafka.messages import read_headers
from stream_guard.kafka.reads import TopicReader
from stream_guard.routing.headers import parse_origin

_BATCH = 200


class Supersession:
    """Tells a replay's `gate` what stands on the topics.

    It reads the `counting` ones once, and follows the `skipping` ones, so that there only live records of the
    last moment go unnoticed.
    """

    gate: KeyGate
    """Once it is prepared."""

    def __init__(
        self, site: Site, reader: TopicReader, skipping: Collection[str], counting: Collection[str] = ()
    ) -> None:
        topics = dict.fromkeys((*skipping, *counting))
        self._skipping = skipping
        self._site = site
        self._reader = reader
        self._places = {topic: number << 32 for number, topic in enumerate(topics)}
        self._oldest = 0
        self._index = KeyIndex()
        self._read_to: dict[tuple[str, int], int] = {}
        self._highest: defaultdict[int, int] = defaultdict(int)
        self._by_time = False
        """The offsets of a raw topic and of an earlier one of its name cannot be compared."""

    def prepare(self, letters: Iterable[DeadLetter], first_raw_id: str | None) -> bool:
        """Index the keys of `letters`, which are all that will be asked about. False if they have none."""
        raw, raw_id = self._site.contract.topics.raw, self._site.facts.raw_id
        sources = {(raw, raw_id), (raw, first_raw_id)}
        oldest, rest = 2**63 - 1, iter(letters)
        keyed, streams = set[Stream](), set[Stream]()
        while batch := list(islice(rest, _BATCH)):
            keys, earliest = keys_of(batch, streams, keyed)
            self._index.want(keys)
            oldest = min(oldest, earliest)
        if not keyed:
            return False
        sources |= {stream[:2] for stream in streams}
        counted = {self._site.mirrors.get(stream.consumer) for stream in keyed}
        self._oldest = oldest
        self._places = {
            topic: at for topic, at in self._places.items() if topic in {*self._skipping, *counted}
        }
        self._start(by_time=len(sources) > 1 and raw_id is not None)
        self.catch_up()
        held = self._reader.extent(raw, unstable=True) if raw_id else {}
        if not self._by_time and any(0 < held[each].stop <= self._highest[each] for each in held):
            self._start(by_time=True)
        return True

    def catch_up(self) -> None:
        """Call before each transaction. The last one's records are now on the topics, or were aborted."""
        self.gate.begin()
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

    def close(self) -> None:
        self._index.close()

    def _start(self, by_time: bool) -> None:
        self._by_time = by_time
        self._index.clear()
        self._read_to.clear()
        self.gate = KeyGate(self._index, self._site.mirrors, self._places, self._skipping, by_time)

    def _positions(self, place: int, messages: list[Any]) -> Iterator[tuple[int, bytes, int]]:
        raw = self._site.contract.topics.raw
        for message in messages:
            if (key := message.key()) is None or not (found := parse_origin(read_headers(message) or ())):
                continue
            topic, partition, offset = found[0]
            if topic == raw or self._by_time:
                self._highest[partition] = max(self._highest[partition], offset)
                yield place + partition, key, self.gate.position(offset, message.timestamp()[1])
