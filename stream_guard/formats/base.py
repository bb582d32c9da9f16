"""What every wire format provides."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from os.path import relpath
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

from stream_guard.contract import DroppedFields, UnknownFields
from stream_guard.errors import ContractError
from stream_guard.formats.change import Change, Risk
from stream_guard.formats.demand import Demand
from stream_guard.formats.draft import Draft
from stream_guard.framing import Framing
from stream_guard.shape import FieldPath, Selection, Shape
from stream_guard.verdict import MAX_BYTES, Fault

DROPPED = "the writer no longer has this field, and a default would stand in for it"
"""The detail of a fault under `dropped_fields`."""

_files_read: ContextVar[list[Path] | None] = ContextVar("files_read", default=None)


@contextmanager
def recording_files() -> Iterator[list[Path]]:
    """The schema files that this thread reads meanwhile, those that schemas refer to included."""
    files: list[Path] = []
    token = _files_read.set(files)
    try:
        yield files
    finally:
        _files_read.reset(token)


@dataclass(frozen=True)
class Source:
    """A schema's text, from a file or a registry, with all that it refers to."""

    text: str
    origin: str = field(compare=False)
    """For messages to people: a file's path, or a subject and version."""
    references: tuple[tuple[str, "Source"], ...] = ()
    """By a registry's reference name, or by a file's path relative to the schema's folder."""
    message: str | None = None
    """The Protobuf message meant, where the bytes do not say. None is the first."""
    file: Path | None = field(default=None, compare=False)
    rules: str | None = None
    """What a Confluent registry keeps beside the text: its `ruleSet` and `metadata`, as one JSON object."""

    @classmethod
    def from_file(cls, file: Path, references: tuple[Path, ...] = (), message: str | None = None) -> "Source":
        """Raises ContractError."""
        if (files := _files_read.get()) is not None:
            files.append(file)
        try:
            if file.stat().st_size > MAX_BYTES:
                raise ContractError(f"{file} is larger than the limit of 16 MiB; is it the right file?")
            text = file.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ContractError(f"cannot read {file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ContractError(f"{file} is not UTF-8 text; save it as UTF-8") from None
        others = (other for other in references if other.resolve() != file.resolve())
        named = tuple(
            (Path(relpath(other, file.parent)).as_posix(), cls.from_file(other)) for other in others
        )
        return cls(text, str(file), named, message, file)


class Schema(Protocol):
    """A parsed schema."""

    @property
    def source(self) -> Source: ...

    @property
    def shape(self) -> Shape:
        """A union at the root stands for several event types."""

    @property
    def identity(self) -> str:
        """Equal for two schemas that differ only in layout, comments and where their types are defined."""

    def bundle(self) -> Source:
        """The schema as a registry takes it: only the references in use, nested, by the names it uses."""

    def encode(self, sample: Any, framing: Framing) -> bytes | Fault:
        """The body that a producer would write for a sample as people write it, parsed from JSON.

        Numbers with a fraction come as Decimal. The body holds all that follows the schema id.
        """

    def decode(self, data: bytes, start: int, framing: Framing) -> tuple[Any, Fault | None]:
        """As much of a body as can be read, for display, and what stopped the reading."""


@runtime_checkable
class Binary(Schema, Protocol):
    """A schema whose bodies are not text."""

    def spell(self, data: bytes, start: int, framing: Framing) -> Any:
        """A body as a sample that `encode` turns into the same record; or a Fault if there is none."""


@dataclass(frozen=True)
class Options:
    """What a resolver does besides judging."""

    framing: Framing = Framing.NONE
    """Decides how a body opens: Protobuf's message indexes, or a bare Avro `bytes`."""
    prefix: bytes | None = None
    """Re-encode under the reader, after these bytes. None leaves the message as it came."""
    unknown_fields: UnknownFields = "ignore"
    selection: "Selection | None" = None
    """The reader's fields to decode, if any."""
    repaired: tuple[FieldPath, ...] = ()
    """Every field of a draft that a repair may add, replace or remove between `open` and `close`."""
    drafted: Selection = True
    """The writer's fields that a draft must hold. More do no harm."""
    unique_keys: bool = False
    """Open no draft that lacks a value which `close` would write: the earlier of a map key's two entries."""
    renamed: tuple[tuple[str, str], ...] = ()
    """The old and the new path of each field that a repair may rename, such as `items[*].n`, `items[*].qty`.

    Parents come first, and bear the reader's names in both. It types text that comes without a writer.
    """
    project: bool = False
    """Leave out fields that the reader does not declare even where it would tolerate them, for a view."""
    tombstones: Literal["pass", "reject"] = "pass"
    """What becomes of a Connect envelope whose payload is null."""
    dropped_fields: DroppedFields = "default"
    """What becomes of a record where the reader would fill in a field that the writer lacks."""
    earlier: tuple[Schema, ...] = ()
    """For text that comes without a writer: the versions whose records may lack such a field."""
    repaired_names: frozenset[str] = frozenset()
    """Names that repairs may have given such a record, and that so say nothing of its version."""


Reading: TypeAlias = tuple[bytes, Any, str | None, tuple[Fault, ...]]
"""A message that passed, as a plain tuple because one is built for each record:

- its bytes: the very object that came in unless `prefix` was set
- the selected fields as the reader sees them (more do no harm), or None without a selection
- the full name of its event type in the reader, if it has one
- warnings
"""


class Rename(NamedTuple):
    """A field that a writer declares, and what it is to be called."""

    way: tuple[tuple[str, str], ...]
    """From the whole record down to the field: the name of each type's shape, and the step taken in it."""
    name: str
    id: int | None
    """The reader's, as in a shape's Field."""


class Measured:
    """A draft's value that knows its own time unit or decimal scale, where no writer's shape tells it.

    No ABC, whose `isinstance` would cost more than most casts.
    """

    @abstractmethod
    def suits(self, target: Shape) -> bool:
        """Whether the reader's field has the same unit or scale, or states none."""

    @abstractmethod
    def cast_to(self, target: Shape) -> Any:
        """The plain value in the unit or scale of the reader's field; None if it has no exact equal."""


class Resolver(Protocol):
    """Judges the messages of one writer for one reader. Bad data is returned, never raised."""

    def run(self, data: bytes, start: int, /) -> Reading | Fault:
        """Judge the body `data[start:]`; a fault is the first in byte order."""

    def open(self, data: bytes, start: int, /) -> Draft | Fault:
        """Decode a body for repair, judging it under the writer alone."""

    def close(self, draft: Draft, /) -> Reading | Fault:
        """Judge an edited draft as `run` would judge a message, and write it under the reader.

        The draft stays as it is. If this writer is a renamed one, the draft was opened under the original,
        and its values have been moved to their new names.
        """


@runtime_checkable
class Screening(Resolver, Protocol):
    """A resolver that can test values as it reads them."""

    def screen(
        self, demand: Demand, selection: "Selection | None"
    ) -> Callable[[bytes, int], Reading | Fault | None]:
        """Like `run` with this selection, but it gives None for a valid record that may miss the demand."""


@runtime_checkable
class Foreseeing(Resolver, Protocol):
    refuses_all: bool
    """Whether `run` is sure to give a fault, so that a repair need not try it first."""


class Format(Protocol):
    def parse(self, source: Source, role: Literal["writer", "reader"] = "reader") -> Schema:
        """Raises ContractError. A writer is forgiven what cannot affect its bytes, such as a bad default."""

    def resolve(self, writer: Schema | None, reader: Schema, options: Options) -> Resolver:
        """Never fails over incompatible schemas. Unframed JSON and CSV have no writer."""

    def renamed(self, writer: Schema, reader: Schema, renames: Sequence[Rename]) -> Schema:
        """The writer as if it had used these names, for `close`, `risks` and `example`.

        Its shape holds every event type that the writer can send to this reader.
        """

    def event(self, schema: Schema, name: str) -> Schema | None:
        """The schema with just that event type, which its bytes then do not name. None if it lacks it."""

    def risks(self, writer: Schema, reader: Schema, unknown_fields: UnknownFields = "ignore") -> list[Risk]:
        """Each way in which the reader can refuse a valid record of the writer; none if compatible."""

    def dropped(self, writer: Schema, reader: Schema) -> list[Risk]:
        """The further risks under `dropped_fields: reject`: each field that the reader fills in."""

    def changes(self, old: Schema, new: Schema, unknown_fields: UnknownFields = "ignore") -> list[Change]:
        """What differs. Taken together, the verdicts agree with `risks` in each direction."""

    def example(self, writer: Schema, reader: Schema, path: str, unknown_fields: UnknownFields) -> Any | None:
        """A small sample, as `Schema.encode` takes it, meant to fail under the reader at or below `path`."""
