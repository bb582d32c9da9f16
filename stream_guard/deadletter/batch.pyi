from collections import defaultdict

from pyroaring import BitMap64

from stream_guard.deadletter.backlog import BatchOrder
from stream_guard.deadletter.edits import Edits
from stream_guard.deadletter.gate import KeyGate
from stream_guard.deadletter.ledger import Ledger, State, Stream
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.deadletter.rejudge import Passing
from stream_guard.routing.destinations import Destinations
from stream_guard.routing.sinks import Sink
from stream_guard.verdict import Fault

class ReplayBatch:
    """Its counts hold only if the transaction commits."""

    order: BatchOrder | None
    changes: defaultdict[tuple[Stream, State], BitMap64]
    edited: defaultdict[Stream, BitMap64]
    blocked: defaultdict[Stream, BitMap64]
    """They pass, but an earlier dead letter of their key is still pending."""
    refused: list[tuple[DeadLetter, Fault]]
    replayed: int
    superseded: int
    already_done: int
    view_letters: int
    behind_newer: int
    def __init__(
        self,
        destinations: Destinations,
        sink: Sink,
        gate: KeyGate | None,
        order: BatchOrder | None = None,
        edits: Edits | None = None,
    ) -> None: ...
    def write(self, passing: list[Passing], ledger: Ledger) -> None: ...
