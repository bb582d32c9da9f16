"""Dead letters that somebody has mended by hand, and what became of each."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pyroaring import BitMap64

from stream_guard.deadletter.ledger import Decision, Ledger, State, Stream
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.verdict import Fault, Reason

if TYPE_CHECKING:  # It loads the JSON format, which would cost every Avro guard 6 MB.
    from stream_guard.samples.transcriber import Rewritten

EDITED, ALREADY = "edited", "already settled"
_BEHIND = Fault(
    Reason.HELD, None, "it waits behind an earlier dead letter; settle that, and give the file again"
)


@dataclass
class Mend:
    """One line of the file, and what became of it."""

    line: int
    origin: str
    message: "Rewritten | Fault | None" = None
    """None if the line changes nothing, or its dead letter is settled."""
    settled: bool = False
    """Before this replay."""
    fault: Fault | None = None
    """Why it stays pending, once it has been tried."""
    outcome: str = "left out by the filters"

    @property
    def new_schema_id(self) -> str | None:
        return None if self.message is None or isinstance(self.message, Fault) else self.message.schema_id


@dataclass
class Edits:
    decision: Decision
    mends: dict[tuple[Stream, int], Mend] = field(default_factory=dict)

    @property
    def chosen(self) -> dict[Stream, BitMap64]:
        offsets: defaultdict[Stream, BitMap64] = defaultdict(BitMap64)
        for stream, offset in self.mends:
            offsets[stream].add(offset)
        return offsets

    def of(self, dead: DeadLetter) -> Mend | None:
        return self.mends.get((dead.cause.stream, dead.offset))

    def conclude(self, ledger: Ledger, blocked: Mapping[Stream, BitMap64]) -> None:
        """Say what became of each line. `blocked` passed, but had to wait for another of their key."""
        for (stream, offset), mend in self.mends.items():
            if offset in ledger.edits.get(self.decision, {}).get(stream, ()):
                mend.outcome, mend.fault = EDITED, None
            elif offset in ledger.settled[stream]:
                state = next(state for state in State if offset in ledger.offsets[stream, state])
                outcome = "replayed unchanged" if state is State.REPLAYED else state.value
                mend.outcome, mend.fault = ALREADY if mend.settled else outcome, None
            elif mend.fault or offset in blocked.get(stream, ()):
                mend.outcome, mend.fault = "still pending", mend.fault or _BEHIND

    def changes(self, dead: DeadLetter) -> bool:
        return (mend := self.of(dead)) is not None and mend.message is not None
