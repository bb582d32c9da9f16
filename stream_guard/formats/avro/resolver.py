"""Judges the messages of one Avro writer for one reader."""

from collections.abc import Callable
from functools import cached_property

from stream_guard.formats.avro.edits import Editable
from stream_guard.formats.avro.interpreter import Program
from stream_guard.formats.avro.plan import Focus, Planner
from stream_guard.formats.avro.schema import AvroSchema
from stream_guard.formats.base import Draft, Options, Reading
from stream_guard.formats.demand import Demand
from stream_guard.framing import Framing
from stream_guard.shape import Selection
from stream_guard.verdict import Fault


class _OpenDraft(Draft):
    body: tuple[bytes, int]


class AvroResolver:
    """Runs one compiled plan on each message. The two that repairs need are compiled on first use."""

    def __init__(self, writer: AvroSchema, reader: AvroSchema, options: Options) -> None:
        self._writer = writer
        self._reader = reader
        self._options = options
        # The compiled method itself, so that no Python frame is built for a record.
        self.run = self._program(self._planner(), Focus(options.selection), options.prefix).run

    def screen(
        self, demand: Demand, selection: "Selection | None"
    ) -> Callable[[bytes, int], Reading | Fault | None]:
        return self._program(self._planner(), Focus(selection, demand=demand), self._options.prefix).run

    def open(self, data: bytes, start: int, /) -> Draft | Fault:
        reading = self._opener.run(data, start)
        if isinstance(reading, Fault):
            return reading
        draft = _OpenDraft(reading[1], reading[2])
        draft.body = data, start
        return draft

    def close(self, draft: Draft, /) -> Reading | Fault:
        assert isinstance(draft, _OpenDraft)
        data, start = draft.body
        return self._closer.run(data, start, draft.record)

    @cached_property
    def _opener(self) -> Program:
        focus = Focus(self._options.drafted, judged=False)
        planner = Planner(taggers=self._writer.shapes.taggers, unique_keys=self._options.unique_keys)
        return self._program(planner, focus, None)

    @cached_property
    def _closer(self) -> Program:
        options = self._options
        focus = Focus(options.selection, Editable.of(list(options.repaired)))
        return self._program(self._planner(), focus, options.prefix or b"")

    def _planner(self) -> Planner:
        return Planner(self._options.unknown_fields, dropped_fields=self._options.dropped_fields)

    def _program(self, planner: Planner, focus: Focus, prefix: bytes | None) -> Program:
        bare_bytes = self._options.framing is Framing.CONFLUENT
        plan = planner.plan_message(self._writer.root, self._reader.root, focus, bare_bytes)
        return Program(plan, prefix, keep=focus.selection is not None)
