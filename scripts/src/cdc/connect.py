"""Kafka Connect, with one Debezium connector for each format."""

import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from scripts.src.cdc.postgres import DATABASE, USER
from scripts.src.kafka.java import CannotStart
from scripts.src.kafka.ports import free_ports
from tests.support.java import java_command

FORMATS = ("avro", "connect_json", "json")
_JSON = "org.apache.kafka.connect.json.JsonConverter"


def connector(wire: str, topic_prefix: str, port: int, registry: str | None) -> dict[str, object]:
    settings: dict[str, object] = {
        "name": wire,
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": USER,
        "database.dbname": DATABASE,
        "plugin.name": "pgoutput",
        "slot.name": wire,
        "publication.name": wire,
        "topic.prefix": topic_prefix,
        "skipped.operations": "none",
        "poll.interval.ms": 50,
    }
    converter: dict[str, object] = {"": _JSON, ".schemas.enable": str(wire == "connect_json").lower()}
    if wire == "json":
        # Without a schema, a number does not say its scale or unit. So they must not follow the column's.
        settings |= {"decimal.handling.mode": "string", "time.precision.mode": "microseconds"}
    if wire == "avro":
        settings["schema.name.adjustment.mode"] = "avro"
        converter = {
            "": "io.apicurio.registry.utils.converter.AvroConverter",
            ".apicurio.registry.url": registry,
            ".apicurio.registry.auto-register": "true",
            ".apicurio.registry.as-confluent": "true",
            ".apicurio.registry.headers.enabled": "false",
            ".apicurio.registry.use-id": "contentId",
            ".apicurio.registry.id-handler": "io.apicurio.registry.serde.Legacy4ByteIdHandler",
        }
    parts = ("key", "value")
    return settings | {
        f"{part}.converter{name}": value for part in parts for name, value in converter.items()
    }


@contextmanager
def connect(
    folder: Path, bootstrap: str, connectors: Mapping[str, Mapping[str, object]]
) -> Iterator[Callable[[], None]]:
    """Yields a function that raises CannotStart once the worker or a connector has failed."""
    worker = {
        "bootstrap.servers": bootstrap,
        "listeners": f"http://127.0.0.1:{free_ports(1)[0]}",
        "offset.storage.file.filename": folder / "connect.offsets",
        "plugin.discovery": "service_load",
        "key.converter": _JSON,
        "value.converter": _JSON,
    }
    files = []
    for name, settings in {"worker": worker, **connectors}.items():
        files.append(file := folder / f"{name}.properties")
        file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    (folder / "connect.offsets").unlink(missing_ok=True)
    java, *rest = java_command(Path(__file__).parent, "org.apache.kafka.connect.cli.ConnectStandalone")
    log = folder / "connect.log"
    with log.open("wb") as output:
        process = subprocess.Popen([java, "-Xmx512m", *rest, *files], stdout=output, stderr=output)

    def check() -> None:
        said = log.read_text(errors="replace")
        if process.poll() is not None or "unrecoverable exception" in said:
            raise CannotStart(f"Kafka Connect failed:\n{said[-5000:]}")

    try:
        yield check
    finally:
        process.kill()
        process.wait()
