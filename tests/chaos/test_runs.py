"""scripts/chaos: the guard passes it, and a guard with a flaw does not."""

import json
import subprocess
import sys

import pytest

from scripts.src.chaos.faults import possible_with
from tests.support.broker import ROOT

# Each run has a broker and up to nine guards of its own, so they take turns.
pytestmark = [pytest.mark.xdist_group("chaos"), pytest.mark.timeout(660)]
KINDS = [name for name in possible_with(1) if name != "broker-kill"]  # The restart in a commit will do.


def chaos(logs, arguments):
    command = [
        sys.executable,
        "-m",
        "scripts.src.chaos",
        "--json",
        "--timeout=600",
        "--logs",
        logs,
        *arguments.split(),
    ]
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    print(result.stdout)
    return result.returncode, json.loads(result.stdout)["streams"]


def test_every_record_is_in_one_place_after_every_kind_of_fault(tmp_path):
    status, streams = chaos(tmp_path, f"--records 40000 --faults {len(KINDS)} --kinds {' '.join(KINDS)}")
    assert status == 0
    assert streams.keys() == {"classic", "consumer", "ordered"}
    assert {name for stream in streams.values() for name in stream["faults"]} == set(KINDS)
    assert sum(stream["reasons"].get("UNDELIVERABLE", 0) for stream in streams.values()) == 4
    for stream in streams.values():
        assert stream["clean"] + stream["dead_letters"] == stream["records"] >= 13_333
        assert stream["replayed"] > 0
        assert stream["twin"] == stream["legacy"] == stream["clean"] + stream["replayed"]
    assert streams["ordered"]["held"] > streams["ordered"]["held_for_good"] > 0


def test_guards_audit_and_replay_ride_out_elections_on_three_brokers(tmp_path):
    kinds = "leader-kill transaction-coordinator-freeze link-cut"
    status, streams = chaos(tmp_path, f"--brokers 3 --kinds {kinds} --records 4000 --streams classic")
    (stream,) = streams.values()
    assert (status, stream["bad_exits"]) == (0, [])
    assert (stream["guard_starts"], stream["audits_given_up"]) == (2, 0)
    assert stream["audits"] > 1 and stream["records"] > 4000


@pytest.mark.long
def test_a_guard_that_does_not_rewind_is_caught(tmp_path):
    options = "--sabotage no-rewind --kinds refused-key --faults 1 --records 2000 --streams classic"
    status, streams = chaos(tmp_path, options)
    assert status == 1
    # The clean topic is compacted, so the audit cannot tell a lost tombstone from a removed one.
    assert streams["classic"]["missing"] >= streams["classic"]["audit"]["missing_count"] > 0


@pytest.mark.long
def test_a_guard_that_commits_offsets_outside_the_transaction_is_caught(tmp_path):
    options = "--sabotage offsets-outside --kinds kill-in-transaction --faults 3 --records 4000"
    status, streams = chaos(tmp_path, f"{options} --protocols consumer")
    assert status == 1
    assert streams["consumer"]["duplicated"] > 0
    assert streams["consumer"]["audit"]["duplicated_count"] > 0


@pytest.mark.long
def test_a_view_that_gets_unrepaired_records_is_caught(tmp_path):
    options = "--sabotage unrepaired-view --kinds scale --faults 1 --records 1000 --streams classic"
    status, streams = chaos(tmp_path, options)
    assert status == 1
    assert streams["classic"]["problems_by_topic"] == {"twin": streams["classic"]["wrong_bytes"]}
    assert streams["classic"]["audit"]["ok"]  # It goes by offsets, so only the checker can see this.


@pytest.mark.long
def test_a_tombstone_that_does_not_wait_is_caught(tmp_path):
    options = "--sabotage hasty-tombstones --kinds scale --faults 1 --records 3000 --streams ordered"
    status, streams = chaos(tmp_path, options)
    assert status == 1
    assert streams["ordered"]["overtaking"] > 0
