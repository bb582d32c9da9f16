"""Writes samples and repaired drafts."""

import json
from typing import Any

from google.protobuf import json_format

from stream_guard.formats.draft import Repaired
from stream_guard.formats.protobuf._scan import NESTED_TOO_DEEP
from stream_guard.formats.protobuf._values import Record
from stream_guard.formats.protobuf.indexes import varint
from stream_guard.formats.protobuf.model import GROUP, GROUP_END, LENGTH, MAX_NUMBER, Field, Message
from stream_guard.formats.protobuf.plans import EMPTIED, REPAIRED
from stream_guard.formats.protobuf.scalars import (
    Unwritable,
    expected,
    map_key,
    scalar_bytes,
    well_known_value,
)
from stream_guard.formats.protobuf.well_known import Problem, well_known
from stream_guard.shape import EACH, Kind
from stream_guard.verdict import MAX_DEPTH, Fault, Reason

_OWN_JSON = {f"google.protobuf.{name}" for name in ("Any", "FieldMask", "ListValue", "Struct", "Value")}
"""Messages that JSON spells in a way of their own."""

_NULL_ITEM = Problem(Reason.NULL_NOT_ALLOWED, "a list or a map cannot hold null")
_TWICE = Problem(Reason.DUPLICATE_FIELD, "the field is given by its name and by its JSON name")
_NAMELESS_FIELD = varint(MAX_NUMBER << 3 | LENGTH) + b"\x00"
"""Stands for the keys of a sample that its schema lacks, so that `unknown_fields` decides about them."""


def encode_sample(message: Message, sample: Any) -> bytes | Fault:
    try:
        return _Encoder(from_json=True).message(message, None, sample, 1)
    except Unwritable as error:
        return _fault(error)


def encode_draft(
    writer: Message, reader: Message, record: Any, written: dict[int, bytes | bytearray], names: set[str]
) -> bytes | Fault:
    """Under the writer, but for each repaired value: that has the reader's type, and a number marked so.

    Only the fields with these `names` can have changed. The others are copied from `written`.
    """
    changed = {writer.named[name].number for name in names & writer.named.keys()}
    pieces = {number: piece for number, piece in written.items() if number not in changed}
    edits = {name: record[name] for name in names & record.keys()}
    try:
        pieces |= _Encoder(from_json=False).fields(writer, reader, edits, 1)
    except Unwritable as error:
        return _fault(error)
    return b"".join(pieces[number] for number in sorted(pieces))


def _fault(error: Unwritable) -> Fault:
    revealed = f"${error.revealed_path}" if error.revealed_path != error.path else None
    return Fault(error.problem.reason, f"${error.path}", error.problem.detail, revealed_path=revealed)


