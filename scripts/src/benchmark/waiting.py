"""What dead letters that wait cost a running guard: held keys, and a large pending count."""

import time
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from scripts.src.benchmark import contestants
from scripts.src.benchmark.estimate import Estimate
from scripts.src.benchmark.lane import PARTITIONS, Lane
from scripts.src.benchmark.loads import Load, ordered, rejected
from scripts.src.benchmark.process import Process

_IDLE_SECONDS = 30
_ROUNDS = 30
_MENDED = {
    "output": "reader",
    "repairs": [{"field": "amount_cents", "cast": True}],
    "replay": {"on_change": True, "rate": 1_000_000},
}


def held(brokers: str, load: Load, folder: Path, scale: float) -> dict[str, Any]:
    """Each key has a rejected record, and a good one behind it. In the end the guard releases them all."""
    keys = max(1, int(100_000 * scale) // PARTITIONS) * PARTITIONS
    with Lane(brokers, ordered(rejected()), keys=keys) as lane:
        command, process = contestants.guard(lane, Path(mkdtemp(dir=folder))), lane.process
        process.start(command)
        lane.run_round(keys)
        lane.load = load
        lane.run_round(keys)
        process.await_metric("rejections_total", 2 * keys)
        peak = process.peak_bytes()
        seconds = _restart(lane, command)
        # Those first records have held keys, so they were written only once the guard knew that.
        process.await_metric("rejections_total", PARTITIONS)
        process.await_metric("held_keys", keys)
        peak, lane.load = max(peak, process.peak_bytes()), ordered(rejected())
        began = time.monotonic()
        _restart(lane, contestants.guard(lane, Path(mkdtemp(dir=folder)), **_MENDED))
        process.await_metric("held_keys", 0)
        return {
            "keys": keys,
            "restart_seconds": seconds,
            "peak_mb": round(peak / 1e6),
            "release_seconds": round(time.monotonic() - began, 1),
            "release_peak_mb": round(process.peak_bytes() / 1e6),
        }


def pending(brokers: str, load: Load, folder: Path, scale: float) -> dict[str, Any]:
    """A guard that restarts with many dead letters pending, beside one that has none."""
    letters, records = (max(1, int(each * scale) // PARTITIONS) * PARTITIONS for each in (1e6, 200_000))
    with Lane(brokers, rejected()) as empty, Lane(brokers, rejected()) as full:
        lanes, starts = (empty, full), []
        for lane, rejections in zip(lanes, (0, letters), strict=True):
            command = contestants.guard(lane, Path(mkdtemp(dir=folder)))
            lane.process.start(command)
            if rejections:
                lane.run_round(rejections)
            lane.load = load
            lane.run_round(PARTITIONS)
            starts.append(_restart(lane, command))
        began = time.monotonic()
        full.process.await_metric("dead_letters_pending", letters)
        counted = round(starts[1] + time.monotonic() - began, 1)
        counting = full.process.cpu_seconds() - empty.process.cpu_seconds()
        costs = [[lane.run_round(records).cpu_micros for lane in lanes] for _ in range(_ROUNDS)]
        idle = [lane.process.percent_of_core(_IDLE_SECONDS * scale) for lane in lanes]
        return {
            "letters": letters,
            "seconds_added_to_start": round(starts[1] - starts[0], 2),
            "seconds_to_count": counted,
            "micros_to_count_each": round(counting * 1e6 / letters, 1),
            "added_mb": _added_mb(empty.process, full.process),
            "cpu_ratio": Estimate.of([[ours / theirs for theirs, ours in costs]]),
            "added_idle_percent_of_core": round(idle[1] - idle[0], 1),
        }


def _restart(lane: Lane, command: list[Any]) -> float:
    """The seconds from the start until it has committed a record of each partition."""
    lane.process.terminate()
    lane.hold_back(PARTITIONS)
    lane.release()
    began = time.monotonic()
    lane.process.start(command)
    lane.await_caught_up()
    return round(time.monotonic() - began, 2)


def _added_mb(without: Process, burdened: Process) -> int:
    return round((burdened.peak_bytes() - without.peak_bytes()) / 1e6)
