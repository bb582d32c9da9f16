from collections.abc import Hashable, Iterable, Iterator

from confluent_kafka import KafkaError, Producer

from stream_guard.kafka.headers import Header
from stream_guard.kafka.refusals import Refusal, Refusals

class OutgoingHeaders:
    def __init__(self, headers: Iterable[Header] = ()) -> None: ...
    def __iter__(self) -> Iterator[Header]: ...

class Outlet:
    errors: list[KafkaError]
    full: bool
    def __init__(self, refusals: Refusals) -> None: ...
    @property
    def direct(self) -> bool: ...
    def connect(self, producer: Producer | None, *, transactional: bool = False) -> None: ...
    def begin(self, distant: bool = False) -> None: ...
    def emptied(self) -> None: ...
    def send(
        self,
        topic: str,
        partition: int,
        key: bytes | None,
        value: bytes | None,
        headers: Iterable[Header],
        timestamp: int,
        tag: Hashable,
        serial: int = 0,
        /,
    ) -> Refusal | None: ...
