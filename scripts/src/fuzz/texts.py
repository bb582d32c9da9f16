"""What people write or store: contracts, schemas, rules, samples, exports, edits and dead letters."""

import io
import json
import re
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

import fastavro
from jsonschema_rs import Draft202012Validator
from ruamel.yaml import YAML

from scripts.src.fuzz.messages import CONTRACTS, MARKER, guard_of, samples, seeds
from stream_guard import Guard
from stream_guard.errors import ContractError, RegistryUnavailable, UsageError
from stream_guard.formats.base import Options, Source
from stream_guard.formats.json_schema.engines import LINEAR, for_engine, is_understood, why_not_understood
from stream_guard.framing import Framing
from stream_guard.routing.dispatcher import letter_block
from stream_guard.routing.headers import Letter, cause_headers, parse_letter, parse_origin, place_of
from stream_guard.rules.cel import EvaluationError, compile_expression
from stream_guard.samples.decoded import decoded_line, read_edits
from stream_guard.samples.dumps import Dumped
from stream_guard.samples.export import ExportedMessage, export_line, parse_line, read_export
from stream_guard.samples.files import judge_file
from stream_guard.samples.transcriber import Transcriber
from stream_guard.verdict import Fault, Reason

_EDITED = ("avro", "protobuf", "json", "csv")


def load_schema(name: str, data: bytes) -> None:
    """A schema is refused with ContractError, or it works with the contract's own in both directions."""
    wire, known = guard_of(name).schemas.format, guard_of(name).reader
    role = "writer" if sum(data[:1]) % 2 else "reader"
    try:
        schema = wire.parse(Source(data[1:].decode(errors="replace"), "fuzzed"), role)
    except ContractError:
        return
    assert schema.shape and schema.identity and schema.bundle()
    writer, reader = (schema, known) if role == "writer" else (known, schema)
    resolver = wire.resolve(writer, reader, Options(prefix=b"", selection=True))
    readings = [resolver.run(seed, 1) for seed in seeds(name)]
    try:
        risks = wire.risks(writer, reader)
    except ContractError:
        assert (name, role) == ("json", "writer")  # A pattern that we cannot read is forgiven until here.
        return
    if name == "avro" and not risks:
        per_value = (Reason.MALFORMED_PAYLOAD, Reason.TRAILING_BYTES, Reason.INVALID_VALUE)
        refused = {each.reason for each in readings if isinstance(each, Fault)}
        assert refused <= {*per_value, Reason.LIMIT_EXCEEDED}, "called compatible, yet refused"
    wire.changes(writer, reader)
    for risk in risks[:1]:
        wire.example(writer, reader, risk.path, "ignore")


@cache
def schema_seeds(name: str) -> list[bytes]:
    texts = [each.source.text for each in guard_of(name).schemas.versions]
    if name != "protobuf":
        texts = [json.dumps(json.loads(text)) for text in texts]
    return [bytes([role]) + text.encode() for text in texts for role in (0, 1)]


@cache
def rule_seeds() -> list[bytes]:
    return (CONTRACTS / "rules.cel").read_bytes().splitlines()


def run_rule(data: bytes) -> None:
    """A rule is refused with ContractError, or runs on the fields that it asked for, in any format."""
    for name in ("avro", "json", "protobuf"):
        guard = guard_of(name)
        try:
            expression = compile_expression(data.decode(errors="replace"), guard.reader.shape)
        except ContractError:
            continue
        options = Options(Framing.CONFLUENT, selection=expression.selection)
        resolver = guard.schemas.format.resolve(guard.reader, guard.reader, options)
        for message in _clean_messages(name):
            try:
                expression.evaluate(resolver.run(message, 5)[1])
            except EvaluationError as error:
                assert MARKER not in str(error) or MARKER.encode() in data, "payload in a detail"


@cache
def _clean_messages(name: str) -> list[bytes]:
    guard = guard_of(name, repairs=True)
    verdicts = [guard.check(_framed(seed)) for seed in seeds(name)]
    return [verdict.value for verdict in verdicts if verdict.value]


def read_letter(data: bytes) -> None:
    """Each line is a header, NAME=VALUE. What reads as a dead letter survives being written again."""
    lines = (line.partition(b"=") for line in data.split(b"\n"))
    headers = [(name.decode(errors="replace"), value if equals else None) for name, equals, value in lines]
    parse_origin(headers)
    if isinstance(letter := parse_letter(headers), Letter):
        fault = Fault(letter.reason, letter.path, letter.detail, letter.rule, letter.part)
        topic, partition, offset = letter.origin
        cause = cause_headers(letter.contract, fault)
        block = letter_block(place_of(topic, partition), offset, cause, letter.timestamp)
        again = parse_letter([*headers, *block])
        assert isinstance(again, Letter)
        assert (again.origin, again.reason, again.headers) == (letter.origin, letter.reason, headers)
        assert again.pointer is None and again.consumer is None, "an earlier header passed for ours"


def letter_seeds() -> list[bytes]:
    fault = Fault(Reason.RULE_FAILED, "$.id", "the rule is false", "positive")
    block = letter_block(
        b"raw/0/", 42, cause_headers("orders", fault, "7", "legacy", "AAAA"), 1_700_000_000_000
    )
    text = b"\n".join(name.encode() + b"=" + value for name, value in block)
    return [text, b"trace\n" + text + b"\nstream-guard.pointer=" + b"a" * 64 + b"\nstream-guard.replayed=1"]


