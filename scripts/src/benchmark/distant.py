"""The rate at which a backlog is worked off when the broker is far away."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from scripts.src.benchmark import throughput
from scripts.src.benchmark.lane import Lane
from scripts.src.benchmark.loads import Load
from scripts.src.benchmark.throughput import Contestant
from scripts.src.chaos.link import Link
from scripts.src.kafka.ports import free_ports
from tests.support.broker import Broker, listeners

_ROUND_TRIPS_MS = (2, 10, 40)
_ENTRANTS = ("stream-guard", "streams", "other")
_ROUNDS = 3


def measure(
    load: Load, folder: Path, records: int, heats: int, chosen: list[Contestant]
) -> list[dict[str, Any]]:
    """On a broker of its own, which only the contestants reach over a slow link."""
    ports = free_ports(2)
    link = Link(*ports)
    entrants = [
        replace(each, command=partial(_through, link, each)) for each in chosen if each.name in _ENTRANTS
    ]
    results = []
    with Broker(Path(mkdtemp(dir=folder)), listeners(FAR=link), quick_start=False) as broker:
        for milliseconds in _ROUND_TRIPS_MS:
            with Link(*ports, delay=milliseconds / 1000):
                result = throughput.measure(broker.address, load, folder, records, heats, _ROUNDS, entrants)
            results.append(result | {"title": f"{load.title}, {milliseconds} ms away"})
    return results


def _through(link: Link, contestant: Contestant, lane: Lane, folder: Path) -> list[Any]:
    return [link.address if word == lane.brokers else word for word in contestant.command(lane, folder)]
