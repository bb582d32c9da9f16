from collections.abc import Callable, Sequence

from confluent_kafka import Message

from stream_guard.guard.judge import Judge
from stream_guard.guard.route import Judged
from stream_guard.kafka.headers import Header
from stream_guard.routing.destinations import Destinations
from stream_guard.routing.order import Order
from stream_guard.routing.sinks import Gate, Sink
from stream_guard.verdict import Verdict

def letter_block(place: bytes, offset: int, cause: tuple[Header, ...], timestamp: int) -> list[Header]: ...

class Original:
    place: bytes
    topic_id: str | None
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[Header]
    timestamp: int
    edited: bool
    def __init__(
        self,
        place: bytes,
        topic_id: str | None,
        partition: int,
        offset: int,
        key: bytes | None,
        value: bytes | None,
        headers: Sequence[Header],
        timestamp: int,
    ) -> None: ...

class Dispatcher:
    def __init__(
        self,
        destinations: Destinations,
        sink: Sink | None,
        gate: Gate | None = None,
        order: Order | None = None,
        *,
        replaying: bool = False,
    ) -> None: ...
    def forward(
        self,
        messages: list[Message],
        verdicts: list[Verdict],
        judge: Judge,
        topic_id: str | None,
        existed_by: Callable[[int, int], float],
        seconds: float = ...,
    ) -> None: ...
    def redeliver(self, original: Original, judged: Judged, consumer: str | None) -> Verdict: ...
