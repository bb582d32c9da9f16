"""Judges JSON messages."""

from typing import Any

from stream_guard.formats.base import Options, Reading
from stream_guard.formats.draft import Draft
from stream_guard.formats.json_schema._scan import ROUND, Front, scan_json
from stream_guard.formats.json_schema.dropped import DroppedFields
from stream_guard.formats.json_schema.judge import Judge
from stream_guard.formats.json_schema.repaired import without_marks
from stream_guard.formats.json_schema.schema import JsonSchema
from stream_guard.formats.json_schema.text import Flaw, dump, load, with_integers
from stream_guard.verdict import Fault


class JsonResolver:
    def __init__(self, writer: JsonSchema | None, reader: JsonSchema, options: Options) -> None:
        self._judge = judge = Judge(writer, reader, options)
        self._prefix = options.prefix
        self._project = options.project
        self._selects = options.selection is not None
        self._dropped = DroppedFields.of(writer, reader, options, judge)
        needs_values = self._selects or self._project or self._dropped or not judge.needs_only_validity
        accepts_text = None if needs_values else judge.both.accepts_text
        self.run = Front(accepts_text, self._prefix, self._judge_parsed).run

    def _judge_parsed(self, message: bytes, body: bytes, scanned: int) -> Reading | Fault:
        record = load(body, scanned)
        if isinstance(record, Flaw):
            return self._judge.fault(record)
        if self._project:
            return self._view(record)
        if flaw := self._judge.whole(record):
            return self._judge.fault(flaw)
        return self._reading(message, record, scanned)

    def open(self, data: bytes, start: int, /) -> Draft | Fault:
        record = load(data[start:])
        if flaw := record if isinstance(record, Flaw) else self._judge.as_written(record):
            return self._judge.fault(flaw)
        return Draft(record, self._judge.event_type(record))

    def close(self, draft: Draft, /) -> Reading | Fault:
        record = without_marks(draft.record)
        body = record if isinstance(record, Flaw) else dump(record)
        if isinstance(body, Flaw):
            return self._judge.fault(body)
        # Read back, so that the verdict is on the very bytes that go out, and the limits hold for them.
        record = load(body, scanned := scan_json(body))
        if flaw := record if isinstance(record, Flaw) else self._judge.as_read(record, draft.record):
            return self._judge.fault(flaw)
        return self._reading((self._prefix or b"") + body, record, scanned)

    def _view(self, record: Any) -> Reading | Fault:
        view = self._judge.view(record)
        body = view if isinstance(view, Flaw) else dump(view)
        if isinstance(body, Flaw):
            return self._judge.fault(body)
        return self._reading((self._prefix or b"") + body, record, ROUND)

    def _reading(self, message: bytes, record: Any, scanned: int) -> Reading | Fault:
        warnings = self._judge.warnings(record)
        if self._dropped:
            if isinstance(found := self._dropped.judge(record), Fault):
                return found
            warnings += found
        if not self._selects:
            return message, None, None, warnings
        event_type = self._judge.event_type(record)
        return message, with_integers(record) if scanned & ROUND else record, event_type, warnings
