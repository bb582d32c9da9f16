"""Compiles a writer and a reader into the interpreter's nodes.

What cannot be resolved becomes a node that refuses, so it fails only the records that reach it.
"""

from functools import lru_cache
from typing import NamedTuple

from stream_guard.contract import DroppedFields, UnknownFields
from stream_guard.formats.avro import interpreter as nodes
from stream_guard.formats.avro import problems
from stream_guard.formats.avro.demands import tested
from stream_guard.formats.avro.edits import Editable
from stream_guard.formats.avro.encoder import neutral_encoder
from stream_guard.formats.avro.interpreter import Length, Node
from stream_guard.formats.avro.logical import Logical, decimal_check, maker
from stream_guard.formats.avro.matching import match_fields, match_type
from stream_guard.formats.avro.model import PRIMITIVES, Field, Type
from stream_guard.formats.avro.problems import Member, Problem
from stream_guard.formats.avro.shapes import Taggers
from stream_guard.formats.demand import Demand
from stream_guard.shape import EACH, Selection
from stream_guard.verdict import Reason

_NOTHING = Node()
_PRIMITIVES = frozenset(PRIMITIVES.values())
_REAL_WIDTHS = {"float": 4, "double": 8}


class Focus(NamedTuple):
    """What is asked of one value, besides being valid."""

    selection: "Selection | None" = None
    editable: Editable | None = None
    clash: Problem | None = None
    """Set where the field's units disagree. Null and an empty collection have no unit, and pass."""
    judged: bool = True
    """False to hold the value to its writer's encoding alone."""
    demand: Demand | None = None


_SKIM = Focus(judged=False)
_PLAIN = (Focus(), _SKIM)


