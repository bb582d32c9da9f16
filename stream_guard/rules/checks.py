"""What a record must satisfy once it has been read: the contract's rules, and its event time."""

import re
from collections.abc import Callable
from functools import reduce
from operator import and_
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from stream_guard.contract import Contract, Rule
from stream_guard.errors import ContractError
from stream_guard.formats.demand import Demand
from stream_guard.rules.check_runner import CheckRunner
from stream_guard.rules.event_time import Lateness
from stream_guard.rules.event_types import narrow
from stream_guard.rules.surroundings import BYTES_KEY, variables
from stream_guard.shape import Kind, Selection, Shape, merge
from stream_guard.verdict import Fault, Reason

if TYPE_CHECKING:
    from stream_guard.rules.cel import Expression

_DESCRIBE_KEY = "; a key is bytes until the contract describes it, as with `key: {format: string}`"

_Check: TypeAlias = tuple[Callable[..., Any], Fault, bool, frozenset[str]]
"""The test, its fault, whether that rejects, and its event types. A named tuple is slower to unpack."""


class Screen(NamedTuple):
    """The rules that a format can test as it reads, and what is left to check of a record that meets them."""

    demand: Demand
    selection: "Selection | None" = None
    run: Callable[..., Any] | None = None


class Checks:
    """A contract's rules and lateness limit, compiled for its reader."""

    def __init__(self, contract: Contract, reader: Shape, key: Shape = BYTES_KEY) -> None:
        self.key = key
        compiled = [_compile(rule, reader, key, contract.cdc) for rule in contract.rules]
        self.surroundings = {
            rule.name: expression.surroundings
            for rule, (_, expression) in zip(contract.rules, compiled, strict=True)
            if expression.surroundings
        }
        """Which of `key`, `headers` and `received_at` a rule reads, for those that read any."""
        lateness = Lateness(contract.event_time, reader) if contract.event_time else None
        self.selection, self.run = _together(compiled, lateness)
        self.screen: Screen | None = None
        demands = [expression.demand for _, expression in compiled if expression.demand]
        # Among several event types, one name can stand for fields of different types.
        if demands and not reader.branches:
            rest = [(check, expression) for check, expression in compiled if not expression.demand]
            left = _together(rest, lateness) if rest or lateness else (None, None)
            self.screen = Screen(reduce(and_, demands), *left)


def _together(
    compiled: list[tuple[_Check, "Expression"]], lateness: Lateness | None
) -> tuple[Selection, Callable[..., Any]]:
    """The fields that these checks read, and what runs them on a record."""
    selections = [expression.selection for _, expression in compiled]
    cannot_evaluate: type[Exception] = Exception
    if compiled:
        from stream_guard.rules.cel import EvaluationError

        cannot_evaluate = EvaluationError
    look_around = any(expression.surroundings for _, expression in compiled)
    rules = [check for check, _ in compiled]
    runner = CheckRunner(rules, lateness, look_around, cannot_evaluate, _without_value)
    return merge(*selections, lateness.selection if lateness else {}), runner.run


def _compile(rule: Rule, reader: Shape, key: Shape, cdc: str | None) -> tuple[_Check, "Expression"]:
    from stream_guard.rules.cel import compile_expression

    try:
        record, types = narrow(reader, rule.types)
        expression = compile_expression(rule.expr, record, variables(key))
        if expression.shape.kind not in (Kind.BOOL, Kind.ANY):
            raise ContractError(f"it gives a {expression.shape.kind}, and must give true or false")
        used = set(expression.selection) if expression.selection is not True else set()
        _refuse_partial_fields(record, used - expression.presence_tested)
    except ContractError as error:
        is_about_key = key is BYTES_KEY and "bytes" in str(error) and re.search(r"\bkey\b", str(error))
        raise ContractError(f"rule {rule.name}: {error}{_DESCRIBE_KEY if is_about_key else ''}") from None
    detail = rule.message or _is_false(rule.name)
    fault = Fault(Reason.RULE_FAILED, _subject(expression.selection), detail, rule.name)
    if cdc:
        from stream_guard.rules.cdc.row_rules import on_rows

        expression = on_rows(expression, rule.expr)
    return (expression.evaluate, fault, rule.on_fail == "reject", types), expression


def _is_false(rule: str | None) -> str:
    return f"the rule {rule} is false"


def _without_value(fault: Fault, error: Exception) -> Fault:
    cause = f"the rule {fault.rule} cannot be evaluated: {error}"
    has_message = fault.detail != _is_false(fault.rule)
    return fault._replace(detail=f"{fault.detail} ({cause})" if has_message else cause)


def _refuse_partial_fields(record: Shape, names: set[str]) -> None:
    """A rule over a field that only some event types have would reject every record of the others."""
    for event in record.branches:
        if event.kind is Kind.RECORD and (lacking := names - event.fields.keys()):
            raise ContractError(
                f"the event type {event.name} has no field {min(lacking)}; "
                "add `types` to say which events the rule is for, or test the field with has()"
            )


def _subject(selection: Selection) -> str:
    """The one top-level field that a rule is about, or else the record."""
    if selection is not True and len(selection) == 1:
        return f"$.{next(iter(selection))}"
    return "$"
