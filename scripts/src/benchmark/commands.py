"""Time and memory of the commands that people wait for: the dead-letter tools and `check`."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from scripts.src.benchmark import contestants
from scripts.src.benchmark.estimate import Estimate
from scripts.src.benchmark.lane import Lane
from scripts.src.benchmark.loads import ORDER, ROLES, Load, rejected

# A child's peak memory starts from its parent's, so a small process stands between.
_REPORT_PEAK = (
    "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
)


def dead_letters(brokers: str, folder: Path, records: int, heats: int) -> list[dict[str, Any]]:
    return [
        _typical([_incident(brokers, folder, count, repair=repair) for _ in range(heats)])
        for count, repair in ((records // 10, False), (records, False), (records, True))
    ]


def _typical(incidents: list[dict[str, Any]]) -> dict[str, Any]:
    """The one whose replay took the median time, with what all say of its rate against that of `run`."""
    shares = [
        [each["records"] / each["replay"]["seconds"] / each["run_records_per_second"]] for each in incidents
    ]
    typical = sorted(incidents, key=lambda each: each["replay"]["seconds"])[len(incidents) // 2]
    return typical | {"share_of_run": Estimate.of(shares)}


def _incident(brokers: str, folder: Path, records: int, *, repair: bool) -> dict[str, Any]:
    """Every record is rejected, and then the contract is mended: by a cast, or by another reader."""
    load = rejected()
    cast = {"output": "reader", "repairs": [{"field": "amount_cents", "cast": True}]}
    mended = replace(load, contract=cast) if repair else replace(load, reader_id=2)
    home = Path(mkdtemp(dir=folder))
    with Lane(brokers, load) as lane:
        lane.process.start(contestants.guard(lane, home))
        lane.run_round(4)
        rate = lane.run_round(records - 4).records_per_second
        lane.process.stop()
        flags = [mended.write_contract(home, lane.topics), "--bootstrap-servers", brokers, "--json"]
        summary, _ = _timed("dlq", "summary", *flags)
        replay, output = _timed("dlq", "replay", *flags)
        if json.loads(output)["replayed"] != lane.sent:
            raise SystemExit(f"replay did not send all {lane.sent} records: {output}")
        audit, _ = _timed("audit", *flags, "--group", lane.group)
    return {
        "records": records,
        "fix": "cast" if repair else "reader",
        "run_records_per_second": round(rate),
        "summary": summary,
        "replay": replay,
        "audit": audit,
    }


def check(folder: Path, contracts: int = 100, versions: int = 20) -> dict[str, Any]:
    home = Path(mkdtemp(dir=folder))
    for number in range(contracts):
        added = [
            {"name": f"f{number}_{each}", "type": ["null", "string"], "default": None}
            for each in range(versions)
        ]
        schemas = [json.dumps(ORDER | {"fields": ORDER["fields"] + added[:each]}) for each in range(versions)]
        (home / str(number)).mkdir()
        topics = {role: f"c{number}.{role}" for role in ROLES}
        load = Load("check", "", "avro", schemas, [], [], reader_id=versions)
        load.write_contract(home / str(number), topics, compatibility="FULL_TRANSITIVE")
    return {"contracts": contracts, "versions": versions, **_timed("check", home)[0]}


def _timed(*arguments: object) -> tuple[dict[str, float], str]:
    command = [sys.executable, "-c", _REPORT_PEAK, *contestants.STREAM_GUARD, *map(str, arguments)]
    began = time.monotonic()
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - began
    output, _, peak = result.stdout.rstrip().rpartition("\n")
    # A summary that finds dead letters says so with status 1.
    if result.returncode > (1 if "summary" in arguments else 0):
        raise SystemExit(f"stream-guard {arguments[0]} failed:\n{output[-2000:]}{result.stderr}")
    return {"seconds": round(seconds, 2), "peak_mb": round(int(peak) * 1024 / 1e6)}, output
