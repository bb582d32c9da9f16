"""The runbook's commands, as they stand on the page."""

import json
import re
import shlex
import shutil
from functools import partial

from ruamel.yaml import YAML

from tests.deadletter.incident import command, header
from tests.support.broker import ROOT
from tests.support.contracts import EXAMPLES, avro_message, read_avro
from tests.support.sidecar import Sidecar


def orders(schema, bad_schema):
    """A hundred, of which forty have their amount as text, and two of those no number."""
    sample = json.loads((EXAMPLES / "orders/samples/v2.jsonl").read_text().splitlines()[0])
    for number in range(100):
        if number % 5 > 1:
            yield avro_message(2, schema, sample | {"amount_cents": number})
        else:
            yield avro_message(
                3, bad_schema, sample | {"amount_cents": str(number) if number < 95 else "8,00"}
            )


def test_the_runbook_ends_in_a_passing_audit(kafka, tmp_path, monkeypatch, fake):
    folder = shutil.copytree(EXAMPLES / "orders", tmp_path / "contracts/orders")
    contract, topics = folder / "contract.yaml", kafka.topics()
    yaml, own_topics = YAML(typ="safe"), partial(re.sub, r"orders\.(raw|clean|dlq)", rf"{kafka.prefix}.\1")
    contract.write_text(own_topics(contract.read_text()))
    first, schema, bad_schema = (json.loads((folder / f"v{each}.avsc").read_text()) for each in "122")
    next(field for field in bad_schema["fields"] if field["name"] == "amount_cents")["type"] = "string"
    page = (ROOT / "docs/runbook-bad-version.md").read_text()

    for version in (first, schema, bad_schema):
        fake.add(f"{topics['raw']}-value", version)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAM_GUARD_BOOTSTRAP_SERVERS", kafka.address)
    monkeypatch.setenv("STREAM_GUARD_REGISTRY_URL", fake.url)
    monkeypatch.setenv("STREAM_GUARD_GROUP", f"{kafka.prefix}.{{contract}}")
    kafka.produce(topics["raw"], orders(schema, bad_schema))
    with Sidecar(contract, kafka) as guard:
        guard.await_records(100)

    outputs = []
    for language, block in re.findall(r"```(sh|yaml)\n(.*?)```", page, re.DOTALL):
        if language == "yaml":
            changed = yaml.load(contract) | yaml.load(own_topics(block))
            contract.write_text(json.dumps(changed))
            continue
        for line in block.splitlines():
            result = command(*shlex.split(line, comments=True)[1:])
            assert (result.status, result.err) == (int(line.endswith("# exits 1")), ""), (line, result)
            outputs.append(result.out)

    assert re.search(r"40 +TYPE_MISMATCH +\$\.amount_cents +3 ", outputs[0])
    assert "Passed" in outputs[-2]
    assert "0 pending" in outputs[-1] and "38 replayed, 0 superseded, 2 discarded" in outputs[-1]
    clean = kafka.read(topics["clean"])
    assert len({header(message, "origin") for message in clean}) == 98
    amounts = sorted(read_avro(schema, message.value())["amount_cents"] for message in clean)
    assert amounts == [*range(95), 97, 98, 99]
