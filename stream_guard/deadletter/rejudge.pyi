from stream_guard.deadletter.edits import Edits
from stream_guard.deadletter.letters import DeadLetter
from stream_guard.guard import Guard
from stream_guard.guard.route import Judged
from stream_guard.kafka.reads import TopicReader
from stream_guard.routing.destinations import Destinations
from stream_guard.verdict import Fault

class Passing:
    dead: DeadLetter
    """With the whole record."""
    judged: Judged
    """For the dead letter's own destination."""
    weight: int
    """About the bytes that it holds."""

class Rejudge:
    def __init__(
        self, destinations: Destinations, guard: Guard, reader: TopicReader, edits: Edits | None = None
    ) -> None: ...
    def judge(self, dead: DeadLetter) -> Passing | Fault:
        """The fault says why it stays pending."""
