"""Dead letters for people to read. Whatever a producer chose is masked, unless they ask to see it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from math import isfinite
from typing import Literal

from stream_guard.deadletter.export import cause_of
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.pointers import read_back
from stream_guard.deadletter.scan import PassedOver, Scan
from stream_guard.deadletter.site import Site
from stream_guard.errors import ContractError, RegistryUnavailable
from stream_guard.guard import Guard
from stream_guard.kafka.headers import Header
from stream_guard.shape import EACH, Duration, Rows, Shape, Timestamp, shapes_at
from stream_guard.verdict import Fault

_MASKED_ITEMS = 20
_TYPE_NAMES: dict[type, str] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "decimal",
    str: "string",
    Timestamp: "timestamp",
    Duration: "duration",
}


class Showing:
    def __init__(self, site: Site, guard: Guard, reveal: bool) -> None:
        self._site = site
        self._guard = guard
        self._reveal = reveal
        self._registry_answers = True
        self.passed_over = PassedOver()

    def letters(self, filters: Filters) -> Iterator[dict[str, object]]:
        """Each as a JSON document."""
        site = self._site
        with site.reader() as reader, site.reader() as side:
            scan = Scan(site.contract, site.ledger(reader), filters)
            self.passed_over = scan.passed_over
            for dead in scan.letters(reader, site.letter_extent(reader)):
                whole = read_back(side, dead)
                yield self._describe(dead, whole) if isinstance(whole, Fault) else self._describe(whole)

    def key(self, key: bytes) -> object:
        return self._decoded(key, (), "key", [])

    def _describe(self, dead: DeadLetter, missing: Fault | None = None) -> dict[str, object]:
        notes = [missing.detail] if missing else []
        document = {
            "origin": str(dead.origin),
            **cause_of(dead),
            "timestamp": dead.timestamp if dead.timestamp >= 0 else None,
            "pointer": dead.cause.letter.pointer is not None,
            "headers": [[name, self._bytes(value)] for name, value in dead.headers],
            "key": self._decoded(dead.key, dead.headers, "key", notes),
            "value": self._decoded(dead.value, dead.headers, "value", notes),
            "notes": notes,
        }
        if self._reveal and self._registry_answers and not missing:
            with suppress(RegistryUnavailable):
                fault = self._guard.check(dead.value, dead.key, dead.headers, dead.timestamp).fault
                if fault and fault.revealed_path and fault.path == document["path"]:
                    document["path"] = fault.revealed_path
        return document

    def _decoded(
        self, data: bytes | None, headers: Sequence[Header], part: Literal["key", "value"], notes: list[str]
    ) -> object:
        if data is None or not self._registry_answers:
            return self._bytes(data)
        try:
            decoded, fault = self._guard.decode(data, headers, part)
        except RegistryUnavailable as error:
            self._registry_answers = False
            self._site.warn(f"records are shown undecoded: {error}")
            return self._bytes(data)
        if fault:
            where = f" at {fault.path}" if fault.path else ""
            notes.append(f"decoding the {part} stopped{where}: {fault.detail}")
            if not decoded:
                return self._bytes(data)
        return _revealed(decoded) if self._reveal else _masked(decoded, self._shapes(data, headers, part))

    def _shapes(self, data: bytes, headers: Sequence[Header], part: Literal["key", "value"]) -> list[Shape]:
        """Those of the schemas whose field names may be shown: the contract's, and the record's writer."""
        schemas = self._guard.schemas if part == "value" else self._guard.key_schemas
        if schemas is None:
            return []
        known = [*schemas.versions, *filter(None, [schemas.reader])]
        frame = schemas.framer.unframe(data, headers)
        if not isinstance(frame, Fault) and frame.schema_id is not None:
            source = schemas.writers.cached(frame.schema_id, 0)
            if source and not isinstance(source, Fault):
                with suppress(ContractError):  # It is an UNSUPPORTED_SCHEMA letter.
                    known.append(schemas.writer_from(source))
        return [schema.shape for schema in known]

    def _bytes(self, data: bytes | None) -> object:
        return _revealed(data) if self._reveal else _masked(data, ())


def _masked(value: object, shapes: Sequence[Shape]) -> object:
    """Types in place of values. A map's keys and undeclared names are payload too."""
    if value is None:
        return None
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    if isinstance(value, list):
        inner = shapes if isinstance(value, Rows) else _below(shapes, EACH)
        more = [f"<{len(value) - _MASKED_ITEMS} more>"] if len(value) > _MASKED_ITEMS else []
        return [*(_masked(item, inner) for item in value[:_MASKED_ITEMS]), *more]
    if isinstance(value, dict):
        fields, hidden = {}, 0
        for name, item in value.items():
            if name != EACH and (declared := _below(shapes, name)):
                fields[name] = _masked(item, declared)
            elif (hidden := hidden + 1) <= _MASKED_ITEMS:
                fields[f"<name {hidden}>"] = _masked(item, _below(shapes, EACH))
        return fields | ({"<more>": f"<{hidden - _MASKED_ITEMS} more>"} if hidden > _MASKED_ITEMS else {})
    name = next((_TYPE_NAMES[kind] for kind in type(value).__mro__ if kind in _TYPE_NAMES), None)
    return f"<{name or type(value).__name__.lower()}>"


def _below(shapes: Sequence[Shape], step: str) -> list[Shape]:
    return list(dict.fromkeys(inner for shape in shapes for inner in shapes_at(shape, (step,))))


def _revealed(value: object) -> object:
    """In JSON's types."""
    match value:
        case dict():
            return {str(name): _revealed(item) for name, item in value.items()}
        case list():
            return [_revealed(item) for item in value]
        case bytes():
            return value.decode(errors="backslashreplace")
        case Timestamp() if abs(value) < 2**65:
            return (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=value // 1000)).isoformat()
        case float() if not isfinite(value):
            return str(value)
        case None | int() | float() | str():
            return value
    return str(value)
