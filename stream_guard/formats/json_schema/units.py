"""Fields whose `unit` means one thing to the writer and another to the reader."""

from typing import Any

from stream_guard.formats.draft import Repaired
from stream_guard.formats.json_schema.branches import variant_of
from stream_guard.formats.json_schema.place import SchemaPlace
from stream_guard.formats.json_schema.text import Flaw, Steps
from stream_guard.verdict import Reason


def clash(writer: SchemaPlace, reader: SchemaPlace) -> str | None:
    """What to say if both give a unit, and not the same."""
    if writer.unit and reader.unit and writer.unit != reader.unit:
        return f"written in {writer.unit}, but read as {reader.unit}"
    return None


def may_clash(writer: SchemaPlace, reader: SchemaPlace) -> bool:
    """Whether any record could, so that most pairs of schemas never look at units again."""
    waiting, seen = [(writer, reader)], set()
    while waiting:
        written, read = waiting.pop()
        if (written.key, read.key) in seen or not (written.roots and read.roots):
            continue
        seen.add((written.key, read.key))
        for ours, theirs in ((ours, theirs) for ours in written.variants for theirs in read.variants):
            if clash(ours, theirs):
                return True
            steps = [*ours.names, *theirs.names, *range(max(len(ours.items), len(theirs.items)))]
            waiting += [(ours.member(step), theirs.member(step)) for step in steps]
            waiting += [(one, other) for one in ours.unnamed for other in theirs.unnamed]
    return False


def first_clash(
    writer: SchemaPlace, reader: SchemaPlace, value: Any, draft: Any, steps: Steps = ()
) -> Flaw | None:
    """`draft` is `value` with its Repaired marks: what a repair has set is in the reader's unit."""
    if value in (None, [], {}) or isinstance(draft, Repaired) or not (writer.roots and reader.roots):
        return None
    writer, reader = variant_of(writer, value), variant_of(reader, value)
    if detail := clash(writer, reader):
        return Flaw(Reason.SEMANTIC_MISMATCH, steps, detail)
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            places = writer.member(step), reader.member(step)
            if flaw := first_clash(*places, value[step], draft[step], (*steps, step)):
                return flaw
    return None
