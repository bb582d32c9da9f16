from collections.abc import Callable, Mapping

from stream_guard.contract import UnknownFields
from stream_guard.formats.base import Reading
from stream_guard.formats.protobuf._values import Decoder
from stream_guard.formats.protobuf.links import Link
from stream_guard.formats.protobuf.model import Message
from stream_guard.formats.protobuf.well_known import Bounds, Problem
from stream_guard.verdict import Fault

NESTED_TOO_DEEP: Problem
NOT_UTF8: Problem

class Step:
    inner: Plan | None
    undeclared: Problem | None
    """Set if the reader lacks the field, and minds."""
    symbols: dict[int, Problem | None] | None
    """What the reader's enum makes of each number; any other is `unknown_symbol`."""
    unknown_symbol: Problem | None
    inspect: Callable[[bytes], Problem | None] | None
    counter: int
    written_oneof: int
    read_oneof: int
    """These three are counters of the step's plan: of the field's values, and of its oneof on each side."""
    def __init__(self, link: Link, bounds: Bounds | None) -> None: ...

class Scan:
    fault: Fault | None
    warnings: tuple[Fault, ...]
    complete: bool
    """Whether it reached the end, as it does past a missing field."""
    needs_merging: bool
    """Whether a single field came twice, which is legal: messages merge, and otherwise the last wins."""
    has_surplus: bool
    """Whether `prune` would leave anything out."""

class Plan:
    def __init__(self, max_number: int, unknown_fields: UnknownFields) -> None: ...
    def new_counter(self) -> int: ...
    def add(self, number: int, step: Step) -> None: ...
    def require(self, step: Step, absence: Problem = ..., only_warns: bool = False) -> None: ...
    def check(self, data: bytes, start: int) -> Scan: ...
    def prune(self, data: bytes, start: int) -> bytes:
        """The fields of a message that has passed, without those that the reader lacks."""

def judge(plan: Plan, writer: Message, data: bytes, start: int) -> tuple[Scan, bytes, int] | Fault:
    """The scan of a message that passes, and its fields with each single one occurring once.

    It may come in pieces: two messages in a row are one, and a later value wins.
    """

class MessagePair:
    """One of the writer's messages, with the reader's for it."""

    written: Message
    read: Message
    plan: Plan
    prefix: bytes | None
    decoder: Decoder | None
    def __init__(
        self, written: Message, read: Message, plan: Plan, prefix: bytes | None, decoder: Decoder | None
    ) -> None: ...

class Runner:
    def __init__(
        self,
        usual: Mapping[bytes, MessagePair],
        usual_length: int,
        find: Callable[[bytes, int], tuple[MessagePair, int] | Fault],
    ) -> None:
        """`find` reads an index that is not yet in `usual`, and says where it ends."""
    def run(self, data: bytes, start: int, /) -> Reading | Fault: ...
