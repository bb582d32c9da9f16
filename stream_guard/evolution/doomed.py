"""Finds the rules that no record of a version can pass, though the reader can read them all."""

from collections.abc import Iterator
from time import time
from typing import NamedTuple

from stream_guard.contract import Rule
from stream_guard.errors import ContractError
from stream_guard.evolution.outcomes import outcomes, terms_of
from stream_guard.evolution.outline import Outline, Unknown
from stream_guard.formats.base import Schema
from stream_guard.guard import Guard
from stream_guard.rules.cel import compile_expression
from stream_guard.rules.cel.parser import parse
from stream_guard.rules.cel.syntax import Node
from stream_guard.rules.event_time import Lateness
from stream_guard.rules.event_types import narrow
from stream_guard.rules.repairs.matching import counterpart
from stream_guard.rules.surroundings import variables
from stream_guard.shape import FieldPath, Kind, Selection, Shape, format_path
from stream_guard.verdict import Reason

_WRITE_IT = "keep writing the field, supply it with a `set` repair, or let the rule allow for its absence"
_MAKE_AGREE = "change the version or the rule, so that a record can satisfy both"


class Doom(NamedTuple):
    reason: Reason
    path: str
    detail: str
    remedy: str
    rule: str | None
    rejects_all: bool
    """False if some records may pass, or the rule only warns."""


def dooms(guard: Guard, writer: Schema) -> Iterator[Doom]:
    contract, reader = guard.contract, guard.reader.shape
    repairs = guard.repairs_for(writer)
    for written in (repairs.usual.shape if repairs else writer.shape).alternatives:
        read = counterpart(written, reader)
        if read is None or written.kind is not Kind.RECORD or read.kind is not Kind.RECORD:
            continue
        outline = Outline(written, read, repairs)
        records = f"every {read.name} record" if reader.branches else "every record"
        for rule in contract.rules:
            if read in narrow(reader, rule.types)[0].alternatives:
                yield from _of_rule(rule, outline, records)
        if contract.event_time:
            yield from _of_event_time(Lateness(contract.event_time, reader), outline, records)


def _of_rule(rule: Rule, outline: Outline, records: str) -> Iterator[Doom]:
    as_read = Outline(outline.read, outline.read)
    for term in terms_of(parse(rule.expr)):
        selection = _selection(term, outline)
        lacking = list(outline.unwritten(selection))
        possible = outcomes(term, outline, with_items=True)
        if True in possible:
            if lacking and possible != {True}:
                detail = f"the rule {rule.name} reads {_named(lacking)}, which this version does not write"
                yield Doom(Reason.RULE_FAILED, format_path(lacking[0]), detail, _WRITE_IT, rule.name, False)
            continue
        only_with_items = True in outcomes(term, outline, with_items=False)
        # What no version could pass is there to forbid a list's items, or an event type.
        if (only_with_items or rule.types) and True not in outcomes(term, as_read, with_items=True):
            continue
        cause = (
            f"this version does not write {_named(lacking)}" if lacking else f"`{term.text}` is never true"
        )
        detail = f"the rule {rule.name} fails for {records}{' with items' * only_with_items}, as {cause}"
        path = format_path(lacking[0] if lacking else _only_field(selection))
        remedy = _WRITE_IT if lacking else _MAKE_AGREE
        yield Doom(Reason.RULE_FAILED, path, detail, remedy, rule.name, rule.on_fail == "reject")
        return


def _of_event_time(lateness: Lateness, outline: Outline, records: str) -> Iterator[Doom]:
    if not (lacking := list(outline.unwritten(lateness.selection))):
        return
    try:
        faults = [lateness.fault(each, int(time() * 1000)) for each in outline.records(lateness.selection)]
    except Unknown:
        return
    if any(faults):
        detail = f"{records} is late, as this version does not write {_named(lacking)} and its default is old"
        remedy = "keep writing the field, or supply it with a `set` repair"
        yield Doom(Reason.LATE_RECORD, format_path(lacking[0]), detail, remedy, None, lateness.rejects)


def _selection(term: Node, outline: Outline) -> Selection:
    try:
        return compile_expression(term, outline.read, variables(Shape(Kind.ANY))).selection
    except ContractError:
        return {}


def _only_field(selection: Selection) -> FieldPath:
    if selection is True or len(selection) != 1:
        return ()
    return tuple(selection)


def _named(paths: list[FieldPath]) -> str:
    return ", ".join(format_path(path).removeprefix("$.") for path in paths)
