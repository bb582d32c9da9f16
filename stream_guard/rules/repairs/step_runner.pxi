# Takes each step to the records in a draft that hold its field.

@cython.final
cdef class Visitor:
    """One step's way through a record."""

    cdef object step, read, apply, top, key
    cdef dict known
    cdef tuple path, parents
    cdef list describers
    """For each depth, what tells whether a value is of the slot's branch; None where there is no other."""
    cdef bint names_types, has_twins

    def __init__(self, step, has_twins):
        slot = step.slot
        self.step, self.read, self.apply, self.top = step, step.read, step.apply, slot.way[0]
        self.path, self.parents, self.key, self.known = slot.path, slot.parents, slot.key, step.known
        self.describers = [each.describes if len(each.rivals) > 1 else None for each in slot.way]
        self.names_types, self.has_twins = bool(step.repair.types), has_twins

    cdef inline bint concerns(self, record, event_type) except -1:
        return (event_type is None and self.describers[0] is None) or self.top.describes(record, event_type)

    cdef int find(self, value, Py_ssize_t depth, tuple trail, list found) except -1:
        """Append each record that holds the field, with the steps to it. Under a null parent there is none."""
        if depth and (describes := self.describers[depth]) is not None and not describes(value):
            return 0
        name = self.path[depth]
        if isinstance(value, list) and name == EACH:
            for index, item in enumerate(value):
                self.find(item, depth + 1, (trail, index), found)
        elif not isinstance(value, dict):
            pass
        elif depth == len(self.parents):
            found.append((value, trail))
        elif name == EACH:
            for item in value.values():
                self.find(item, depth + 1, (trail, None), found)
        else:
            self.find(value.get(self.parents[depth]), depth + 1, (trail, name), found)
        return 0

    cdef bint edit(self, holder, reading) except -1:
        if self.known and (conversion := self.known.get(type(value := holder.get(self.key)))) is not None:
            function, branch, target = <tuple?>conversion
            put_repaired(holder, self.key, self.path[-1], function(value, branch, target))
            return True
        return self.apply(holder, reading)

    cdef list holders(self, record):
        cdef list found = []
        self.find(record, 0, (), found)
        return found


cdef str path_of(tuple trail):
    """A trail is empty, or else a shorter one and a step: a name, an index, or None for a map's value."""
    if not trail:
        return "$"
    step = trail[1]
    return path_of(trail[0]) + (EACH if step is None else f"[{step}]" if type(step) is int else f".{step}")


@cython.final
cdef class StepRunner:
    cdef list visitors
    cdef bint has_events

    def __init__(self, steps, has_events):
        # Where nothing tells a union's branches apart, several slots of one repair lead to the same holder.
        self.visitors = [Visitor(step, sum([each.repair is step.repair for each in steps]) > 1) for step in steps]
        self.has_events = has_events

    cdef list reaching(self, record):
        """The steps for whose field the record has a place."""
        return [(<Visitor>each).step for each in self.visitors if (<Visitor>each).holders(record)]

    cdef run(self, Draft draft, Draft as_written, list applied):
        """Edit the draft in place, and add the steps that changed it to `applied`. Returns a fault or None."""
        record, event_type = draft.record, draft.event_type if self.has_events else None
        if type(record) is not Rows:
            return self.edit(record, as_written.record, event_type, applied)
        for index, (row, written_row) in enumerate(zip(record, as_written.record, strict=True)):
            if fault := self.edit(row, written_row, event_type, applied):
                return in_row(fault, index)
        return None

    cdef edit(self, record, as_written, event_type, list applied):
        cdef Visitor visitor
        cdef list due = []
        cdef set done = None
        cdef bint untyped = self.has_events and event_type is None
        for visitor in self.visitors:  # All before any edit.
            if not (untyped and visitor.names_types) and visitor.concerns(record, event_type):
                due.append((visitor, None if visitor.read is None else visitor.read(as_written)))
        for visitor, reading in due:
            for holder, trail in visitor.holders(record):
                if visitor.has_twins:
                    done = set() if done is None else done
                    if (visit := (id(visitor.step.repair), id(holder))) in done:
                        continue
                try:
                    if not visitor.edit(holder, reading):
                        continue
                    if visitor.has_twins:
                        done.add(visit)
                except Inexact as failure:
                    if not carry_blank(visitor.step, holder, as_written):
                        path = f"{path_of(trail)}.{visitor.path[-1]}{failure.below}"
                        return Fault(verdict.Reason.CONVERSION_FAILED, path, f"{visitor.step.kind}: {failure}")
                if visitor.step not in applied:
                    applied.append(visitor.step)
        return None
