"""The four kinds of node that an expression is made of. A node's `height` counts it and those below it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

from stream_guard.rules.cel.types import Type


@dataclass(frozen=True)
class Literal:
    text: str
    value: Any
    type: Type
    height: ClassVar[int] = 1


@dataclass(frozen=True)
class Name:
    text: str
    height: ClassVar[int] = 1


@dataclass(frozen=True)
class Select:
    text: str
    parent: "Node"
    field: str

    @cached_property
    def height(self) -> int:
        return 1 + self.parent.height


@dataclass(frozen=True)
class Call:
    """A function, a method (whose receiver is the first argument), an operator, or a list or map."""

    text: str
    name: str
    arguments: tuple["Node", ...]
    method: bool = False

    @cached_property
    def height(self) -> int:
        return 1 + max((each.height for each in self.arguments), default=0)


Node: TypeAlias = Literal | Name | Select | Call