class Planner:
    """Builds one plan. A pair of records is planned once for each focus, so recursive types end."""

    def __init__(
        self,
        unknown_fields: UnknownFields = "ignore",
        taggers: Taggers | None = None,
        dropped_fields: DroppedFields = "default",
        unique_keys: bool = False,
    ) -> None:
        self._unique_keys = unique_keys
        self._dropped_fields = dropped_fields
        self._taggers = taggers or {}
        self.can_refuse = False
        """Whether any plan so far refuses some valid record of its writer."""
        self._unknown_fields = unknown_fields
        self._records: dict[tuple[object, ...], nodes.Record] = {}
        # Filled from a queue: named types can chain deeper than Python's stack, and form cycles.
        self._unfilled: list[tuple[nodes.Record, Type, Type, Focus]] = []

    def plan(self, writer: Type, reader: Type, focus: Focus) -> Node:
        node = self._resolve(writer, reader, focus)
        self._fill_records()
        return node

    def plan_message(self, writer: Type, reader: Type, focus: Focus, bare_bytes: bool) -> Node:
        """With `bare_bytes`, a schema that is just `bytes` has no length before its content."""
        branches = []
        for written in writer.alternatives:
            bare = (bare_bytes and writer.kind == "bytes", bare_bytes and reader.kind == "bytes")
            taker = match_type(written, reader)
            node = self._resolve_branch(written, reader if focus.judged else written, focus, bare)
            branches.append(nodes.Event(node, taker.name) if taker and taker.name else node)
        self._fill_records()
        return self._union(writer, branches) if writer.kind == "union" else branches[0]

    def _resolve(self, writer: Type, reader: Type, focus: Focus) -> Node:
        if writer.kind != "union":
            return self._resolve_branch(writer, reader, focus)
        unchanged = reader.kind == "union" and reader.inner == writer.inner
        if unchanged and _PRIMITIVES.issuperset(writer.inner) and focus in _PLAIN and not self._taggers:
            return _primitive_union(writer.inner)
        return self._union(writer, [self._resolve_branch(each, reader, focus) for each in writer.inner])

    def _union(self, writer: Type, branches: list[Node]) -> Node:
        taggers = (self._taggers.get((writer, each)) for each in writer.inner)
        tagged = zip(branches, taggers, strict=True)
        return nodes.Union(nodes.Convert(node, tagger) if tagger else node for node, tagger in tagged)

    def _resolve_branch(
        self, written: Type, reader: Type, focus: Focus, bare: tuple[bool, bool] = (False, False)
    ) -> Node:
        taker = match_type(written, reader)
        problem = _objection(written, taker, focus) if taker else _mismatch(written, reader)
        if problem:
            return self._refuse(self._resolve_branch(written, written, _SKIM, bare), problem)
        assert taker
        keep = focus.selection is not None
        node: Node
        match written.kind:
            case "record":
                node = self._record(written, taker, focus)
            case "array" | "map":
                items = self._items(written, taker, focus)
                node = nodes.Collection(items, written.kind == "map", keep, self._unique_keys)
            case "enum":
                node = self._enum(written, taker)
            case _:
                node = _scalar(
                    written.kind, written.size, taker.kind, taker.logical, keep, focus.judged, bare
                )
        if focus.demand:
            node = tested(node, written, taker, focus.demand)
        return nodes.Branch(node, reader.inner.index(taker)) if reader.kind == "union" else node

    def _refuse(self, written: Node, problem: Problem) -> Node:
        self.can_refuse = True
        return nodes.Refuse(written, problem)

    def _enum(self, written: Type, reader: Type) -> Node:
        places: dict[str | None, int] = {symbol: index for index, symbol in enumerate(reader.symbols)}
        indexes = tuple(places.get(symbol, places.get(reader.default_symbol)) for symbol in written.symbols)
        self.can_refuse |= None in indexes
        detail = f"the reader's {reader.name} lacks this symbol, and has no default"
        return nodes.Enum(indexes, reader.symbols, Problem(Reason.UNKNOWN_ENUM_SYMBOL, detail))

    def _items(self, written: Type, reader: Type, focus: Focus) -> Node:
        editable = focus.editable and focus.editable.under(EACH)
        demand = focus.demand and focus.demand.item
        node = self._resolve(written.item, reader.item, focus._replace(editable=editable, demand=demand))
        if editable and editable.here:
            return self._edit(node, written.item, reader.item, _NOTHING, focus.selection)
        return node

    def _record(self, written: Type, reader: Type, focus: Focus) -> Node:
        key = (written, reader, id(focus.selection), focus.editable, focus.judged, focus.demand)
        if key not in self._records:
            self._records[key] = nodes.Record(focus.selection is not None)
            self._unfilled.append((self._records[key], written, reader, focus))
        return self._records[key]

    def _fill_records(self) -> None:
        while self._unfilled:
            self._fill(*self._unfilled.pop())

    def _fill(self, record: nodes.Record, writer: Type, reader: Type, focus: Focus) -> None:
        matches = match_fields(writer, reader)
        taken = set(matches.values())
        pairs: list[tuple[Field | None, Field | None]] = [(each, matches.get(each)) for each in writer.fields]
        pairs += [(None, each) for each in reader.fields if each not in taken]
        fields, members, keys = [], [], []
        for written, wanted in pairs:
            named = wanted or written
            assert named
            member = Member(named.name, written.name if written else None)
            selection = _narrow(focus.selection, wanted)
            editable = focus.editable and focus.editable.under(member.written, member.name)
            demand = focus.demand.fields.get(wanted.name) if focus.demand and wanted else None
            node = self._field(
                written, wanted, Focus(selection, editable, _clash(written, wanted), focus.judged, demand)
            )
            if editable and editable.here:
                removed = self._absent(wanted, selection) if wanted else _NOTHING
                types = written.type if written else None, wanted.type if wanted else None
                node = self._edit(node, *types, removed, selection)
            fields.append(node)
            members.append(member)
            keys.append(None if selection is None else member.name)
        places = {wanted: index for index, (_, wanted) in enumerate(pairs)}
        order = [places[each] for each in reader.fields]
        record.define(fields, tuple(members), tuple(keys), None if order == sorted(order) else tuple(order))

    def _field(self, written: Field | None, wanted: Field | None, focus: Focus) -> Node:
        if written is None:
            assert wanted
            absent = self._absent(wanted, focus.selection)
            if focus.demand and wanted.default is not None and _default_misses(wanted, focus.demand):
                absent = nodes.Tested(absent)
            if wanted.default is None or self._dropped_fields == "default":
                return absent
            if self._dropped_fields == "reject":
                return self._refuse(_NOTHING, problems.DROPPED)
            return nodes.Warn(absent, problems.DROPPED)
        if wanted:
            return self._resolve(written.type, wanted.type, focus)
        skimmed = self._resolve(written.type, written.type, _SKIM)
        if self._unknown_fields == "reject":
            return self._refuse(skimmed, problems.UNKNOWN)
        left_out = nodes.Drop(skimmed)
        return nodes.Warn(left_out, problems.UNKNOWN) if self._unknown_fields == "warn" else left_out

    def _absent(self, wanted: Field, selection: "Selection | None") -> Node:
        if wanted.default is None:
            return self._refuse(_NOTHING, problems.MISSING)
        if selection is None:
            return nodes.Default(wanted.default, None)
        decoder = Planner().plan(wanted.type, wanted.type, Focus(selection, judged=False))
        return nodes.Default(wanted.default, nodes.Program(decoder).scan(wanted.default, 0)[0])

    def _edit(
        self,
        node: Node,
        written: Type | None,
        reader: Type | None,
        removed: Node,
        selection: "Selection | None",
    ) -> Node:
        skipped = nodes.Drop(self._resolve(written, written, _SKIM)) if written else _NOTHING
        replaced = self._resolve(reader, reader, Focus(selection)) if reader else _NOTHING
        return nodes.Edit(node, neutral_encoder(reader) if reader else None, skipped, removed, replaced)


