from collections.abc import Callable
from typing import Any, NamedTuple

from stream_guard.formats.base import Format, Options, Schema
from stream_guard.framing import Headers
from stream_guard.rules.checks import Checks
from stream_guard.rules.repairs import Repairs
from stream_guard.verdict import Fault, Verdict

def rejected(fault: Fault, schema_id: str | None = None) -> Verdict: ...
def count_each(shared: list[Verdict]) -> dict[Verdict, int]: ...

class Target(NamedTuple):
    reader: Schema
    options: Options
    finish: Callable[[bytes, Headers], tuple[bytes, Headers]] | None = None
    instead: Callable[[bytes, int], Fault] | None = None
    redact: Callable[[bytes], bytes | Fault] | None = None

class Judged:
    verdict: Verdict
    value: bytes | None
    headers: Headers | None
    record: Any
    views: tuple[Judged, ...]
    def __init__(
        self,
        verdict: Verdict,
        value: bytes | None = None,
        headers: Headers | None = None,
        views: tuple[Judged, ...] = (),
    ) -> None: ...
    def whole(self) -> Verdict: ...

class Route:
    def __init__(
        self,
        wire: Format,
        writer: Schema | None,
        schema_id: str | None,
        target: Target,
        repairs: Repairs | None = None,
        checks: Checks | None = None,
        views: tuple[Target, ...] = (),
        explain: Callable[[Fault, bytes, Headers | None], Fault] | None = None,
        hide: Callable[[Any], None] | None = None,
        event: str | None = None,
        pick: Callable[[Headers | None], Route | Fault] | None = None,
    ) -> None: ...
    def judge(
        self,
        message: bytes,
        data: bytes,
        start: int,
        headers: Headers | None,
        timestamp: int | None,
        key: Any,
    ) -> Judged: ...
