"""The traffic that the contestants are given, and what must come out."""

import io
import json
import random
import subprocess
import sys
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import fastavro

ROOT = Path(__file__).resolve().parents[3]
ROLES = ("raw", "clean", "dead_letter")
POOL = 1000
"""How many different records a load has. They are sent in turn."""

ORDER = json.loads((ROOT / "contracts/orders/v2.avsc").read_text())
FIELDS = {each["name"]: each for each in ORDER["fields"]}
RESHAPED = ORDER | {
    "fields": [
        *(FIELDS[name] for name in reversed(FIELDS) if name != "store"),
        {"name": "channel", "type": "string", "default": "web"},
    ]
}
AMOUNT_AS_TEXT = ORDER | {
    "fields": [
        each | {"type": "string"} if each["name"] == "amount_cents" else each for each in ORDER["fields"]
    ]
}
RULES = [
    {"name": "positive_amount", "expr": "record.amount_cents > 0"},
    {"name": "known_currency", "expr": "record.currency in ['EUR', 'USD', 'GBP']"},
    {"name": "positive_quantities", "expr": "record.items.all(item, item.qty > 0)"},
]
PROTO = """syntax = "proto3";
package shop;
message Order {
  enum Status { PLACED = 0; PAID = 1; SHIPPED = 2; CANCELLED = 3; }
  message Item { string sku = 1; string title = 2; int32 qty = 3; int64 price_cents = 4; }
  string order_id = 1; string customer_id = 2; string store = 3; int64 amount_cents = 4; string currency = 5;
  Status status = 6; repeated Item items = 7; int64 created_at = 8; optional string promo_code = 9;
}
"""
WORDS = ["green", "black", "jasmine", "smoked", "tea", "kettle", "glass", "teapot", "large", "organic", "tin"]


@dataclass(frozen=True)
class Load:
    name: str
    title: str
    format: str
    schemas: list[str]
    """Their texts. The first has id 1."""
    values: list[bytes]
    expected: list[bytes | None]
    """What the clean topic must get for each value; None for a dead letter."""
    job: str = "original"
    """`original`, `reader` or `rules`: what the peers must do to match the contract."""
    reader_id: int = 1
    share: float = 1
    """Of the usual number of records."""
    contract: dict[str, Any] = field(default_factory=dict)
    viewed: list[bytes | None] | None = None
    """What a view in the last of the schemas must get, if there is one."""

    @property
    def watched(self) -> bool:
        return self.contract.get("mode") == "watch"

    @property
    def owed(self) -> dict[str, list[bytes | None]]:
        """For each topic that is written, by role, what it must get for each value."""
        if self.watched:
            return {role: [None] for role in ("clean", "dead_letter")}
        dead = [None if clean else value for value, clean in zip(self.values, self.expected, strict=True)]
        return {"clean": self.expected, "dead_letter": dead} | ({"view": self.viewed} if self.viewed else {})

    def schema_files(self, folder: Path) -> list[Path]:
        extension = {"avro": "avsc", "json": "json", "protobuf": "proto"}[self.format]
        files = [folder / f"v{number}.{extension}" for number in range(1, len(self.schemas) + 1)]
        for file, text in zip(files, self.schemas, strict=True):
            file.write_text(text)
        return files

    def write_contract(self, folder: Path, topics: dict[str, str], **more: Any) -> Path:
        files = self.schema_files(folder)
        contract = {
            "version": 1,
            "name": topics["raw"],
            "format": self.format,
            "framing": "confluent",
            "topics": {role: topics[role] for role in (["raw"] if self.watched else ROLES)},
            "schemas": [{"id": number, "file": file.name} for number, file in enumerate(files, 1)],
            "reader": files[self.reader_id - 1].name,
        }
        if self.viewed:
            view = {"name": "view", "reader": files[-1].name, "id": len(files), "topic": topics["view"]}
            contract["consumers"] = [view]
        (folder / "contract.yaml").write_text(json.dumps(contract | self.contract | more))
        return folder / "contract.yaml"


def copied(load: Load) -> Load:
    return replace(load, expected=[*load.values])


def in_mode(mode: str, load: Load) -> Load:
    return replace(copied(load), contract=load.contract | {"mode": mode})


def ordered(load: Load) -> Load:
    return replace(load, contract=load.contract | {"order": "per_key"})


def plain_avro() -> Load:
    values = avro(1, ORDER, orders(3))
    return Load("original", "Avro, `output: original`", "avro", [json.dumps(ORDER)], values, [*values])


def rejected() -> Load:
    """Every record has its amount as text. The contract also takes those of the load `original`."""
    values = avro(
        2, AMOUNT_AS_TEXT, [each | {"amount_cents": str(each["amount_cents"])} for each in orders(3)]
    )
    schemas = [json.dumps(ORDER), json.dumps(AMOUNT_AS_TEXT)]
    return Load("incident", "", "avro", schemas, values, [None] * len(values))


