"""Judges the messages of one Avro writer for one reader."""

from collections.abc import Callable
from functools import cached_property

from stream_guard.formats.avro.edits import Editable
from stream_guard.formats.avro.interpreter import Event, Node, Program, Record, Refuse
from stream_guard.formats.avro.plan import Focus, Planner
from stream_guard.formats.avro.schema import AvroSchema
from stream_guard.formats.base import Options, Reading
from stream_guard.formats.demand import Demand
from stream_guard.formats.draft import Draft
from stream_guard.framing import Framing
from stream_guard.shape import Selection
from stream_guard.verdict import Fault


class AvroResolver:
    """Runs one compiled plan on each message. The two that repairs need are compiled on first use."""

    def __init__(self, writer: AvroSchema, reader: AvroSchema, options: Options) -> None:
        self._writer = writer
        self._reader = reader
        self._options = options
        program = self._program(self._planner(), Focus(options.selection), options.prefix)
        self.refuses_all = _is_refused(program.root)
        # The compiled method itself, so that no Python frame is built for a record.
        self.run = program.run

    def screen(
        self, demand: Demand, selection: "Selection | None"
    ) -> Callable[[bytes, int], Reading | Fault | None]:
        return self._program(self._planner(), Focus(selection, demand=demand), self._options.prefix).run

    @cached_property
    def open(self) -> Callable[[bytes, int], Draft | Fault]:
        focus = Focus(self._options.drafted, judged=False)
        planner = Planner(taggers=self._writer.shapes.taggers, unique_keys=self._options.unique_keys)
        return self._program(planner, focus, None).open

    @cached_property
    def close(self) -> Callable[[Draft], Reading | Fault]:
        options = self._options
        focus = Focus(options.selection, Editable.of(list(options.repaired)))
        return self._program(self._planner(), focus, options.prefix or b"").close

    def _planner(self) -> Planner:
        return Planner(self._options.unknown_fields, dropped_fields=self._options.dropped_fields)

    def _program(self, planner: Planner, focus: Focus, prefix: bytes | None) -> Program:
        bare_bytes = self._options.framing is Framing.CONFLUENT
        plan = planner.plan_message(self._writer.root, self._reader.root, focus, bare_bytes)
        return Program(plan, prefix, keep=focus.selection is not None)


def _is_refused(root: Node) -> bool:
    """Going by the top-level fields alone, which every message has."""
    record = root.inner if isinstance(root, Event) else root
    return isinstance(record, Record) and any(isinstance(each, Refuse) for each in record.fields)
