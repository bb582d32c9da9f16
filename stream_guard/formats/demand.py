"""What a format can test of a value while it reads the bytes, without building the value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple, TypeVar

_Part = TypeVar("_Part", "Span", "Demand", frozenset[int | str])


class Span(NamedTuple):
    """Both ends are in it. NaN is in none."""

    least: float = -inf
    most: float = inf

    def __and__(self, other: "Span") -> "Span":
        return Span(max(self.least, other.least), min(self.most, other.most))


@dataclass(frozen=True, eq=False)
class Demand:
    """On a value as the reader sees it. Whatever is left out may be anything."""

    takes_null: bool = False
    number: Span | None = None
    size: Span | None = None
    """In a string's characters, in bytes, or in a list's items."""
    among: frozenset[int | str] | None = None
    excluded: frozenset[int | str] = frozenset()
    fields: Mapping[str, "Demand"] = field(default_factory=dict)
    item: "Demand | None" = None

    @property
    def tests_value(self) -> bool:
        """Whether it asks more of this value itself than not to be null."""
        return bool(self.number or self.size or self.excluded) or self.among is not None

    def takes_text(self, text: str) -> bool:
        least, most = self.size or Span()
        is_listed = self.among is None or text in self.among
        return is_listed and text not in self.excluded and least <= len(text) <= most

    def __and__(self, other: "Demand") -> "Demand":
        ours, theirs = self.fields, other.fields
        return Demand(
            self.takes_null and other.takes_null,
            _both(self.number, other.number),
            _both(self.size, other.size),
            _both(self.among, other.among),
            self.excluded | other.excluded,
            {**ours, **theirs, **{name: ours[name] & theirs[name] for name in ours.keys() & theirs.keys()}},
            _both(self.item, other.item),
        )


def _both(one: _Part | None, other: _Part | None) -> _Part | None:
    return other if one is None else one if other is None else one & other
