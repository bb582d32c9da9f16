"""CPU, rate and memory of each contestant on one load, in interleaved rounds."""

import statistics
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from scripts.src.benchmark import contestants
from scripts.src.benchmark.estimate import Estimate
from scripts.src.benchmark.lane import Lane, Round
from scripts.src.benchmark.loads import Load, copied, in_mode, needing_a_cast, ordered, plain_avro, with_view


@dataclass(frozen=True)
class Contestant:
    name: str
    command: Callable[[Lane, Path], list[Any]]
    enters: Callable[[Load], bool] = lambda load: True
    share: float = 1
    """Of a round's records. A slow contestant needs fewer for a steady figure."""
    warm_ups: int = 1
    adapt: Callable[[Load], Load] = lambda load: load
    """To a contract, or an outcome, of its own."""
    counts_letters: bool = False

    def run_round(self, lane: Lane, records: int) -> Round:
        count = max(8, int(records * lane.load.share * self.share))
        return lane.run_counted_round(count) if self.counts_letters else lane.run_round(count)


def _only(*names: str) -> Callable[[Load], bool]:
    return lambda load: load.name in names


CONTESTANTS = (
    Contestant("floor", contestants.c_floor, adapt=copied),
    Contestant("copy", contestants.copy_loop, adapt=copied),
    Contestant("origin", partial(contestants.copy_loop, origin=True), _only("original")),
    Contestant(
        "observe", contestants.guard, _only("original", "rejected"), adapt=partial(in_mode, "observe")
    ),
    Contestant("watch", contestants.guard, _only("original", "rejected"), adapt=partial(in_mode, "watch")),
    Contestant("view", contestants.guard, _only("original"), adapt=with_view),
    Contestant("ordered", contestants.guard, _only("original"), adapt=ordered),
    Contestant("drift", contestants.guard_with_drift, _only("original")),
    Contestant("cast", contestants.guard, _only("reader"), adapt=needing_a_cast),
    Contestant("avro", contestants.guard, _only("json", "protobuf"), adapt=lambda _: plain_avro()),
    Contestant("stream-guard", contestants.guard, counts_letters=True),
    Contestant("streams", contestants.kafka_streams, warm_ups=7),
    Contestant(
        "streams-letters", partial(contestants.kafka_streams, letters=True), _only("rejected"), warm_ups=7
    ),
    Contestant("twin", contestants.guard, _only("original")),
    Contestant("serdes", contestants.confluent_serdes, share=0.04),
)


def other_checkout(folder: Path) -> Contestant:
    contestants.require_installed(folder)
    return Contestant("other", partial(contestants.guard_of, folder))


@dataclass(frozen=True)
class Heat:
    """What one process did."""

    rounds: list[Round]
    peak_bytes: int


def measure(
    brokers: str, load: Load, folder: Path, records: int, heats: int, rounds: int, chosen: list[Contestant]
) -> dict[str, Any]:
    """Each heat has new processes, as each differs from the next in how its memory and code lie."""
    entrants = [each for each in chosen if each.enters(load)]
    runs = [_run_heat(brokers, load, folder, records, rounds, entrants) for _ in range(heats)]
    by_name = {each.name: [run[each.name] for run in runs] for each in entrants}
    results = {name: _summary(own, by_name.get("stream-guard")) for name, own in by_name.items()}
    size = round(statistics.mean(map(len, load.values)))
    return {"title": load.title, "record_bytes": size, "contestants": results}


def _run_heat(
    brokers: str, load: Load, folder: Path, records: int, rounds: int, entrants: list[Contestant]
) -> dict[str, Heat]:
    with ExitStack() as stack:
        lanes = {each.name: stack.enter_context(Lane(brokers, each.adapt(load))) for each in entrants}
        for each in entrants:
            lanes[each.name].process.start(each.command(lanes[each.name], Path(mkdtemp(dir=folder))))
            for _ in range(each.warm_ups):
                each.run_round(lanes[each.name], records)
        timings: dict[str, list[Round]] = {name: [] for name in lanes}
        for number in range(rounds):
            # Back and forth, so that no contestant always follows the same one.
            for each in reversed(entrants) if number % 2 else entrants:
                timings[each.name].append(each.run_round(lanes[each.name], records))
        results = {name: Heat(timings[name], lane.process.peak_bytes()) for name, lane in lanes.items()}
        for lane in lanes.values():
            lane.verify()
    return results


def _summary(heats: list[Heat], ours: list[Heat] | None) -> dict[str, Any]:
    rounds = [each for heat in heats for each in heat.rounds]
    costs = [each.cpu_micros for each in rounds]
    measures: dict[str, Callable[[Round], float]] = {
        "times_ours": lambda each: each.cpu_micros,
        "times_ours_with_compiling": lambda each: each.cpu_micros + each.compiling_micros,
        "times_ours_without_counting": lambda each: each.cpu_micros - each.counting_micros,
    }
    ratios = {name: _ratios(heats, ours, cost) for name, cost in measures.items()} if ours else {}
    return ratios | {
        "cpu_us": round(statistics.median(costs), 2),
        "cpu_us_min": round(min(costs), 2),
        "cpu_us_max": round(max(costs), 2),
        "compiling_us": round(statistics.median(each.compiling_micros for each in rounds), 2),
        "counting_us": round(statistics.median(each.counting_micros for each in rounds), 2),
        "records_per_second": round(statistics.median(each.records_per_second for each in rounds)),
        "peak_mb": round(statistics.median(heat.peak_bytes for heat in heats) / 1e6),
    }


def _ratios(heats: list[Heat], ours: list[Heat], cost: Callable[[Round], float]) -> Estimate:
    """They are taken round by round: the machine's speed drifts, but alike for those of one round."""
    ratios = [
        [cost(each) / cost(our) for each, our in zip(heat.rounds, our_heat.rounds, strict=True)]
        for heat, our_heat in zip(heats, ours, strict=True)
    ]
    return Estimate.of(ratios)
