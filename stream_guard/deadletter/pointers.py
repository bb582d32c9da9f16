"""Dead letters that were too large to store, read back from the raw topic."""

from collections.abc import Iterable, Iterator

from stream_guard.deadletter.letters import DeadLetter
from stream_guard.kafka.headers import UNREADABLE_HEADERS
from stream_guard.kafka.messages import read_headers
from stream_guard.kafka.reads import TopicReader
from stream_guard.routing.headers import pointer_to
from stream_guard.verdict import Fault, Reason

GONE = Fault(Reason.UNDELIVERABLE, None, "it is a pointer, and the raw topic no longer holds the record")
CHANGED = Fault(Reason.UNDELIVERABLE, None, "it is a pointer, and the raw topic holds another record there")


def read_back(reader: TopicReader, dead: DeadLetter) -> DeadLetter | Fault:
    """The dead letter with all of the original record, or why that cannot be had."""
    letter = dead.cause.letter
    if letter.detail == UNREADABLE_HEADERS.detail:
        return UNREADABLE_HEADERS
    if letter.pointer is None:
        return dead
    topic, partition, offset = dead.origin
    held = reader.extent(topic) if reader.cluster.partition_count(topic) else {}
    if offset not in held.get(partition, ()):
        return GONE
    if not (found := list(reader.messages(topic, {partition: range(offset, offset + 1)}))):
        return GONE
    if pointer_to(found[0].value()) != letter.pointer:
        return CHANGED
    if (headers := read_headers(found[0])) is None:
        return UNREADABLE_HEADERS
    return dead.holding(found[0].key(), found[0].value(), headers)


def with_keys(letters: Iterable[DeadLetter], reader: TopicReader) -> Iterator[DeadLetter]:
    """A pointer may have had to leave its key behind as well."""
    for dead in letters:
        whole = read_back(reader, dead) if dead.key is None and dead.cause.letter.pointer else dead
        if not isinstance(whole, Fault):
            yield whole
