from typing import Any

class Repaired:
    """A value that a repair put into a draft under the reader's field name, to be written as its type."""

    value: Any
    def __init__(self, value: Any) -> None: ...

class Draft:
    """A record as written, by the writer's field names, for repairs to edit in place.

    Values may be of subclasses that remember what `close` needs, such as a union's branch. Where a value's
    Python type does not tell its branch, its `shape` attribute does.
    """

    record: Any
    event_type: str | None
    """As in a Reading."""
    def __init__(self, record: Any, event_type: str | None) -> None: ...

def put_repaired(holder: dict[str, Any], former_name: str | None, name: str, value: Any) -> None:
    """Put a field's new value into the record that holds it, in place of the one under the writer's name."""
