"""Matches the lines of a file of edits with their dead letters, before anything is written."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from stream_guard.deadletter.edits import Edits, Mend
from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.ledger import Decision
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.pointers import read_back
from stream_guard.deadletter.scan import Scan
from stream_guard.deadletter.site import Site
from stream_guard.errors import UsageError
from stream_guard.guard import Guard
from stream_guard.routing.headers import Origin
from stream_guard.samples.decoded import Edit
from stream_guard.samples.transcriber import Rewritten, Transcriber
from stream_guard.verdict import Fault

_KEPT = {
    "key": "a record stays in its partition and in its key's order",
    "timestamp": "it says when the record was sent",
}


def match_edits(site: Site, guard: Guard, file: Path, lines: Sequence[Edit], decision: Decision) -> Edits:
    """Raises UsageError for a line that names no dead letter, or changes what it may not."""
    wanted: defaultdict[tuple[Origin, str | None], list[Edit]] = defaultdict(list)
    for edit in lines:
        if (origin := Origin.parse(edit.origin)) is None:
            raise UsageError(
                f"{file}, line {edit.line}: `origin` is TOPIC/PARTITION/OFFSET; keep the export's"
            )
        wanted[origin, edit.consumer].append(edit)
    edits, transcriber, matched = Edits(decision), Transcriber(guard), set[int]()
    with site.reader() as reader, site.reader() as side:
        ledger = site.ledger(reader)
        # With nothing settled, so that a file can be given a second time.
        blank = site.blank_ledger()
        blank.first_raw_id = ledger.first_raw_id
        for dead in Scan(site.contract, blank, Filters()).letters(reader, site.letter_extent(reader)):
            stream = dead.cause.stream
            for edit in wanted.get((dead.origin, stream.consumer), ()):
                if edit.topic_id not in (None, stream.topic_id):
                    continue
                where = f"{file}, line {edit.line}"
                if edit.line in matched:
                    raise UsageError(f"{where}: two raw topics had this origin; export it with --decoded")
                if earlier := edits.of(dead):
                    raise UsageError(f"{where}: line {earlier.line} has the same origin; keep one of them")
                matched.add(edit.line)
                mend = edits.mends[stream, dead.offset] = Mend(edit.line, edit.origin)
                mend.settled = dead.offset in ledger.settled[stream]
                if not mend.settled:
                    whole = read_back(side, dead)
                    mend.message = (
                        whole if isinstance(whole, Fault) else _mended(whole, edit, transcriber, where)
                    )
    if lost := next((edit for edit in lines if edit.line not in matched), None):
        raise UsageError(
            f"{file}, line {lost.line}: {site.contract.topics.dead_letter} has no dead letter of "
            f"{site.contract.name} from {lost.origin}; check the contract and the cluster, or remove the line"
        )
    return edits


def _mended(dead: DeadLetter, edit: Edit, transcriber: Transcriber, where: str) -> Rewritten | Fault | None:
    original = {"key": dead.key, "timestamp": dead.timestamp if dead.timestamp >= 0 else None}
    for name, why in _KEPT.items():
        if edit.given.get(name, original[name]) != original[name]:
            raise UsageError(f"{where}: the {name} cannot be changed, as {why}; restore it, or leave it out")
    headers, content = edit.given.get("headers", dead.headers), edit.content
    if content.kind == "value":
        same = content.data == dead.value
    else:
        before = transcriber.read(dead.value, dead.headers).content
        same = content._replace(schema_id=content.schema_id or before.schema_id) == before
    if same:
        return None if list(headers) == list(dead.headers) else Rewritten(dead.value, headers)
    return transcriber.write(content, headers, dead.value)