def _default_misses(field: Field, demand: Demand) -> bool:
    assert field.default is not None
    plan = Planner().plan(field.type, field.type, Focus(judged=False, demand=demand))
    return nodes.Program(plan).doubts(field.default)


def _mismatch(written: Type, reader: Type) -> Problem:
    reason = Reason.NULL_NOT_ALLOWED if written.kind == "null" else Reason.TYPE_MISMATCH
    return Problem(reason, f"written as {written}, but the reader takes {reader}")


def _objection(written: Type, taker: Type, focus: Focus) -> Problem | None:
    if written.logical and taker.logical and not written.logical.agrees_with(taker.logical):
        detail = f"written as {written.logical}, but the reader takes {taker.logical}"
        return Problem(Reason.SEMANTIC_MISMATCH, detail)
    return None if written.kind in ("null", "array", "map") else focus.clash


def _clash(written: Field | None, wanted: Field | None) -> Problem | None:
    if written and wanted and written.unit and wanted.unit and written.unit != wanted.unit:
        detail = f"written in the unit {written.unit!r}, but the reader takes {wanted.unit!r}"
        return Problem(Reason.SEMANTIC_MISMATCH, detail)
    return None


def _narrow(selection: "Selection | None", wanted: Field | None) -> "Selection | None":
    if selection is None or wanted is None:
        return None
    return True if selection is True else selection.get(wanted.name)


@lru_cache(maxsize=1024)
def _primitive_union(branches: tuple[Type, ...]) -> Node:
    """Shared, since most optional fields have one of a few such types. It refuses no valid value."""
    plain = (Planner().plan(each, each, Focus()) for each in branches)
    return nodes.Union(nodes.Branch(node, index) for index, node in enumerate(plain))


@lru_cache(maxsize=1024)
def _scalar(
    written: str,
    size: int,
    read: str,
    logical: Logical | None,
    keep: bool,
    judged: bool,
    bare: tuple[bool, bool],
) -> Node:
    make = maker(logical, read) if keep else None
    rules = logical if judged else None
    match written:
        case "null":
            return _NOTHING
        case "boolean":
            return nodes.Boolean()
        case "int" | "long":
            day = rules.ticks_in_day if rules else 0
            return nodes.Integer(32 if written == "int" else 64, _REAL_WIDTHS.get(read, 0), day, make)
        case "float" | "double":
            return nodes.Real(_REAL_WIDTHS[written], _REAL_WIDTHS[read], keep)
    check, safe_length = decimal_check(rules)
    return nodes.Blob(
        size if written == "fixed" else Length.REST if bare[0] else Length.PREFIXED,
        write_length=read != "fixed" and not bare[1],
        utf8="string" in (written, read),
        uuid=read == "string" and rules is not None,
        check=check,
        safe_length=safe_length,
        make=make,
    )
