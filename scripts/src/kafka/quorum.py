"""The nodes of one cluster: their settings, and starting them."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.src.kafka.java import HERE, QUICK_START, CannotStart, java
from scripts.src.kafka.node import Node
from scripts.src.kafka.ports import free_ports

HEAP = "512m"
_SETTINGS = """\
process.roles=broker,controller
node.id={node}
controller.quorum.voters={voters}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}
log.dirs={folder}/data
auto.create.topics.enable=false
default.replication.factor={replicas}
min.insync.replicas={in_sync}
offsets.topic.replication.factor={replicas}
offsets.topic.num.partitions=2
transaction.state.log.replication.factor={replicas}
transaction.state.log.min.isr={in_sync}
transaction.state.log.num.partitions=2
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
share.coordinator.state.topic.replication.factor={replicas}
share.coordinator.state.topic.min.isr={in_sync}
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.dedupe.buffer.size=16777216
log.cleaner.backoff.ms=1000
# Or records with an old timestamp would vanish in whichever test runs during a check.
# Tests date records in 1970, so retention looks once at the start and not again.
log.initial.task.delay.ms=0
log.retention.check.interval.ms=86400000
"""


class Quorum:
    """A cluster on loopback. From three nodes on, topics have three replicas and need two in sync."""

    def __init__(
        self, folder: Path, size: int | None = None, heap: str = HEAP, quick_start: bool = False
    ) -> None:
        """Without a size, it has the nodes that are in the folder, or else one. Raises CannotStart."""
        folder = folder.resolve()
        found = len(list(folder.glob("node-*/address"))) or int(Node(1, folder).exists)
        if size and found and size != found:
            raise CannotStart(f"{folder} holds a cluster of {found}; `stop` it first, or name another --dir")
        size = size or found or 1
        self.nodes = {
            number: Node(number, folder if size == 1 else folder / f"node-{number}")
            for number in range(1, size + 1)
        }
        self._java_options = [f"-Xmx{heap}", *[QUICK_START] * quick_start]

    @property
    def address(self) -> str:
        return ",".join(node.address for node in self.nodes.values())

    def create(self, overrides: Callable[[int], list[str]], first_port: int | None = None) -> None:
        """Unless it exists. `overrides` gives the further settings of the node with that number."""
        if all(node.exists for node in self.nodes.values()):
            return
        size, cluster_id = len(self.nodes), f"A{os.urandom(10).hex()}A"
        free = free_ports(2 * size)
        ports = dict(enumerate(range(first_port, first_port + size) if first_port else free[size:], 1))
        controller_ports = dict(enumerate(free[:size], 1))
        replicas = min(size, 3)

        def create_node(node: Node) -> None:
            values = {
                "node": node.number,
                "voters": ",".join(f"{number}@127.0.0.1:{port}" for number, port in controller_ports.items()),
                "replicas": replicas,
                "in_sync": max(1, replicas - 1),
                "port": ports[node.number],
                "controller_port": controller_ports[node.number],
                "folder": node.folder,
            }
            settings = "\n".join([_SETTINGS, *overrides(node.number), ""])
            for name, value in values.items():
                settings = settings.replace(f"{{{name}}}", str(value))
            node.create(cluster_id, settings, ports[node.number])

        with ThreadPoolExecutor() as threads:
            list(threads.map(create_node, self.nodes.values()))

    def launch(self, numbers: Sequence[int] = ()) -> list[Node]:
        """Those of these nodes, or of all, that do not run. Returns them at once."""
        launched = [node for number in numbers or self.nodes if not (node := self.nodes[number]).pid]
        for node in launched:
            node.launch(self._java_options)
        return launched

    def start(self, numbers: Sequence[int] = ()) -> None:
        """Launch them. If a majority is then awake, wait until it serves transactions."""
        launched = self.launch(numbers)
        awake = sum(node in launched or node.awake for node in self.nodes.values())
        if launched and awake > len(self.nodes) / 2:
            self._await_transactions(launched, awake)

    def delete(self) -> None:
        for node in self.nodes.values():
            node.delete()

    def _await_transactions(self, launched: list[Node], awake: int) -> None:
        probe_log = launched[0].folder / "probe.log"
        with probe_log.open("wb") as log:
            command = java(QUICK_START, HERE / "AwaitTransactions.java", launched[0].address, awake)
            probe = subprocess.Popen(command, stdout=log, stderr=log)
        while probe.poll() != 0 or not all(node.listens for node in launched):
            time.sleep(0.2)
            ended = [node for node in launched if not node.pid]
            if ended or probe.poll():
                probe.kill()
                probe.wait()
                for node in launched:
                    node.kill()
                logs = ((ended or launched)[0].log, probe_log)
                tails = (log.read_text(errors="replace")[-2000:] for log in logs)
                raise CannotStart("\n".join(["Kafka did not start:", *tails]))
