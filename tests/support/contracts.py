"""Contracts and messages for tests."""

import io
import json
import sys

import fastavro

from tests.support.broker import ROOT
from tests.support.forked import run_forked

EXAMPLES = ROOT / "contracts"
COMMAND = [sys.executable, "-m", "stream_guard"]


def write_contract(folder, files=None, **keys):
    """Write `files` (text, or JSON for anything else) and a contract with these keys; returns its path."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    topics = {"raw": "orders.raw", "clean": "orders.clean", "dead_letter": "orders.dlq"}
    contract = {"version": 1, "name": "orders", "format": "avro", "topics": topics, **keys}
    (folder / "contract.yaml").write_text(json.dumps(contract, indent=2))
    return folder / "contract.yaml"


def avro_record(name="Order", /, **fields):
    """A record schema. A field is its type, or a dict with `type` and `default`, `aliases` and the like."""
    extras = {"default", "aliases", "unit", "field-id"}
    return {
        "type": "record",
        "name": name,
        "fields": [
            {"name": field, **(spec if isinstance(spec, dict) and extras & spec.keys() else {"type": spec})}
            for field, spec in fields.items()
        ],
    }


def confluent(schema_id, body):
    return b"\x00" + schema_id.to_bytes(4) + body


def avro_message(schema_id, schema, record):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return confluent(schema_id, body.getvalue())


def read_avro(schema, message):
    return fastavro.schemaless_reader(io.BytesIO(message[5:]), schema)


def cli(*arguments, **options):
    """Run `stream-guard` to its end. No command may show a traceback."""
    result = run_forked(list(map(str, arguments)), **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result
