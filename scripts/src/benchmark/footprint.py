"""What a running guard costs apart from throughput: start-up, idling, delay and memory over time."""

import statistics
import time
from pathlib import Path
from tempfile import mkdtemp

from scripts.src.benchmark import contestants
from scripts.src.benchmark.delay import delays_ms
from scripts.src.benchmark.lane import PARTITIONS, Lane
from scripts.src.benchmark.loads import Load

STEADY_RATE = 10_000
IDLE_SECONDS = 10
DELAY_SECONDS = 15
BACKLOGS = 10


def measure(brokers: str, load: Load, folder: Path, records: int) -> dict[str, object]:
    with Lane(brokers, load) as lane:
        command = contestants.guard(lane, Path(mkdtemp(dir=folder)))
        began = time.monotonic()
        lane.process.start(command)
        lane.process.await_ready()
        ready = time.monotonic() - began
        lane.run_round(PARTITIONS)
        idle = lane.process.percent_of_core(IDLE_SECONDS)
        delays_ms(lane, STEADY_RATE, DELAY_SECONDS)  # A broker that has just started is slow by itself.
        delays = statistics.quantiles(delays_ms(lane, STEADY_RATE, DELAY_SECONDS), n=100)
    with Lane(brokers, load) as lane:
        lane.process.start(contestants.guard(lane, Path(mkdtemp(dir=folder))))
        resident = []
        for _ in range(BACKLOGS):
            lane.run_round(records // BACKLOGS)
            resident.append(round(lane.process.resident_bytes() / 1e6))
        peak = lane.process.peak_bytes() / 1e6
    return {
        "ready_seconds": round(ready, 2),
        "idle_percent_of_core": idle,
        "delay_ms_p50": round(delays[49]),
        "delay_ms_p99": round(delays[98]),
        "records": records,
        "resident_mb_after_each_tenth": resident,
        "peak_mb": round(peak),
    }
