"""The Python that an expression becomes.

No text of the contract is ever part of it: names are made up here, and every literal, field name and
message is a constant bound in the function's globals.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any, Final

from stream_guard.rules.cel.types import EvaluationError, Type, possible_types
from stream_guard.rules.cel.values import MAX_STEPS, Budget, OverBudget
from stream_guard.shape import FieldPath, Selection, Shape, merge

VARIES: Final = object()


@dataclass(frozen=True)
class Code:
    """A Python expression, and what is known about its value."""

    source: str
    shape: Shape
    text: str
    """The CEL that it came from, for messages."""
    constant: Any = VARIES
    written: Decimal | None = None
    """A double literal's digits."""
    path: FieldPath | None = None
    """The part of the record that this is, while it is still open how much of it must be decoded."""
    level: int | None = None
    """If set, the value may stay the same while any macro deeper than this goes from item to item."""

    @property
    def types(self) -> frozenset[Type]:
        return possible_types(self.shape)


class Program:
    def __init__(self, surroundings: Mapping[str, Shape]) -> None:
        self.surroundings = surroundings
        """The variables besides `record`. They are attributes of the function's second argument."""
        self.surroundings_read: set[str] = set()
        self.selection: Selection = {}
        self.presence_tested: set[str] = set()
        self.steps = 0
        """What all the code so far costs to run once. A helper's call is a step, like an operation."""
        self._globals: dict[str, Any] = {"EvaluationError": EvaluationError, "OverBudget": OverBudget}
        self._lines: list[str] = []
        self._numbers = count()
        self.budgeted = False
        """Whether it counts its steps, and so can run out of them."""

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def bind(self, value: object) -> str:
        name = f"k{next(self._numbers)}"
        self._globals[name] = value
        return name

    def rebind(self, name: str, value: object) -> None:
        self._globals[name] = value

    def call(self, function: Callable[..., Any], *arguments: str) -> str:
        self.steps += 1
        return f"{self.bind(function)}({', '.join(arguments)})"

    def constant(self, value: object, shape: Shape, text: str) -> Code:
        return Code(self.bind(value), shape, text, value)

    def charge(self, method: Callable[..., Any], *arguments: str) -> str:
        self.budgeted = True
        return self.call(method, "budget", *arguments)

    def needs(self, path: FieldPath, part: Selection) -> None:
        for name in reversed(path):
            part = {name: part}
        self.selection = merge(self.selection, part)

    def block(self, variables: Iterable[str], body: list[str]) -> str:
        """Statements as an expression: the call of a function that holds them."""
        shared = ("budget", "around") if self.surroundings_read else ("budget",)
        call = f"f{next(self._numbers)}({', '.join((*shared, *variables))})"
        self._lines += [f"def {call}:", *(f"    {line}" for line in body)]
        return call

    def finish(self, source: str) -> Callable[..., Any]:
        body = ["budget = None", f"return {source}"]
        if self.budgeted:
            message = f"its macros repeat more than the limit of {MAX_STEPS:,} steps"
            body = [
                f"budget = {self.call(Budget)}",
                "try:",
                f"    return {source}",
                "except OverBudget:",
                f"    raise EvaluationError({self.bind(message)}) from None",
            ]
        lines = [*self._lines, "def evaluate(record, around=None):", *(f"    {line}" for line in body)]
        exec(compile("\n".join(lines), "<rule>", "exec"), self._globals)
        evaluate: Callable[..., Any] = self._globals["evaluate"]
        return evaluate