def read_file(data: bytes) -> None:
    """An Avro container, JSON, JSON Lines or CSV, as `validate` reads it. The first byte picks the format."""
    guard = guard_of(("avro", "json", "csv")[sum(data[:1]) % 3], repairs=True)
    with _holding(data[1:]) as file, suppress(UsageError):
        for _ in zip(range(100), judge_file(guard, Path(file.name)), strict=False):
            pass


def container_seeds() -> list[bytes]:
    fields = [{"name": "id", "type": "long"}, {"name": "tags", "type": {"type": "array", "items": "string"}}]
    schema = {"type": "record", "name": "Order", "fields": fields}
    files = []
    for codec in ("null", "deflate", "snappy", "zstandard", "bzip2", "xz"):
        file = io.BytesIO()
        fastavro.writer(file, schema, [{"id": 1, "tags": ["a"]}] * 3, codec, sync_marker=b"0123456789abcdef")
        files.append(b"\x00" + file.getvalue())
    return files


@cache
def text_file_seeds() -> list[bytes]:
    records = [sample for _, sample in samples("json")]
    lines = "\r\n".join(json.dumps(each, default=float) for each in records)
    texts = [lines, json.dumps(records, default=float, indent=1), "id;amount\n1;2.50\n"]
    return [bytes([index]) + text.encode() for index in range(3) for text in texts]


def read_exported(data: bytes) -> None:
    with _holding(data[1:]) as file, suppress(UsageError):
        for _, message in read_export(Path(file.name)):
            assert isinstance(message, Dumped) or parse_line(export_line(message)) == message


def export_seeds() -> list[bytes]:
    message = ExportedMessage(b"\x00\xff", b"key", [("trace", b"abc"), ("trace", None)], 1, "raw/0/1")
    return [b"\x00" + export_line(message).encode(), b'\x00{"value": null, "headers": {"a": ""}}\n\n']


def dump_seeds() -> list[bytes]:
    """As kcat and rpk print a message."""
    kcat = b'"offset":1,"ts":5,"headers":["a","b"],"key":null,"payload":"\\u0000\xff"'
    rpk = b'"key":"k","value":"\\ufffd{}","headers":[{"key":"a","value":"b"}],"timestamp":5'
    return [
        b'\x00{"topic":"t","partition":0,%s}' % kcat,
        b'\x00{"topic":"t",%s,"partition":0,"offset":1}' % rpk,
    ]


def apply_edits(data: bytes) -> None:
    """A file for `dlq replay --edits`. The first byte picks the format that its records are written in."""
    transcriber = Transcriber(guard_of(_EDITED[sum(data[:1]) % len(_EDITED)]))
    with _holding(data[1:]) as file, suppress(UsageError):
        for edit in read_edits(Path(file.name)):
            transcriber.write(edit.content, edit.given.get("headers", ()), None)


@cache
def edit_seeds() -> list[bytes]:
    lines = []
    for index, name in enumerate(_EDITED):
        for seed in seeds(name):
            message = ExportedMessage(_framed(seed), b"\xff", [("trace", b"a")], 1, "raw/0/1")
            content = Transcriber(guard_of(name)).read(message.value, message.headers).content
            lines.append(bytes([index]) + decoded_line(message, content, {}).encode())
    return lines


def rewrite_pattern(data: bytes) -> None:
    """A JSON Schema's `pattern` runs, or is refused with a reason. Escaped, it matches just its own text."""
    text = data.decode(errors="replace")
    if not all(is_understood(keyword, text) for keyword in ("pattern", "patternProperties")):
        why_not_understood(text)
    literal = for_engine({"pattern": f"^{re.escape(text)}$"}, linear=True)
    validator = Draft202012Validator(literal, pattern_options=LINEAR)
    assert validator.is_valid(text) and not validator.is_valid(f"{text}\n")


def pattern_seeds() -> list[bytes]:
    return [
        rb"^(?=.*\d)(?!x)[\w\-.]{1,8}$",
        rb"(?<n>a|[^\ud83d\ude00\s])+?\k<n>\p{L}\cA\x41",
        rb"[\b-\u{10}]{,}",
    ]


def load_contract_text(data: bytes) -> None:
    """A contract beside the Avro schemas is refused with ContractError, or it judges their messages."""
    with TemporaryDirectory() as folder:
        for schema in (CONTRACTS / "avro").glob("*.avsc"):
            shutil.copy(schema, folder)
        Path(folder, "contract.yaml").write_bytes(data[1:])
        with suppress(ContractError, RegistryUnavailable):  # The latter if it lists no ids.
            guard = Guard.from_file(folder)
            for seed in seeds("avro"):
                guard.check(_framed(seed))


@cache
def contract_seeds() -> list[bytes]:
    text = (CONTRACTS / "avro/contract.yaml").read_bytes()
    return [b"\x00" + text, b"\x00" + json.dumps(YAML(typ="safe").load(text)).encode()]


def _framed(seed: bytes) -> bytes:
    return bytes([0, 0, 0, 0, seed[0] + 1]) + seed[1:]


def _holding(content: bytes) -> Any:
    file = NamedTemporaryFile(buffering=0)  # noqa: SIM115
    file.write(content)
    return file