class _Encoder:
    def __init__(self, from_json: bool) -> None:
        self._from_json = from_json

    def message(self, message: Message, reader: Message | None, record: Any, depth: int) -> bytes:
        if depth > MAX_DEPTH:
            raise Unwritable(NESTED_TOO_DEEP)
        if self._from_json and message.name in _OWN_JSON:
            return _from_own_json(message, record)
        known = well_known(message)
        # Protobuf's JSON form has no spelling for a decimal, so console consumers print its fields.
        by_field = isinstance(record, dict) and (
            depth == 1 or (known and known.kind is Kind.DECIMAL and record.keys() <= message.named.keys())
        )
        if known and not by_field:
            record = known.split(well_known_value(known.kind, record))
        if not isinstance(record, dict):
            raise expected(f"an object for {message.name}")
        undeclared = record.undeclared if isinstance(record, Record) else b""
        if self._from_json and not all(_field_named(message, name) for name in record):
            undeclared = _NAMELESS_FIELD
        return b"".join(self.fields(message, reader, record, depth).values()) + undeclared

    def fields(self, message: Message, reader: Message | None, record: Any, depth: int) -> dict[int, bytes]:
        """The bytes of each field that the record names, by number and in order."""
        parts = {}
        for field, value in self._named(message, reader, record):
            read = reader.fields.get(field.number) if reader else None
            write = self._collection if field.repeated and not isinstance(value, Repaired) else self._value
            try:
                part = write(field, read, value, depth) if _is_set(field, value) else b""
            except Unwritable as error:
                nameless = well_known(message) or message.is_map_entry
                raise error.within("" if nameless else f".{field.name}") from None
            explicit = field.has_presence or field.repeated or message.is_map_entry
            parts[field.number] = part if explicit or (part and not _is_default(part)) else b""
            if isinstance(value, Repaired) and read and not (parts[field.number] or read.required):
                parts[field.number] = _tagged(field.number + EMPTIED, LENGTH, b"")
        return parts

    def _named(self, message: Message, reader: Message | None, record: Any) -> list[tuple[Field, Any]]:
        chosen: dict[int, tuple[Field, Any]] = {}
        # Repaired values go last, to replace what was written under their numbers.
        for name, value in sorted(record.items(), key=lambda item: isinstance(item[1], Repaired)):
            field = _field_named(reader if reader and isinstance(value, Repaired) else message, name)
            if field and self._from_json and field.number in chosen:
                raise Unwritable(_TWICE, f".{field.name}")
            if field:
                chosen[field.number] = field, value
        named = [chosen[number] for number in sorted(chosen)]
        if self._from_json:
            _refuse_rivals([field for field, value in named if _is_set(field, value)])
        return named

    def _collection(self, field: Field, read: Field | None, values: Any, depth: int, mark: int = 0) -> bytes:
        entry = field.message.named if field.message and field.is_map else None
        if not isinstance(values, list if entry is None else dict):
            raise expected("a list" if entry is None else "an object")
        packed = field.packed and not any(isinstance(value, Repaired) for value in values)
        parts = []
        for key, value in values.items() if isinstance(values, dict) else enumerate(values):
            try:
                if not _is_set(entry["value"] if entry else field, value):
                    raise Unwritable(_NULL_ITEM)
                item = {"key": map_key(entry["key"], key), "value": value} if entry else value
                parts.append(
                    scalar_bytes(field, item) if packed else self._value(field, read, item, depth, mark)
                )
            except Unwritable as error:
                raise (error.within(EACH, f".{key}") if entry else error.within(f"[{key}]")) from None
        body = b"".join(parts)
        return _tagged(field.number + mark, LENGTH, body) if packed and body else body

    def _value(self, field: Field, read: Field | None, value: Any, depth: int, mark: int = 0) -> bytes:
        if isinstance(value, Repaired):
            field, value, mark = read or field, value.value, REPAIRED
            if field.repeated and (field.is_map or isinstance(value, list)):
                return self._collection(field, read, value, depth, mark)
        if field.message:
            body = self.message(field.message, read.message if read else None, value, depth + 1)
        else:
            body = scalar_bytes(field, value)
        return _tagged(field.number + mark, field.storage.wire, body)


def _field_named(message: Message, name: str) -> Field | None:
    return message.named.get(name) or next((f for f in message.fields.values() if f.json_name == name), None)


def _is_set(field: Field, value: Any) -> bool:
    """Null leaves a field unset, but google.protobuf.Value can hold one."""
    if isinstance(value, Repaired):
        return value.value is not None
    return value is not None or field.type_name == "google.protobuf.Value"


def _is_default(part: bytes) -> bool:
    """A field without presence is not written when zero or empty, and then its bytes are a tag and zeros."""
    tag_length = next(index for index, byte in enumerate(part) if byte < 0x80) + 1
    return not any(part[tag_length:])


def _refuse_rivals(fields: list[Field]) -> None:
    taken = set()
    for field in fields:
        if field.oneof in taken:
            problem = Problem(Reason.TYPE_MISMATCH, f"another field of the oneof {field.oneof} is set too")
            raise Unwritable(problem, f".{field.name}")
        if field.oneof:
            taken.add(field.oneof)


def _from_own_json(message: Message, value: Any) -> bytes:
    try:
        parsed = json_format.Parse(
            json.dumps(value, default=float),
            message.python_class(),
            descriptor_pool=message.descriptor.file.pool,
        )
    except (json_format.ParseError, RecursionError):
        raise expected(f"the JSON form of {message.name}") from None
    body: bytes = parsed.SerializePartialToString(deterministic=True)
    return body


def _tagged(number: int, wire: int, body: bytes) -> bytes:
    tag = varint(number << 3 | wire)
    if wire == GROUP:
        return tag + body + varint(number << 3 | GROUP_END)
    return tag + varint(len(body)) + body if wire == LENGTH else tag + body
