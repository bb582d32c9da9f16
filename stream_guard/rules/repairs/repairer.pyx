# cython: auto_pickle=False
"""Applies a writer's repairs to its messages. In Python, going round them would cost more than most do."""

cimport cython

from stream_guard.formats.draft cimport Draft, put_repaired

from stream_guard import shape, verdict
from stream_guard.rules.check_runner import in_row
from stream_guard.rules.repairs.blanks import carry_blank
from stream_guard.rules.repairs.conversion import Inexact
from stream_guard.rules.repairs.repairs import MAX_VIEWPOINTS
from stream_guard.rules.repairs.resolvers import Resolvers

# As C variables, which are not looked up again for each record.
cdef object Rows = shape.Rows, Fault = verdict.Fault
cdef str EACH = shape.EACH

include "step_runner.pxi"


@cython.final
cdef class Stage:
    """What is to be done from one viewpoint: the next rename, or after the last, the other repairs."""

    cdef object viewpoint, closer
    cdef list moves
    cdef StepRunner runner
    cdef bint only_casts, reads_record

    def __init__(self, viewpoint, has_events):
        self.viewpoint, self.moves = viewpoint, viewpoint.next_moves
        steps = viewpoint.steps if self.moves is None else self.moves
        self.runner = StepRunner(steps, has_events)
        self.only_casts = self.moves is None and viewpoint.only_casts
        self.reads_record = any([step.read is not None for step in steps])


@cython.final
cdef class Repairer:
    """Opens a message under its writer, edits the draft, and closes it under the renamed writer."""

    cdef readonly object run
    cdef object after, resolvers, opener
    cdef dict stages
    cdef Stage first
    cdef tuple last_steps, last_labels
    cdef bint has_events, only_mends_faults, tries_as_written, minds_dropped

    def __init__(self, repairs, options):
        self.resolvers, self.after, self.stages = Resolvers(repairs, options), repairs.after, {}
        self.run, self.has_events = self.resolvers.source.run, len(repairs.reader.shape.branches) > 1
        self.only_mends_faults, self.minds_dropped = repairs.only_mend_faults, options.dropped_fields != "default"
        self.tries_as_written = self.only_mends_faults and not self.resolvers.refuses_all
        self.first = self.stage(repairs.as_written)

    def repair(self, data, start, /):
        if self.tries_as_written and type(reading := self.run(data, start)) is not Fault:
            return reading, ()
        if self.opener is None:
            self.opener = self.resolvers.source.open
        draft = self.opener(data, start)
        if type(draft) is Fault:
            return self.resolvers.by_new_names(draft), ()
        cdef list applied = []
        cdef Stage stage = self.first
        while stage.moves is not None:
            stage = self.rename(stage, draft, applied)
        cdef bint renamed = len(applied) > 0
        if stage.only_casts and not self.only_mends_faults:
            reading = self.close(stage, draft) if renamed else self.run(data, start)
            if not (stage.runner.visitors and type(reading) is Fault):
                return reading, self.labels(applied)
        as_written = self.opener(data, start) if renamed and stage.reads_record else draft
        if (fault := stage.runner.run(draft, as_written, applied)) is not None:
            return fault, ()
        return (self.close(stage, draft), self.labels(applied)) if applied else (self.run(data, start), ())

    cdef Stage rename(self, Stage stage, draft, list made):
        cdef list applied = []
        fault = stage.runner.run(draft, draft, applied)
        assert fault is None  # A rename converts nothing.
        made += applied
        if self.minds_dropped:
            # Protobuf writes no zero. As written, such a record would seem to have lost the field.
            made += [move for move in stage.runner.reaching(draft.record) if move.is_declared and not move.is_contested]
        holding = tuple([move for move in stage.moves if move in applied or not move.is_contested])
        return self.stage(self.after(stage.viewpoint, holding))

    cdef Stage stage(self, viewpoint):
        if (stage := self.stages.get(viewpoint)) is None:
            if len(self.stages) >= MAX_VIEWPOINTS:
                self.stages.clear()
            stage = self.stages[viewpoint] = Stage(viewpoint, self.has_events)
        return stage

    cdef close(self, Stage stage, draft):
        if stage.closer is None:
            stage.closer = self.resolvers.closer(stage.viewpoint).close
        return stage.closer(draft)

    cdef tuple labels(self, list applied):
        """Most records get the same repairs as the one before."""
        steps = tuple(applied)
        if steps != self.last_steps:
            self.last_steps, self.last_labels = steps, tuple(dict.fromkeys([step.label for step in steps]))
        return self.last_labels
