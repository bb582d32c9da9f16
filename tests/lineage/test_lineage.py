import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import patch

import pytest
from confluent_kafka import Consumer, TopicPartition
from typer.testing import CliRunner

from stream_guard.cli.main import build_app
from stream_guard.errors import UsageError
from stream_guard.kafka.cluster import Cluster
from tests.support.broker import Broker
from tests.support.contracts import EXAMPLES, avro_record, cli, write_contract
from tests.support.kafka import Kafka, eventually

APP = build_app(("lineage",))
ORDER = avro_record(
    id="string", amount="long", items={"type": "array", "items": avro_record("Item", qty="int")}
)
JOBS = [
    {"name": "clean_orders", "owner": "dwd@example.com", "reads": ["ods_orders"], "writes": ["dwd_orders"]},
    {"name": "by_city", "owner": "dws@example.com", "reads": ["dwd_orders"], "writes": ["dws_city"]},
    {"name": "report", "owner": "bi@example.com", "reads": ["dws_city"], "writes": ["rpt_daily"]},
]


def declare(folder, jobs, sources=()):
    (folder / "lineage.yaml").write_text(json.dumps({"jobs": jobs, "sources": sources}))
    return folder


def contract(folder, files=None, **keys):
    topics = {"raw": "raw_orders", "clean": "ods_orders", "dead_letter": "orders.dlq"}
    keys = {"owner": "ods@example.com", "topics": topics, "reader": "order.avsc", **keys}
    write_contract(folder / "orders", {"order.avsc": ORDER, **(files or {})}, **keys)
    return folder


def lineage(folder, *arguments):
    return CliRunner().invoke(
        APP, ["lineage", *arguments, "--contracts", str(folder)], catch_exceptions=False
    )


def report(folder, *arguments):
    return json.loads(lineage(folder, *arguments, "--json").stdout)


@pytest.fixture
def chain(tmp_path):
    return declare(contract(tmp_path), JOBS, ["raw_orders"])


def test_four_hops_up_from_the_report(chain):
    found = report(chain, "upstream", "rpt_daily")
    assert [(hop["hop"], hop["from"], hop["job"]) for hop in found["hops"]] == [
        (1, "dws_city", "report"),
        (2, "dwd_orders", "by_city"),
        (3, "ods_orders", "clean_orders"),
        (4, "raw_orders", "stream-guard.orders"),
    ]
    assert (found["origins"], found["broken"]) == (
        [{"dataset": "raw_orders", "job": None, "owner": None}],
        [],
    )
    assert lineage(chain, "upstream", "rpt_daily").exit_code == 0


def test_four_datasets_and_their_owners_down_from_the_source(chain):
    shown = lineage(chain, "downstream", "raw_orders").stdout
    assert "Datasets affected (4): ods_orders, dwd_orders, dws_city, rpt_daily" in shown
    assert "Owners to tell (4): ods@example.com, dwd@example.com, dws@example.com, bi@example.com" in shown


def test_a_missing_job_breaks_the_chain(chain):
    declare(chain, JOBS[1:], ["raw_orders"])
    found = report(chain, "upstream", "rpt_daily")
    assert (len(found["hops"]), found["origins"], found["broken"]) == (2, [], ["dwd_orders"])
    result = cli("lineage", "upstream", "rpt_daily", "--contracts", chain)
    assert result.returncode == 1
    assert "The chain is broken at dwd_orders" in result.stdout
    assert "Origin" not in result.stdout
    assert "dwd_orders<br>broken chain" in lineage(chain, "graph").stdout


def test_a_producer_that_reads_nothing_is_an_origin(tmp_path):
    contract(tmp_path, producers=[{"name": "checkout", "owner": "shop@example.com"}])
    assert (
        "Origin: raw_orders, written by checkout (shop@example.com)"
        in lineage(tmp_path, "upstream", "ods_orders").stdout
    )


def test_cycles_end_in_a_folder_without_contracts(tmp_path):
    declare(
        tmp_path, [{"name": "f", "reads": "a", "writes": "b"}, {"name": "g", "reads": "b", "writes": "a"}]
    )
    assert len(report(tmp_path, "upstream", "a")["hops"]) == 2
    assert report(tmp_path, "downstream", "a")["datasets"] == ["b"]


def test_dead_letters_are_a_dataset_once_a_job_reads_them(chain):
    declare(chain, [{"name": "triage", "reads": "orders.dlq", "writes": "tickets"}], ["raw_orders"])
    assert [hop["from"] for hop in report(chain, "upstream", "tickets")["hops"]] == [
        "orders.dlq",
        "raw_orders",
    ]


@pytest.fixture
def consumers(tmp_path):
    files = {
        "money.avsc": avro_record(total={"type": "long", "aliases": ["amount"]}),
        "ids.avsc": avro_record(id="string"),
    }
    listed = [
        {"name": "billing", "owner": "fin@example.com", "reader": "money.avsc", "writes": ["dwd_orders"]},
        {"name": "search", "reader": "ids.avsc", "topic": "orders.ids", "id": 1, "writes": ["index"]},
        {"name": "stock", "reader": "order.avsc"},
        {"name": "archive", "writes": ["lake"]},
    ]
    return declare(contract(tmp_path, files, consumers=listed), JOBS[1:2])


