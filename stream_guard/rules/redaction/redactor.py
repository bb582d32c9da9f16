"""Edits a record that is ready to be written, as a repair edits one that was read."""

from collections.abc import Callable, Mapping
from typing import Any, Final, TypeAlias

from stream_guard.formats.base import Format, Options, Schema
from stream_guard.formats.draft import Repaired
from stream_guard.shape import EACH, FieldPath, merge, select
from stream_guard.verdict import Fault, Reason

REMOVE: Final = object()
Edit: TypeAlias = Callable[[Any], Any]
"""From a value other than null to the one that takes its place, or to REMOVE."""


class Redactor:
    """For one topic's records, which `options` have written under `reader`."""

    def __init__(
        self,
        wire: Format,
        reader: Schema,
        options: Options,
        edits: Mapping[FieldPath, Edit],
        *,
        is_text: bool,
    ) -> None:
        assert options.prefix is not None
        self._edits, self._start = list(edits.items()), len(options.prefix)
        drafted = merge(*(select(path[:1]) for path in edits))
        own = Options(options.framing, options.prefix, repaired=(*edits,), drafted=drafted, unique_keys=True)
        self._resolver = wire.resolve(None if is_text else reader, reader, own)

    def __call__(self, message: bytes) -> bytes | Fault:
        """A record that cannot be redacted is rejected: it never goes on as it is."""
        draft = self._resolver.open(message, self._start)
        if isinstance(draft, Fault):
            return _failed(draft)
        if not sum(_apply(edit, draft.record, path) for path, edit in self._edits):
            return message
        reading = self._resolver.close(draft)
        return _failed(reading) if isinstance(reading, Fault) else reading[0]


def _apply(edit: Edit, holder: Any, path: FieldPath) -> int:
    """How many values it changed."""
    step, below = path[0], path[1:]
    keys: Any
    if isinstance(holder, dict):
        keys = list(holder) if step == EACH else [step] if step in holder else []
    elif not isinstance(holder, list):
        return 0
    elif step == EACH:
        keys = range(len(holder))
    else:  # The rows of a CSV, or JSON that may hold a list where the path expects one object.
        return sum(_apply(edit, item, path) for item in holder)
    if below:
        return sum(_apply(edit, holder[key], below) for key in keys)
    changed = 0
    for key in keys:
        if isinstance(old := holder[key], Repaired):
            continue
        if (new := edit("" if old is None else old)) is REMOVE:
            del holder[key]
        elif old is None:
            continue
        else:
            holder[key] = Repaired(new)
        changed += 1
    return changed


def _failed(fault: Fault) -> Fault:
    return Fault(Reason.CONVERSION_FAILED, fault.path, f"redact: the result is refused: {fault.detail}")