def with_view(load: Load) -> Load:
    """For the load `original`. The view's reader has another shape, so each record is encoded again."""
    return replace(
        load, schemas=[*load.schemas, json.dumps(RESHAPED)], viewed=[*avro(2, RESHAPED, orders(3))]
    )


def needing_a_cast(load: Load) -> Load:
    """For the load `reader`. Every record has its amount as text."""
    values = avro(
        1, AMOUNT_AS_TEXT, [each | {"amount_cents": str(each["amount_cents"])} for each in orders(3)]
    )
    contract = load.contract | {"repairs": [{"field": "amount_cents", "cast": True}]}
    return replace(
        load, schemas=[json.dumps(AMOUNT_AS_TEXT), load.schemas[1]], values=values, contract=contract
    )


def orders(item_count: int, how_many: int = POOL) -> list[dict[str, Any]]:
    chance = random.Random(1)
    return [
        {
            "order_id": str(uuid.UUID(int=chance.getrandbits(128))),
            "customer_id": f"c-{chance.randrange(10**6):06}",
            "store": chance.choice(["berlin", "boston", "london"]),
            "amount_cents": chance.randrange(100, 50_000),
            "currency": chance.choice(["EUR", "USD", "GBP"]),
            "status": chance.choice(["PLACED", "PAID"]),
            "items": [
                {
                    "sku": f"SKU-{chance.randrange(10**6):06}",
                    "title": " ".join(chance.choices(WORDS, k=6)),
                    "qty": chance.randrange(1, 5),
                    "price_cents": chance.randrange(100, 9_000),
                }
                for _ in range(item_count)
            ],
            "created_at": 1_798_000_000_000 + chance.randrange(10**8),
            "promo_code": chance.choice([None, "WINTER-SALE-10"]),
        }
        for _ in range(how_many)
    ]


def framed(schema_id: int, body: bytes) -> bytes:
    return b"\0" + schema_id.to_bytes(4) + body


def avro(schema_id: int, schema: dict[str, Any], records: list[dict[str, Any]]) -> list[bytes]:
    parsed, messages = fastavro.parse_schema(schema), []
    for record in records:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, parsed, record)
        messages.append(framed(schema_id, body.getvalue()))
    return messages


def json_schema() -> dict[str, Any]:
    def record(**properties: Any) -> dict[str, Any]:
        required = [name for name in properties if name != "promo_code"]
        return {"type": "object", "properties": properties, "required": required}

    text, whole = {"type": "string"}, {"type": "integer"}
    return {"title": "Order"} | record(
        order_id=text,
        customer_id=text,
        store=text,
        amount_cents=whole | {"minimum": 0},
        currency=text,
        status={"enum": FIELDS["status"]["type"]["symbols"]},
        items={"type": "array", "items": record(sku=text, title=text, qty=whole, price_cents=whole)},
        created_at=whole,
        promo_code={"type": ["string", "null"]},
    )


def protobuf_class(folder: Path) -> Any:
    (folder / "v1.proto").write_text(PROTO)
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", "v1.proto"]
    subprocess.run(protoc, cwd=folder, check=True)
    sys.path.append(str(folder))
    return __import__("v1_pb2").Order


def all_loads(folder: Path) -> list[Load]:
    records, original = orders(3), plain_avro()
    plain, order = original.values, json.dumps(ORDER)
    as_text = rejected().values
    bad = set(random.Random(2).sample(range(POOL), POOL * 4 // 10))
    large = avro(1, ORDER, orders(940, 100))
    documents = [framed(1, json.dumps(each, separators=(",", ":")).encode()) for each in orders(1)]
    message = protobuf_class(folder)
    protos = [framed(1, b"\0" + message(**each).SerializeToString()) for each in records]
    return [
        original,
        Load(
            "reader",
            "Avro, re-encoded",
            "avro",
            [order, json.dumps(RESHAPED)],
            plain,
            [*avro(2, RESHAPED, records)],
            job="reader",
            reader_id=2,
            contract={"output": "reader"},
        ),
        Load(
            "rules", "Avro, three rules", "avro", [order], plain, [*plain], "rules", contract={"rules": RULES}
        ),
        Load(
            "rejected",
            "Avro, 40% rejected",
            "avro",
            [order, json.dumps(AMOUNT_AS_TEXT)],
            [as_text[index] if index in bad else value for index, value in enumerate(plain)],
            [None if index in bad else value for index, value in enumerate(plain)],
        ),
        Load("large", "Avro, 50 kB", "avro", [order], large, [*large], share=0.015),
        Load("json", "JSON Schema", "json", [json.dumps(json_schema())], documents, [*documents]),
        Load("protobuf", "Protobuf", "protobuf", [PROTO], protos, [*protos]),
    ]
