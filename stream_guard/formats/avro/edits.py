"""Where a plan must look for what repairs did to a draft."""

from dataclasses import dataclass, field

from stream_guard.shape import FieldPath


@dataclass(eq=False)
class Editable:
    """The places that repairs may change, at and below one value."""

    here: bool = False
    below: dict[str, "Editable"] = field(default_factory=dict)

    @classmethod
    def of(cls, paths: list[FieldPath]) -> "Editable":
        steps = {path[0] for path in paths if path}
        return cls(() in paths, {s: cls.of([path[1:] for path in paths if path[:1] == (s,)]) for s in steps})

    def under(self, *names: str | None) -> "Editable | None":
        """A field that the writer and the reader name differently may be listed by either name."""
        found = [self.below[name] for name in dict.fromkeys(names) if name is not None and name in self.below]
        if len(found) < 2:
            return found[0] if found else None
        return Editable(found[0].here or found[1].here, found[1].below | found[0].below)
