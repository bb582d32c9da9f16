from collections.abc import Collection, Mapping

from stream_guard.deadletter.key_index import KeyIndex
from stream_guard.routing.dispatcher import Original

class KeyGate:
    """It withholds an overtaken record from the `skipping` topics, and elsewhere only takes note of it."""

    overtaken: dict[str | None, bool]
    """For whom a record was withheld (True), or sent behind a newer one. Its user empties it."""
    def __init__(
        self,
        index: KeyIndex,
        mirrors: Mapping[str | None, str],
        places: Mapping[str, int],
        skipping: Collection[str],
        by_time: bool,
    ) -> None:
        """`places` gives the index's place for partition 0 of each topic that is watched."""

    def position(self, offset: int, timestamp: int) -> int:
        """The greater, the newer."""

    def withholds(self, consumer: str | None, original: Original) -> bool: ...
    def sent(self) -> None: ...
    def begin(self) -> None:
        """Forget the last transaction."""

    def pretend_committed(self) -> None:
        """For a dry run, whose records will never come back from the topics."""
