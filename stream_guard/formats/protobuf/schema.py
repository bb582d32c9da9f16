"""A parsed .proto schema."""

from copy import copy
from difflib import get_close_matches
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal, Self

from stream_guard.errors import ContractError
from stream_guard.formats.base import Source
from stream_guard.formats.protobuf._scan import judge
from stream_guard.formats.protobuf.compiler import compile_files
from stream_guard.formats.protobuf.encoding import encode_sample
from stream_guard.formats.protobuf.imports import gather
from stream_guard.formats.protobuf.indexes import Indexes, Unframed
from stream_guard.formats.protobuf.model import Field, Message, Types, reachable
from stream_guard.formats.protobuf.plans import Planner, decoder
from stream_guard.formats.protobuf.shapes import shape_of
from stream_guard.formats.protobuf.spelling import spell
from stream_guard.framing import Framing
from stream_guard.shape import Shape
from stream_guard.verdict import Fault, Reason

TYPE_KEY = "@type"
"""Names a sample's message, where that is not the first of `events`."""


class ProtoSchema:
    """A file with all that it imports, and those of its messages that a whole record may be."""

    def __init__(self, source: Source, role: Literal["writer", "reader"]) -> None:
        self.source = source
        self._files = gather(source)
        self.types = compile_files(self._files, role)
        if not self.types.top_level:
            raise ContractError(f"{source.origin} declares no message; is it the right file?")
        self.named = self._named_messages(role)
        """The messages that the contract names."""
        self.events = self.named or self.types.top_level[:1]
        """What it accepts as a reader. As a writer, it writes the first where no index says otherwise."""
        self._indexes: dict[Framing, Indexes] = {}

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.events)

    @cached_property
    def identity(self) -> str:
        messages = [each for each in reachable(self.types.declared) if not each.is_map_entry]
        held = {field.message for message in reachable(messages) for field in message.fields.values()}
        # Where a message that may be a whole record stands in the file is part of the bytes.
        indexes = self.indexes(Framing.CONFLUENT)
        places = sorted((indexes.of(each), each.name) for each in self.types.declared if each not in held)
        layouts = sorted((each.name, [_layout(field) for field in each.fields.values()]) for each in messages)
        return sha256(repr((places, layouts)).encode()).hexdigest()

    def bundle(self) -> Source:
        return self._files[0].bundle({})

    def with_types(self, types: Types) -> Self:
        """A copy that has these in place of its own messages of the same names."""
        twins = {each.name: each for each in types.declared}
        schema = copy(self)
        schema.types, schema._indexes = types, {}
        schema.named = [twins[each.name] for each in self.named]
        schema.events = [twins[each.name] for each in self.events]
        schema.shape = shape_of(schema.events)
        return schema

    def only_event(self, name: str) -> Self | None:
        if (message := namesake(name, self.types.declared)) is None:
            return None
        schema = copy(self)
        schema.named = schema.events = [message]
        return schema.with_types(self.types)

    def indexes(self, framing: Framing) -> Indexes:
        if framing not in self._indexes:
            self._indexes[framing] = Indexes(self.types, framing, self.events[0])
        return self._indexes[framing]

    def event_for(self, written: Message) -> Message | None:
        """Which of its events reads a writer's message. A match by full name wins."""
        return namesake(written.name, self.events)

    def encode(self, sample: Any, framing: Framing) -> bytes | Fault:
        message: Message | None = self.events[0]
        if isinstance(sample, dict) and TYPE_KEY in sample:
            sample = dict(sample)
            message = namesake(str(sample.pop(TYPE_KEY)).rpartition("/")[2], self.types.declared)
        if message is None:
            return Fault(Reason.TYPE_MISMATCH, "$", f"{TYPE_KEY} names none of the schema's messages")
        if sample is None:
            return Fault(Reason.NULL_NOT_ALLOWED, "$", f"expected an object for {message.name}")
        body = encode_sample(message, sample)
        if isinstance(body, Fault):
            return body
        if framing is Framing.NONE and message is not self.events[0]:
            return Unframed.of(message, body)
        return self.indexes(framing).of(message) + body

    def spell(self, data: bytes, start: int, framing: Framing) -> Any:
        found = self.indexes(framing).read(data, start, self.event_for)
        if isinstance(found, Fault):
            return found
        message, start = found
        sample = spell(message, data[start:])
        is_named = isinstance(sample, dict) and self.events != [message]
        return {TYPE_KEY: message.name, **sample} if is_named else sample

    def decode(self, data: bytes, start: int, framing: Framing) -> tuple[Any, Fault | None]:
        found = self.indexes(framing).read(data, start, self.event_for)
        if isinstance(found, Fault):
            return None, found
        message, start = found
        judged = judge(Planner().plan(message, None), message, data, start)
        if not isinstance(judged, Fault):
            return decoder(message).decode(*judged[1:]), None
        return None if judged.reason is Reason.LIMIT_EXCEEDED else decoder(message).decode(
            data, start
        ), judged

    def _named_messages(self, role: Literal["writer", "reader"]) -> list[Message]:
        """A writer may predate some of the messages named."""
        declared = [each for each in self.types.declared if not each.is_map_entry]
        found = []
        for name in filter(None, (each.strip(" .") for each in (self.source.message or "").split(","))):
            endings = [each for each in declared if f".{each.name}".endswith(f".{name}")]
            if message := next((each for each in endings if each.name == name), next(iter(endings), None)):
                found.append(message)
            elif role == "reader":
                names = [each.name for each in declared]
                nearest = get_close_matches(name, [*names, *(each.short_name for each in declared)], n=1)
                hint = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(names[:20])}"
                raise ContractError(f"{self.source.origin} declares no message {name}; {hint}")
        return list(dict.fromkeys(found))


def namesake(name: str, messages: list[Message]) -> Message | None:
    """The message of this full name, or else the first of this name in any package."""
    same = [each for each in messages if each.short_name == name.rpartition(".")[2]]
    return next((each for each in same if each.name == name), same[0] if same else None)


def _layout(field: Field) -> tuple[object, ...]:
    symbols = sorted(field.enum.numbers.items()) if field.enum else None
    presence = field.required, field.has_presence, field.default, field.oneof
    return field.number, field.name, field.declared_type, field.unit, presence, symbols