@pytest.mark.parametrize(
    ("field", "jobs"),
    [
        ("amount", {"billing", "by_city", "stock", "archive"}),
        ("id", {"search", "stock", "archive"}),
        ("$.items[0].qty", {"stock", "archive"}),
    ],
)
def test_a_field_affects_its_readers_and_consumers_without_a_reader(consumers, field, jobs):
    hops = report(consumers, "downstream", "raw_orders", "--field", field)["hops"]
    assert {hop["job"] for hop in hops} == {"stream-guard.orders", *jobs}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["upstream", "ods_order"], "did you mean ods_orders"),
        (["downstream", "ods_orders", "--field", "amont"], "did you mean amount"),
        (["downstream", "ods_orders", "--field", "a..b"], "not a field path"),
        (["downstream", "lake", "--field", "id"], "no contract describes the fields of lake"),
    ],
)
def test_mistakes_are_named(consumers, arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        lineage(consumers, *arguments)


def test_a_misspelt_key_in_the_lineage_file(tmp_path):
    (tmp_path / "lineage.yaml").write_text("\ufeffjobs:\r\n  - name: a\r\n    write: [b]\r\n")
    result = cli("lineage", "graph", "--contracts", tmp_path)
    assert result.returncode == 2
    assert "line 3: unknown key `jobs[0].write`; did you mean `writes`?" in result.stderr


def test_names_stay_text_in_diagrams(tmp_path):
    name = 'a"] --> x; <b>&lt;`#1;\\\nend'
    declare(tmp_path, [{"name": name, "reads": name, "writes": "b"}], [name])
    lines = lineage(tmp_path, "graph").stdout.splitlines()
    label = re.fullmatch(r'  j0\("([^"<>&`\\]*)"\)', lines[3])[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name
    assert lines[4:6] == ["  d0 --> j0", "  j0 --> d1"]
    drawn = lineage(tmp_path, "graph", "--format", "dot").stdout
    assert r'j0 [label="a\"] --> x; <b>&amp;lt;`#1;\\ end", shape=box];' in drawn


def test_the_examples_form_whole_chains():
    assert report(EXAMPLES, "graph")["broken"] == []
    assert "rpt_daily" in report(EXAMPLES, "downstream", "orders.raw")["datasets"]


def test_a_broker_shows_undeclared_groups_and_those_around_the_guard(tmp_path, kafka):
    topics, prefix = kafka.topics(), kafka.prefix
    contract(tmp_path, topics=topics, consumers=[{"name": "billing", "group": f"{prefix}.billing"}])
    connection = ["--bootstrap-servers", kafka.address, "--group", prefix + ".{contract}"]

    def commit(group, role):
        consumer = Consumer(kafka.settings | {"group.id": f"{prefix}.{group}"})
        consumer.list_topics(topics[role], timeout=30)
        consumer.commit(offsets=[TopicPartition(topics[role], 0, 0)], asynchronous=False)
        consumer.close()

    commit("orders", "raw")
    commit("billing", "clean")
    assert report(tmp_path, "graph", *connection)["stray_groups"] == []
    commit("billing", "raw")
    never_commits = Consumer(kafka.settings | {"group.id": f"{prefix}.shadow", "enable.auto.commit": False})
    try:
        never_commits.subscribe([topics["clean"]])
        eventually(lambda: never_commits.poll(0.1) is None and never_commits.assignment())
        result = lineage(tmp_path, "downstream", topics["raw"], *connection)
    finally:
        never_commits.close()
    assert result.exit_code == 1
    assert re.findall(r"The group \w+\.(\w+) reads \w+\.(.+?)\.", result.stdout) == [
        ("billing", "raw around the guard"),
        ("shadow", "clean undeclared"),
    ]


@pytest.mark.long
def test_the_search_for_stray_groups_rides_out_a_restart(tmp_path):
    with Broker(tmp_path / "kafka") as broker, Kafka(broker.address) as kafka:
        topics = kafka.topics()
        contract(tmp_path, topics=topics)
        with closing(Consumer(kafka.settings | {"group.id": "around"})) as consumer:
            consumer.list_topics(topics["raw"], timeout=30)
            consumer.commit(offsets=[TopicPartition(topics["raw"], 0, 0)], asynchronous=False)
        listing = Cluster.assigned_topics

        def crash_after_listing(cluster):
            found = listing(cluster)
            broker.kill()
            restarts.submit(broker.start)
            return found

        with ThreadPoolExecutor() as restarts, patch.object(Cluster, "assigned_topics", crash_after_listing):
            result = lineage(tmp_path, "graph", "--bootstrap-servers", broker.address, "--json")
    assert [each["group"] for each in json.loads(result.stdout)["stray_groups"]] == ["around"]


def test_the_lineage_file_stands_for_its_folder(chain):
    assert report(chain / "lineage.yaml", "graph") == report(chain, "graph")


def test_a_question_about_dead_letters_is_pointed_to_the_raw_topic(chain):
    with pytest.raises(UsageError, match="holds dead letters, and no job reads it; ask about raw_orders"):
        lineage(chain, "upstream", "orders.dlq")
