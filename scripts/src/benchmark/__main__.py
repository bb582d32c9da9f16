"""Measure stream-guard beside its peers, on real Kafka, in one run. Needs Linux and an idle machine."""

import argparse
import json
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scripts.src.benchmark import commands, distant, footprint, report, sharing, throughput, waiting
from scripts.src.benchmark.loads import all_loads
from tests.support.broker import Broker

LOADS = ["original", "reader", "rules", "rejected", "large", "json", "protobuf"]
SCENES = {
    "neighbours": sharing.neighbours,
    "oversize": sharing.oversize,
    "idle": sharing.idle,
    "held": waiting.held,
    "pending": waiting.pending,
}
PARTS = [*LOADS, "distant", "footprint", "dead-letters", "check", "backlogs", *SCENES]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    names = [each.name for each in throughput.CONTESTANTS]
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--contestants", nargs="+", choices=names, default=names)
    other = "also run the stream-guard in that checkout's .venv on each load"
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help=other)
    parser.add_argument("--heats", type=int, default=4, help="how often a load's processes are started anew")
    parser.add_argument("--rounds", type=int, default=12, help="in each heat")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count of records")
    parser.add_argument("--bootstrap-servers", help="default: start a broker with scripts/kafka")
    parser.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the results")
    return parser.parse_args()


@contextmanager
def broker(folder: Path, address: str | None) -> Iterator[str]:
    if address:
        yield address
        return
    quick_deletes = {"log.segment.delete.delay.ms": 0, "log.initial.task.delay.ms": 0}
    with Broker(folder / "kafka", quick_deletes, quick_start=False) as own:
        yield own.address


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return (
        f"{os.cpu_count()} cores of {processor}, shared with the broker; Python {platform.python_version()}."
    )


def measure(
    options: argparse.Namespace, chosen: list[throughput.Contestant], folder: Path, brokers: str
) -> dict[str, Any]:
    loads = {load.name: load for load in all_loads(folder)}
    results: dict[str, Any] = {"machine": machine(), "loads": {}}
    records = int(200_000 * options.scale)
    for part in options.only:
        print(f"Measuring {part}", file=sys.stderr)
        if part == "footprint":
            results[part] = footprint.measure(
                brokers, loads["original"], folder, int(10_000_000 * options.scale)
            )
        elif part == "distant":
            results[part] = distant.measure(loads["original"], folder, records, options.heats, chosen)
        elif part == "dead-letters":
            letters = int(1_000_000 * options.scale)
            results["dead_letters"] = commands.dead_letters(brokers, folder, letters, options.heats)
        elif part == "check":
            results[part] = commands.check(folder)
        elif part == "backlogs":
            results[part] = sharing.backlogs(brokers, folder, options.scale)
        elif part in SCENES:
            results[part] = SCENES[part](brokers, loads["original"], folder, options.scale)
        else:
            results["loads"][part] = throughput.measure(
                brokers, loads[part], folder, records, options.heats, options.rounds, chosen
            )
    return results


def main() -> None:
    options = parse_arguments()
    chosen = [each for each in throughput.CONTESTANTS if each.name in options.contestants]
    if options.against:
        chosen.append(throughput.other_checkout(options.against.resolve()))
    with TemporaryDirectory() as scratch, broker(Path(scratch), options.bootstrap_servers) as brokers:
        results = measure(options, chosen, Path(scratch), brokers)
    print(json.dumps(results, indent=2) if options.json else report.markdown(results))
    if options.chart and results["loads"]:
        options.chart.write_text(report.chart(results))


main()
