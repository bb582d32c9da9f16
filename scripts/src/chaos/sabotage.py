"""Run as a module with `FLAW run ...`, it is a guard with a flaw patched in, for the checker to find."""

import sys
from typing import Any
from unittest.mock import patch

from scripts.src.chaos import orders


def no_rewind() -> None:
    """After an abort, it goes on from where it was. It foretells no refusal, so that each causes one."""
    from stream_guard.kafka.refusals import Refusals
    from stream_guard.kafka.transactions import Transactions

    patch.object(Refusals, "_foretell", return_value=None).start()
    abort = Transactions.abort
    patch.object(Transactions, "abort", lambda self, source=None: abort(self)).start()


def offsets_outside() -> None:
    """The consumer commits the offsets by itself every few seconds, as Kafka's clients do by default."""
    from stream_guard.kafka.settings import CONSUMER_DEFAULTS
    from stream_guard.kafka.transactions import Transactions

    commit = Transactions._commit_transaction

    def commit_then_store(self: Transactions, source: Any) -> None:
        commit(self, None)
        if source.offsets:
            source.consumer.store_offsets(offsets=source.offsets)

    patch.dict(CONSUMER_DEFAULTS, {"enable.auto.commit": True}).start()
    patch.object(Transactions, "_commit_transaction", commit_then_store).start()


class _Unrepairing:
    """A sink that turns a view's repaired record back into the one that was written."""

    def __init__(self, sink: Any) -> None:
        self._sink = sink

    def send(self, topic: str, partition: int, key: Any, value: Any, headers: Any, *rest: Any) -> Any:
        if topic.endswith(orders.TWIN) and (orders.KIND_HEADER, b"amount in euros") in headers:
            kind = orders.KINDS["amount in euros"]
            value = kind.start + value[orders.PREFIX_LENGTH :].removesuffix(kind.clean_tail) + kind.tail
        return self._sink.send(topic, partition, key, value, headers, *rest)


def unrepaired_view() -> None:
    """A view gets the raw value where the clean topic gets the repaired one."""
    from stream_guard.pipeline import session

    dispatcher = session.Dispatcher

    def flawed(destinations: Any, sink: Any, *more: Any, **named: Any) -> Any:
        return dispatcher(destinations, _Unrepairing(sink), *more, **named)

    patch.object(session, "Dispatcher", flawed).start()


def hasty_tombstones() -> None:
    """Under `order: per_key`, a tombstone does not wait behind its key's dead letter."""
    from stream_guard.routing.order import Order

    awaited = Order.awaited

    def flawed(self: Order, consumer: str | None, original: Any) -> int | None:
        return None if original.value is None else awaited(self, consumer, original)

    patch.object(Order, "awaited", flawed).start()


FLAWS = {
    "no-rewind": no_rewind,
    "offsets-outside": offsets_outside,
    "unrepaired-view": unrepaired_view,
    "hasty-tombstones": hasty_tombstones,
}

if __name__ == "__main__":
    from stream_guard.cli.main import program

    FLAWS[sys.argv.pop(1)]()
    program()
