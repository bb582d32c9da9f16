"""Kafka of a test's own, which it may kill and start again."""

from pathlib import Path

from scripts.src.kafka.quorum import Quorum

ROOT = Path(__file__).resolve().parents[2]


def listeners(**further):
    """Settings for listeners beside the plain one: each an address, or a relay with `address` and `behind`.

    One that is named after a security protocol speaks it.
    """

    def listed(side):
        named = (f"{name}://{getattr(each, side, each)}" for name, each in further.items())
        return ",".join(["PLAINTEXT://127.0.0.1:{port}", *named])

    names = ("PLAINTEXT", "CONTROLLER", *further)
    return {
        "listeners": listed("behind") + ",CONTROLLER://127.0.0.1:{controller_port}",
        "advertised.listeners": listed("address"),
        "listener.security.protocol.map": ",".join(
            f"{name}:{name if name in ('SSL', 'SASL_SSL') else 'PLAINTEXT'}" for name in names
        ),
    }


class Broker(Quorum):
    """One node, or with `brokers=3` a cluster whose topics have three replicas and need two in sync.

    `nodes[ID]` can `kill`, `shut_down`, `freeze` and `thaw`, and `start([ID])` brings it back.
    `settings` is a dict, or a function from a node's id to one.
    """

    def __init__(self, folder, settings=None, brokers=1, quick_start=True):
        super().__init__(Path(folder), brokers, quick_start=quick_start)
        self.folder = folder
        self._settings = settings if callable(settings) else lambda _: settings or {}

    def __enter__(self):
        self.create(lambda number: [f"{key}={value}" for key, value in self._settings(number).items()])
        try:
            self.start()
        except BaseException:
            self.delete()
            raise
        return self

    def __exit__(self, *_):
        self.delete()

    def kill(self):
        for node in self.nodes.values():
            node.kill()
