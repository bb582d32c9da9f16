"""The command that starts each contestant on its lane."""

import json
import subprocess
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import confluent_kafka

from scripts.src.benchmark.lane import Lane
from scripts.src.benchmark.loads import PROTO, ROOT
from scripts.src.benchmark.process import Process
from stream_guard.cli.memory import MALLOC_OPTIONS
from stream_guard.kafka.settings import CONSUMER_DEFAULTS, PRODUCER_DEFAULTS

HERE = Path(__file__).parent
STREAM_GUARD = [sys.executable, "-m", "stream_guard"]
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
DRIFT = {"baseline": "baseline.json", "fields": ["amount_cents", "promo_code", "customer_id"]}


def run(contracts: Path, brokers: str, process: Process) -> list[Any]:
    flags = ["--bootstrap-servers", brokers, "--group", "{contract}", "--http-host", "127.0.0.1"]
    return [*STREAM_GUARD, "run", contracts, *flags, "--http-port", process.port]


def guard(lane: Lane, folder: Path, **contract: Any) -> list[Any]:
    return run(lane.load.write_contract(folder, lane.topics, **contract), lane.brokers, lane.process)


def guard_of(checkout: Path, lane: Lane, folder: Path) -> list[Any]:
    return [*_python_of(checkout), *guard(lane, folder)[1:]]


def require_installed(checkout: Path) -> None:
    """Or the comparison might be of this checkout with itself."""
    command = [*_python_of(checkout), "-c", "import stream_guard; print(stream_guard.__path__[0])"]
    found = command[0].exists() and subprocess.run(command, capture_output=True, text=True).stdout.strip()
    if not found or Path(found).resolve() != (checkout / "stream_guard").resolve():
        raise SystemExit(
            f"{checkout}/.venv does not hold that checkout's stream-guard; run its scripts/demo once"
        )


def _python_of(checkout: Path) -> list[Any]:
    return [checkout / ".venv/bin/python", "-P"]  # -P keeps the current folder's package out.


def guard_with_drift(lane: Lane, folder: Path) -> list[Any]:
    command = guard(lane, folder, drift=DRIFT)
    feeder, values = lane.producer({}), lane.load.values
    with Lane(lane.brokers, lane.load) as earlier:
        for number, value in enumerate(values):
            feeder.produce(earlier.topics["raw"], value, number.to_bytes(8))
        feeder.flush()
        file = lane.load.write_contract(folder, earlier.topics, drift=DRIFT)
        profile = [*STREAM_GUARD, "profile", str(file), "--topic", "--bootstrap-servers", lane.brokers]
        subprocess.run(profile, check=True, stdout=subprocess.DEVNULL)
    lane.load.write_contract(folder, lane.topics, drift=DRIFT)
    return command


def _client_settings(lane: Lane) -> dict[str, dict[str, Any]]:
    """Those that stream-guard itself uses."""
    brokers = {"bootstrap.servers": lane.brokers}
    producing = {"transactional.id": lane.group, "delivery.report.only.error": True}
    return {
        "consumer": CONSUMER_DEFAULTS | brokers | {"group.id": lane.group},
        "producer": PRODUCER_DEFAULTS | brokers | producing,
    }


def c_floor(lane: Lane, folder: Path) -> list[Any]:
    """On the very librdkafka that the wheel brings, and with the guard's options for malloc."""
    (library,) = Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka.libs/librdkafka*")
    build = ["cc", "-O2", "-o", folder / "floor", HERE / "floor.c", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(build, check=True)
    settings = (_client_settings(lane) | {"malloc": MALLOC_OPTIONS}).items()
    properties = [f"{kind}:{name}={value}" for kind, each in settings for name, value in each.items()]
    return [folder / "floor", lane.topics["raw"], lane.topics["clean"], *properties]


def copy_loop(lane: Lane, folder: Path, **more: Any) -> list[Any]:
    spec = {"topics": lane.topics, "batch": 1000 if lane.load.share == 1 else 50, **_client_settings(lane)}
    return [sys.executable, HERE / "python_peers.py", json.dumps(spec | more)]


def confluent_serdes(lane: Lane, folder: Path) -> list[Any]:
    load = lane.load
    files = list(map(str, load.schema_files(folder)))
    serdes = {"format": load.format, "files": files, "reader_id": load.reader_id, "job": load.job}
    return copy_loop(lane, folder, serdes=serdes | {"folder": str(folder.parent)})


def kafka_streams(lane: Lane, folder: Path, letters: bool = False) -> list[Any]:
    """With `letters`, its dead letters have all the headers of the guard's."""
    load = lane.load
    java = [
        "java",
        "-XX:+UseParallelGC",
        "-XX:-UseDynamicNumberOfCompilerThreads",  # One that ended would take its count of CPU along.
        "-Xmx384m",
        f"-Djava.io.tmpdir={folder}",
        f"-Dletters={letters}",
        "-cp",
        streams_classpath(),
    ]
    return [
        *java,
        "StreamsGuard",
        lane.brokers,
        *lane.topics.values(),
        load.job if load.format == "avro" else load.format,
        load.reader_id,
        *load.schema_files(folder),
    ]


@cache
def streams_classpath() -> str:
    source = HERE / "streams"
    built = ROOT / ".cache" / f"streams-{sha256((source / 'pom.xml').read_bytes()).hexdigest()[:12]}"
    if not (built / "jars").exists():
        fetch = ["mvn", "-B", "-q", "-f", str(source / "pom.xml"), COPY_JARS]
        subprocess.run([*fetch, f"-DoutputDirectory={built}/jars"], check=True, stdout=sys.stderr)
    (protoc,) = built.glob("jars/protoc-*.exe")
    protoc.chmod(0o755)
    (built / "v1.proto").write_text(PROTO)
    subprocess.run([protoc, "--java_out=.", "v1.proto"], cwd=built, check=True)
    classpath, sources = f"{built}:{built}/jars/*", [*source.glob("*.java"), built / "shop/V1.java"]
    subprocess.run(["javac", "-cp", classpath, "-d", built, *sources], check=True)
    return classpath
