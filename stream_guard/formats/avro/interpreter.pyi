from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any

from stream_guard.formats.avro.problems import Member, Problem, Steps
from stream_guard.formats.base import Reading
from stream_guard.formats.draft import Draft
from stream_guard.verdict import Fault

class Node:
    """Null, and the base of all nodes. A `make` builds a node's value; without one, none is built."""

class Boolean(Node): ...

class Integer(Node):
    """Promoted to a float or a double if `real_width` is 4 or 8. A `day` bounds it to that many ticks."""

    def __init__(self, bits: int, real_width: int, day: int, make: Callable[[Any], Any] | None) -> None: ...

class Real(Node):
    def __init__(self, width: int, reader_width: int, keep: bool) -> None: ...

class Length(IntEnum):
    PREFIXED = -1
    REST = -2

class Blob(Node):
    """A string, bytes or fixed. `check` is spared integers of up to `safe_length` significant bytes."""

    uuid: bool
    def __init__(
        self,
        length: int,
        *,
        write_length: bool,
        utf8: bool,
        uuid: bool,
        check: Callable[[bytes], Problem | None] | None,
        safe_length: int,
        make: Callable[[bytes], Any] | None,
    ) -> None: ...

class Enum(Node):
    indexes: tuple[int | None, ...]
    """For each of the writer's symbols, its place among the reader's `symbols`."""
    def __init__(
        self, indexes: tuple[int | None, ...], symbols: tuple[str, ...], unknown: Problem
    ) -> None: ...

class Union(Node):
    """The writer's union."""

    branches: tuple[Node, ...]
    def __init__(self, branches: Iterable[Node]) -> None: ...

class Record(Node):
    fields: tuple[Node, ...]
    """The writer's fields in their order, then those that only the reader has."""
    members: tuple[Member, ...]
    def __init__(self, keep: bool) -> None: ...
    def define(
        self,
        fields: Sequence[Node],
        members: tuple[Member, ...],
        keys: tuple[str | None, ...],
        order: tuple[int, ...] | None,
    ) -> None:
        """`keys` names the fields to keep. `order` lists the fields to write, unless they are in order."""

class Default(Node):
    def __init__(self, encoded: bytes, value: Any) -> None: ...

class Wrapper(Node):
    inner: Node

class Collection(Wrapper):
    """An array, or if `keyed` a map. If `unique`, a map that is kept may have no key twice."""

    def __init__(self, inner: Node, keyed: bool, keep: bool, unique: bool) -> None: ...

class Branch(Wrapper):
    """A branch of the reader's union."""

    def __init__(self, inner: Node, index: int) -> None: ...

class Event(Wrapper):
    """Names the message's event type."""

    def __init__(self, inner: Node, name: str) -> None: ...

class Convert(Wrapper):
    """Passes the kept value through `make`."""

    def __init__(self, inner: Node, make: Callable[[Any], Any]) -> None: ...

class Drop(Wrapper):
    """Validates a value and leaves it out."""

    def __init__(self, inner: Node) -> None: ...

class Warn(Wrapper):
    """The warning is given once a message."""

    def __init__(self, inner: Node, warning: Problem) -> None: ...

class Refuse(Wrapper):
    """Validates a value under its writer, then fails."""

    problem: Problem
    def __init__(self, inner: Node, problem: Problem) -> None: ...

class Edit(Wrapper):
    """A place that repairs may change. If the draft has it untouched, `inner` reads it.

    Otherwise `written` passes over it, and then `removed` runs, or `replaced` reads what `encode` makes of
    the new value. There is no `encode` for a field that the reader lacks.
    """

    def __init__(
        self,
        inner: Node,
        encode: Callable[[Any, Steps], bytes | Fault] | None,
        written: Node,
        removed: Node,
        replaced: Node,
    ) -> None: ...

class Tested(Wrapper):
    """Doubts every value. Its subclasses doubt those that miss a demand."""

    def __init__(self, inner: Node) -> None: ...

class Bounded(Tested):
    """`least` and `most` are whole, and bound an integer's value or else the size."""

    def __init__(
        self,
        inner: Node,
        least: float,
        most: float,
        among: frozenset[int | str | bytes] | None = None,
        excluded: frozenset[int | str | bytes] | None = None,
    ) -> None: ...

class TestedInteger(Bounded):
    """Or an enum's written index."""

class TestedBytes(Bounded): ...

class TestedText(TestedBytes):
    """Its size is in characters. What it lists is in UTF-8."""

class TestedArray(Bounded): ...

class TestedReal(Tested):
    def __init__(self, inner: Node, least: float, most: float) -> None: ...

class Program:
    root: Node
    def __init__(self, root: Node, prefix: bytes | None = None, keep: bool = False) -> None: ...
    def run(self, data: bytes, start: int, /) -> Reading | Fault:
        """A plan with `Tested` nodes gives None for a valid message that one of them doubts."""

    def open(self, data: bytes, start: int, /) -> Draft | Fault: ...
    def close(self, draft: Draft, /) -> Reading | Fault:
        """Takes a draft that some program has opened."""

    def doubts(self, data: bytes, /) -> bool: ...
    def scan(self, data: bytes, start: int, /) -> tuple[Any, int, Fault | None]:
        """Read one datum: as much of its value as there is, where the reading ended, and what stopped it."""

def varint(value: int) -> bytes: ...
