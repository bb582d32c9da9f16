"""An old value must not overwrite a newer one, or bring back a deleted key."""

from tests.deadletter.incident import CAST, COMPACTED, Incident, bad, copy_of, good, paused
from tests.support.contracts import avro_record
from tests.support.sidecar import Sidecar

HISTORY = [
    bad(0, key=b"updated"),
    bad(1, key=b"deleted"),
    good(2, key=b"older"),
    bad(3, key=b"older"),
    good(4, key=b"updated"),
    {"key": b"deleted", "value": None},
    bad(6, key=b"twice"),
    bad(7, key=b"twice"),
]


def test_withheld_by_default_on_a_compacted_topic(kafka, tmp_path):
    incident = Incident(kafka, tmp_path, clean=COMPACTED).guard(HISTORY)
    incident.fix()
    assert incident.replay("--dry-run", "--no-skip-superseded") == (5, 0, 0, 0)
    assert incident.replay() == (3, 0, 2, 0)
    assert incident.offsets() == [2, 4, 5, 3, 6, 7]
    assert incident.replay("--no-skip-superseded") == (0, 0, 0, 5)
    assert incident.json("audit")["superseded"] == 2


def test_on_request_elsewhere_and_across_replays(kafka, tmp_path):
    incident = Incident(kafka, tmp_path).guard(HISTORY)
    incident.fix()
    assert incident.replay("--dry-run") == (5, 0, 0, 0)
    assert incident.replay("--origin", f"{incident.raw}/0/7") == (1, 0, 0, 0)
    assert incident.replay("--skip-superseded") == (1, 0, 3, 1)
    assert incident.offsets() == [2, 4, 5, 7, 3]


def test_among_dead_letters_that_stand_out_of_order(kafka, tmp_path):
    incident = Incident(kafka, tmp_path, clean=COMPACTED).guard(
        [bad(number, key=b"k") for number in range(3)]
    )
    incident.recreate(incident.dlq, [copy_of(each) for each in reversed(incident.read(incident.dlq))])
    incident.fix()
    # This rate makes transactions of two.
    assert incident.replay("--dry-run", "--rate", 10) == (1, 0, 2, 0)
    assert incident.replay("--rate", 10) == (1, 0, 2, 0)
    assert incident.offsets() == [2]


def test_live_records_that_arrive_during_the_replay_count(kafka, tmp_path):
    letters = [bad(number, key=b"%d" % number) for number in range(400)]
    incident = Incident(kafka, tmp_path, clean=COMPACTED).guard(letters)
    incident.fix()
    with Sidecar(incident.contract, kafka) as live:
        live.await_ready()
        with incident.spawn("dlq replay", "--rate", 100) as replay:
            incident.await_a_replay()
            with paused(replay):
                kafka.produce(incident.raw, [good(400, key=b"399")])
                live.await_records(1)
            assert replay.wait() == 0
    assert sorted(incident.offsets()) == [*range(399), 400]


def test_a_compacted_view_of_a_plain_topic(kafka, tmp_path):
    incident, view = Incident(kafka, tmp_path), kafka.create(f"{kafka.prefix}.view", config=COMPACTED)
    files = {"view.avsc": avro_record(id="string")}
    consumers = [{"name": "latest", "reader": "view.avsc", "id": 7, "topic": view}]
    incident.write(files, consumers=consumers)
    incident.guard([bad(0, key=b"k"), good(1, key=b"k")])
    incident.write(files, consumers=consumers, **CAST)
    assert incident.replay() == (1, 0, 0, 0)
    assert (incident.offsets(), incident.offsets(view)) == ([1, 0], [1])
    assert incident.json("audit")["views"]["latest"]["superseded"] == 1


def test_records_without_a_key_hide_no_neighbour_with_one(kafka, tmp_path):
    history = [bad(0, key=None), bad(1, key=b"k"), bad(2, key=None), good(3, key=b"k"), good(4, key=None)]
    incident = Incident(kafka, tmp_path).guard(history)
    incident.fix()
    assert incident.replay("--skip-superseded") == (2, 0, 1, 0)
    assert incident.offsets() == [3, 4, 0, 2]
