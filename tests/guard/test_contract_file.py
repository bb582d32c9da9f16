import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from stream_guard import ContractError, Guard
from stream_guard.contract_file import contract_files, load_contract, load_contracts
from tests.support.contracts import EXAMPLES, cli

FROZEN = Path(__file__).parent / "contract-v1"
MINIMAL = """\
version: 1
name: orders
format: avro
topics: {raw: orders.raw, clean: orders.clean, dead_letter: orders.dlq}
reader: v1.avsc
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "v1.avsc").write_text('"long"')
        (tmp_path / "contract.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_contract(tmp_path)

    return write_and_load


def test_defaults(load):
    contract = load(MINIMAL)
    assert (contract.framing, contract.output, contract.mode) == ("confluent", "original", "enforce")
    assert (contract.topics.ledger, contract.value_part.subjects) == (
        "orders.dlq.ledger",
        ("orders.raw-value",),
    )
    assert load(MINIMAL.replace("avro", "json")).framing == "none"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + MINIMAL.encode(),
        MINIMAL.replace("\n", "\r\n").encode(),
        MINIMAL.encode("utf-16"),
        ("---\n# orders\n\n" + MINIMAL + "\nrules:\nconsumers:\n").encode(),
    ],
)
def test_a_file_as_people_save_it(load, saved):
    assert load(saved) == load(MINIMAL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "outptu: reader\n", "line 6: unknown key `outptu`; did you mean `output`"),
        (MINIMAL + "rules:\n  - name: a\n    exp: 'true'\n", r"line 8: unknown key `rules\[0\].exp`.*`expr`"),
        (MINIMAL + "mode: strict\n", "line 6: mode: should be 'enforce', 'observe' or 'watch'"),
        (MINIMAL + "name: twice\n", "line 6: .*duplicate key"),
        (MINIMAL + "key:\n\trequired: true\n", "line 7: .*spaces, not tabs"),
        (MINIMAL + "repairs: [{field: a, cast: true}]\n", "need `output: reader`"),
        (MINIMAL + "event_time: {field: at, max_lateness: 24}\n", "with its unit"),
        (MINIMAL + "schemas: [{id: 1, file: v1.avsc}, {id: 1, file: v1.avsc}]\n", "id 1 is used twice"),
        (MINIMAL + "consumers: [{name: a, topic: b}]\n", "needs a reader"),
        (MINIMAL.replace("v1.avsc", "{subject: s, version: latest}"), "pinned"),
        (MINIMAL.replace("v1.avsc", "v9.avsc"), "line 5: reader: there is no file"),
        (MINIMAL.replace("orders.clean", "orders.raw"), "form a loop"),
        (MINIMAL.replace("orders.clean", "a b"), "a Kafka topic's name"),
        (MINIMAL.replace("version: 1", "version: 2"), "line 1: version: .*newer stream-guard"),
        (MINIMAL.replace("format: avro\n", ""), "`format` is required"),
        (MINIMAL.encode() + b"owner: caf\xe9\n", "save it as UTF-8"),
        (MINIMAL.replace("name: ", "name:\N{NO-BREAK SPACE}"), "line 2 holds a no-break space"),
        (MINIMAL.replace("name: orders", "name: my orders"), "line 2: name: a name is up to 100"),
        (MINIMAL + "schemas: [{id: one, file: v1.avsc}]\n", "whole number .* or a UUID"),
        ("", "expected YAML with the keys version, name"),
        ("[" * 5000, "line 1: not valid YAML: brackets are nested more than the limit of 250 deep"),
        ("#" * 2_000_000, "limit of 1 MiB"),
    ],
    ids=range(22),
)
def test_a_mistake_is_named_with_its_line_and_fix(load, text, message):
    with pytest.raises(ContractError, match=message):
        load(text)


def test_a_folder_of_contracts(tmp_path):
    shutil.copytree(EXAMPLES / "orders", tmp_path / "a")
    shutil.copytree(EXAMPLES / "orders", tmp_path / "..data")
    assert [contract.name for contract in load_contracts(tmp_path)] == ["orders"]
    shutil.copytree(EXAMPLES / "orders", tmp_path / "b")
    with pytest.raises(ContractError, match="both named orders"):
        load_contracts(tmp_path)
    with pytest.raises(ContractError, match="holds 2 contracts"):
        load_contract(tmp_path)
    with pytest.raises(ContractError, match="is a schema, not a contract"):
        load_contracts(tmp_path / "a/v1.avsc")
    with pytest.raises(ContractError, match="there is no contract at"):
        load_contracts(tmp_path / "c")


@pytest.mark.parametrize("file", contract_files(EXAMPLES), ids=lambda file: file.parent.name)
def test_every_example_is_ready_to_run(file):
    guard = Guard.from_file(file)
    guard.prepare()
    assert guard.check(b"", key=b"").outcome == "rejected"


def test_the_frozen_version_1_contract_opens_whole():
    contract = Guard.from_file(FROZEN).contract
    assert [version.id for version in contract.schemas] == [1, 2]
    assert [repair.field for repair in contract.repairs] == [
        "amount_cents",
        "customer_id",
        "currency",
        "price",
    ]
    assert contract.event_time.max_lateness == timedelta(hours=24)
    assert (contract.pause_when.window, contract.drift.fields) == (timedelta(minutes=1), ("amount_cents",))
    assert [(view.name, view.id, view.topic) for view in contract.views] == [("legacy", 1, "orders.v1")]
    assert (contract.key.required, contract.key_part.framing, contract.rules[0].on_fail) == (
        True,
        "none",
        "warn",
    )


def test_a_path_that_the_system_refuses_gives_a_message():
    result = cli("check", "x" * 5000)
    assert (result.returncode, "File name too long" in result.stderr) == (2, True)
