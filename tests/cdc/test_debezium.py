"""scripts/cdc: with real PostgreSQL and Debezium, the rebuilt table is right only with `order`."""

import json
import subprocess
import sys

import pytest

from scripts.src.cdc.connect import FORMATS
from scripts.src.cdc.postgres import programs
from scripts.src.cdc.table import ALTERATIONS
from tests.support.broker import ROOT
from tests.support.programs import require


@pytest.mark.timeout(660)
@pytest.mark.parametrize("order", ["per_key", pytest.param("none", marks=pytest.mark.long)])
def test_the_rebuilt_table_equals_the_source_only_in_order(tmp_path, bootstrap, order):
    for program in ("java", "mvn", *(() if programs() else ("initdb",))):
        require(program)
    command = [sys.executable, "-m", "scripts.src.cdc", "--json", "--timeout=600", "--changes=400"]
    command += ["--order", order, "--bootstrap-servers", bootstrap, "--logs", tmp_path]
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    print(result.stdout)
    assert result.returncode == (0 if order == "per_key" else 1)
    run = json.loads(result.stdout)
    assert run["changes"].keys() >= {"insert", "update", "delete", "key change", "truncate", *ALTERATIONS}
    outcomes = {(each["format"], each["order"]): each["equal"] for each in run["streams"]}
    assert outcomes == {(wire, order): order == "per_key" for wire in FORMATS}
    for stream in run["streams"]:
        assert stream["dead_letters"].keys() >= {"RULE_FAILED", "MISSING_FIELD", "TYPE_MISMATCH"}
        assert ("HELD" in stream["dead_letters"]) == (stream["order"] == "per_key")
        assert stream["unavailable_values"] and stream["rows"] > 50
        assert (stream["kills"], stream["crashed"]) == (2, False)
