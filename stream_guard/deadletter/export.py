"""Pending dead letters as the messages that they once were."""

from dataclasses import dataclass
from typing import TextIO

from stream_guard.deadletter.filters import Filters
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.pointers import read_back
from stream_guard.deadletter.scan import PassedOver, Scan
from stream_guard.deadletter.site import Site
from stream_guard.guard import Guard
from stream_guard.samples.decoded import decoded_line
from stream_guard.samples.export import ExportedMessage, export_line
from stream_guard.samples.transcriber import Transcriber
from stream_guard.verdict import Fault

_NOT_NOTED = ("schema_id", "rejected_at")


@dataclass
class ExportReport:
    passed_over: PassedOver
    exported: int = 0
    undecoded: int = 0
    """Of those exported, how many could only be given as base64."""
    unavailable: int = 0
    """Left out, because a line without the original would be judged as another message."""


def export(site: Site, filters: Filters, output: TextIO, decoding: Guard | None = None) -> ExportReport:
    """Given a guard for `decoding`, the lines are for people to edit."""
    transcriber = Transcriber(decoding) if decoding else None
    with site.reader() as reader, site.reader() as side:
        scan = Scan(site.contract, site.ledger(reader), filters)
        report = ExportReport(scan.passed_over)
        for dead in scan.letters(reader, site.letter_extent(reader)):
            whole = read_back(side, dead)
            if isinstance(whole, Fault):
                report.unavailable += 1
                continue
            timestamp = whole.timestamp if whole.timestamp >= 0 else None
            message = ExportedMessage(whole.value, whole.key, whole.headers, timestamp, str(whole.origin))
            if transcriber:
                content, why_not = transcriber.read(whole.value, whole.headers)
                notes: dict[str, object] = {
                    "contract": site.contract.name,
                    "topic_id": whole.cause.letter.topic_id,
                }
                notes |= {name: note for name, note in cause_of(whole).items() if name not in _NOT_NOTED}
                output.write(decoded_line(message, content, notes | {"undecoded": why_not}) + "\n")
                report.undecoded += why_not is not None
            else:
                output.write(export_line(message, cause_of(whole)) + "\n")
            report.exported += 1
    return report


def cause_of(dead: DeadLetter) -> dict[str, object]:
    letter, awaited = dead.cause.letter, dead.waits_for
    return {
        "reason": letter.reason,
        "path": letter.path,
        "detail": letter.detail,
        "part": letter.part,
        "schema_id": letter.schema_id,
        "rule": letter.rule,
        "consumer": letter.consumer,
        "rejected_at": dead.rejected_at,
    } | ({} if awaited is None else {"waits_for": str(dead.origin._replace(offset=awaited))})
