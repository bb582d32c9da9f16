"""`stream-guard run` on real Kafka, as Prometheus and the status page see it."""

import json
import re
import subprocess
from itertools import count
from random import Random
from string import Template

from prometheus_client.parser import text_string_to_metric_families

from tests.monitoring.prometheus import prometheus
from tests.monitoring.traffic import DRIFT, PARTITIONS, WRITERS, records, series, shop_contract
from tests.support.broker import ROOT
from tests.support.contracts import cli, confluent
from tests.support.programs import require
from tests.support.sidecar import Sidecar

DASHBOARD = json.loads((ROOT / "helm/stream-guard/files/dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
VARIABLES = {"job": "stream-guard", "contract": "orders", "__rate_interval": "2m", "__range": "5m"}


def scraped(guard, name, *labels):
    return series(text_string_to_metric_families(guard.get("/metrics")[1]), name, *labels)


def drifted(guard):
    scores, limits = (
        scraped(guard, f"drift_{name}", "statistic", "field") for name in ("score", "threshold")
    )
    return {" ".join(key).strip() for key in scores if scores[key] > limits[key]}


def profile(kafka, contract, topic):
    kafka.produce(topic, records(Random(0), 2000))
    result = cli("profile", contract, "--bootstrap-servers", kafka.address)
    assert "from 2,000 records" in result.stdout, result.stderr


def mixed(order, record, random):
    order["customer_id"] = record["key"] = "MARKER"
    order |= random.choice(
        [{}, {}, {"writer": 2}, {"amount_cents": -1}, {"writer": 3, "amount_cents": "800"}]
    )


def test_every_dashboard_query_returns_data(tmp_path, kafka, fake):
    topics = kafka.topics(PARTITIONS)
    view = {"name": "legacy", "reader": "v2.avsc", "topic": kafka.create(f"{kafka.prefix}.view", PARTITIONS)}
    contract = shop_contract(
        tmp_path,
        topics=topics,
        drift=DRIFT,
        output="reader",
        repairs=[{"field": "amount_cents", "cast": True}],
        rules=[{"name": "positive", "expr": "record.amount_cents > 0"}],
        consumers=[view],
    )
    profile(kafka, contract, topics["raw"])
    random, unknown_ids = Random(1), count(1000)
    for number, schema in WRITERS.items():
        assert fake.add(f"{topics['raw']}-value", schema) == number
    fake.add(f"{topics['clean']}-value", WRITERS[1])
    fake.add(f"{view['topic']}-value", WRITERS[2])
    with (
        Sidecar(contract, kafka, "--registry-url", fake.url) as guard,
        prometheus(tmp_path, guard.url.removeprefix("http://")) as ask,
    ):

        def answer(query):
            found = ask("query", query=Template(query).substitute(VARIABLES))["result"]
            return [each for each in found if each["value"][1] != "NaN"]

        def all_answer():
            # Old enough to be refused at once, and a new id each time to keep the registry in use.
            stranger = {"value": confluent(next(unknown_ids), b"MARKER"), "timestamp": 1}
            kafka.produce(topics["raw"], [*records(random, 50, mixed), stranger])
            return all(map(answer, QUERIES))

        try:
            guard.until(all_answer)
        finally:
            assert [query for query in QUERIES if not answer(query)] == []
        # A query that joins two metrics with `or` would answer even if one were misspelt.
        for name in set(re.findall(r"stream_guard_\w+", json.dumps(DASHBOARD))):
            assert answer(name), name
        metrics, page = guard.get("/metrics")[1], guard.get("/")[1]
        assert "MISSING_FIELD" in page
        assert "MARKER" not in metrics + page + guard.output
    check = subprocess.run(
        [require("promtool"), "check", "metrics"], input=metrics, text=True, capture_output=True
    )
    assert (check.returncode, check.stderr) == (0, "")


def test_three_drifts_are_flagged_and_an_unchanged_stream_is_not(tmp_path, kafka):
    def drift(order, record, random):
        order["amount_cents"] *= 100
        if random.random() < 0.3:
            order["coupon"] = None
        if random.random() < 0.5:
            record["key"] = b"hot"

    topics = kafka.topics(PARTITIONS)
    contract = shop_contract(tmp_path, topics=topics, drift=DRIFT | {"window": "1s", "min_records": 2000})
    profile(kafka, contract, topics["raw"])
    with Sidecar(contract, kafka) as guard:
        guard.until(lambda: any(scraped(guard, "drift_windows_total").values()))
        assert drifted(guard) == set()
        kafka.produce(topics["raw"], records(Random(1), 2000, drift))
        guard.await_records(4000, outcome="accepted")
        guard.until(lambda: len(drifted(guard)) >= 3)
        assert drifted(guard) == {"distribution amount_cents", "null_rate coupon", "hot_key_share"}
