"""Judges Connect's envelopes: the payload under its embedded schema, and then under the reader."""

from decimal import Decimal
from typing import Any, NamedTuple

from stream_guard.formats.base import Options, Reading
from stream_guard.formats.draft import Draft
from stream_guard.formats.json_schema.connect.envelope import PLAIN, Envelopes, sealed
from stream_guard.formats.json_schema.connect.measured import measured
from stream_guard.formats.json_schema.connect.plan import Plan
from stream_guard.formats.json_schema.connect.retyping import Retyping
from stream_guard.formats.json_schema.connect.schema import PayloadSchema
from stream_guard.formats.json_schema.dropped import DroppedFields
from stream_guard.formats.json_schema.flaws import earliest
from stream_guard.formats.json_schema.judge import Judge
from stream_guard.formats.json_schema.repaired import without_marks
from stream_guard.formats.json_schema.schema import JsonSchema
from stream_guard.formats.json_schema.text import Flaw, load, with_integers
from stream_guard.framing import Framing
from stream_guard.shape import FieldPath, Rows, parse_path
from stream_guard.verdict import Fault, Reason

_TOMBSTONE = Fault(Reason.NULL_NOT_ALLOWED, "$", "the payload is null, which the contract refuses")


class _Opened(NamedTuple):
    """An envelope whose payload is valid under its embedded schema."""

    plan: Plan
    payload: Any
    """With decimals as numbers, where the reader takes them so."""


class _Draft(Draft):
    body: bytes
    """The message, so that `close` can tell what the repairs changed."""


class ConnectResolver:
    """Its `writer` is only ever a version that `check` tries samples under: a message brings its own."""

    def __init__(self, writer: JsonSchema | None, reader: JsonSchema, options: Options) -> None:
        assert isinstance(reader, PayloadSchema)
        self._reader = reader
        self._options = options
        self._judge = Judge(writer, reader, options)
        self._dropped = DroppedFields.of(writer, reader, options, self._judge)
        renames: dict[FieldPath, dict[str, str]] = {}
        for old, new in options.renamed:
            *parents, name = parse_path(new)
            renames.setdefault(tuple(parents), {})[parse_path(old)[-1]] = name
        place, measures = reader.runnable, reader.measures
        self._envelopes = Envelopes(lambda written: Plan(written, place, measures, renames))
        self._outputs = Envelopes(reader.plan) if renames else self._envelopes
        self._retyping = Retyping(place, measures, renames, options.project)

    def run(self, data: bytes, start: int, /) -> Reading | Fault:
        body = data[start:]
        opened = self._open(body, self._outputs)
        if isinstance(opened, Fault):
            return opened
        record = opened.payload
        if record is None:
            # A sink takes it as a tombstone. With no rows, rules and drift have nothing to look at.
            return _TOMBSTONE if self._options.tombstones == "reject" else (data, Rows(), None, ())
        if not self._options.project:
            return self._reading(data, opened, self._judge.whole(record))
        view = self._judge.view(record)
        if isinstance(view, Flaw):
            return self._reading(data, opened, view)
        if flaw := opened.plan.first_clash(record):
            return self._judge.fault(flaw)
        if isinstance(warnings := self._dropped_from(opened), Fault):
            return warnings
        message = self._rewritten(body, opened, view, view)
        return message if isinstance(message, Fault) else (message, None, None, warnings)

    def open(self, data: bytes, start: int, /) -> Draft | Fault:
        opened = self._open(body := data[start:], self._envelopes)
        if isinstance(opened, Fault):
            return opened
        event_type = self._judge.event_type(opened.payload)
        draft = _Draft(measured(opened.plan, opened.payload, self._reader), event_type)
        draft.body = body
        return draft

    def close(self, draft: Draft, /) -> Reading | Fault:
        assert isinstance(draft, _Draft)
        record = without_marks(draft.record)
        if isinstance(record, Flaw):
            return self._judge.fault(record)
        opened = self._open(draft.body, self._envelopes)
        assert isinstance(opened, _Opened)
        message = self._rewritten(draft.body, opened, record, draft.record)
        # Read back, so that the verdict is on the very bytes that go out.
        return message if isinstance(message, Fault) else self.run(message, 0)

    def _open(self, body: bytes, envelopes: Envelopes[Plan]) -> _Opened | Fault:
        opened = envelopes.open(body)
        if opened is PLAIN and self._options.framing is Framing.NONE:
            return _Opened(self._reader.plan(None), self._reader.with_amounts(load(body)))  # A bare sample.
        if isinstance(opened, Flaw):
            return self._judge.fault(opened)
        plan, box = opened[0], [opened[1]]
        if flaw := plan.check(box[0]) or plan.show_numbers(box):
            # The name of an absent field comes from the embedded schema, so it must be masked like any other.
            return self._judge.fault(flaw._replace(reason=Reason.INVALID_VALUE))._replace(reason=flaw.reason)
        return _Opened(plan, box[0])

    def _reading(self, message: bytes, opened: _Opened, flaw: Flaw | None) -> Reading | Fault:
        judge, record = self._judge, opened.payload
        if flaws := list(filter(None, (opened.plan.first_clash(record), flaw))):
            return judge.fault(earliest(flaws, record))
        if isinstance(dropped := self._dropped_from(opened), Fault):
            return dropped
        warnings = judge.warnings(record) + dropped
        if self._options.selection is None:
            return message, None, None, warnings
        selected = measured(opened.plan, with_integers(record), self._reader)
        return message, selected, judge.event_type(record), warnings

    def _dropped_from(self, opened: _Opened) -> Fault | tuple[Fault, ...]:
        return self._dropped.judge(opened.payload, opened.plan.written) if self._dropped else ()

    def _rewritten(self, body: bytes, before: _Opened, record: Any, marked: Any) -> bytes | Fault:
        """An envelope for `record`, which repairs or a view made of the payload of `body`."""
        written, box = before.plan.written, [record]
        schema = written and self._retyping.schema_for(written, before.payload, record, marked)
        if isinstance(schema, Flaw):
            return self._judge.fault(schema)
        plan = self._outputs.prepared(schema and schema.stated)
        if isinstance(plan, Flaw):
            return self._judge.fault(plan)
        decimals = list(plan.decimals.found_in(box))
        as_numbers = bool(decimals) and self._writes_numbers(body)
        for site, holder, key, _ in decimals:
            if isinstance(holder[key], int | Decimal):
                holder[key] = site.written.holding(holder[key], as_numbers)
        message = sealed(schema, box[0])
        return self._judge.fault(message) if isinstance(message, Flaw) else message

    def _writes_numbers(self, body: bytes) -> bool:
        """Whether its converter has decimal.format=NUMERIC. Connect reads both formats."""
        opened = self._envelopes.open(body)
        assert not isinstance(opened, Flaw)
        decimals = opened[0].decimals.found_in([opened[1]])
        return any(isinstance(holder[key], int | Decimal) for _, holder, key, _ in decimals)
