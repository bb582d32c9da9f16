"""What stands where `Transactions` would under `mode: watch`."""

from confluent_kafka import KafkaException

from stream_guard.kafka.transactions import Aborted, Input


class Bookmark:
    """It has no producer and no sink. A commit only notes how far the watching group has read."""

    ready = True
    outlet = None
    capacity = 10_000
    full = distant = False

    def start(self) -> None:
        pass

    def begin(self) -> None:
        pass

    def make_room(self, seconds: float = 0) -> bool:
        return True

    def commit(self, source: Input) -> Aborted | None:
        try:
            source.consumer.store_offsets(offsets=source.offsets)
        except KafkaException as error:
            source.rewind()
            return Aborted(error.args[0].str(), refused=False)
        return None

    def close(self) -> None:
        pass
