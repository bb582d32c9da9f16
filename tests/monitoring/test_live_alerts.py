"""Real Prometheus, with the shipped rules, beside a guard on real Kafka."""

from random import Random
from types import SimpleNamespace

from tests.deadletter.incident import COMPACTED
from tests.monitoring.prometheus import alerting
from tests.monitoring.traffic import PARTITIONS, records, shop_contract
from tests.order.test_truncates import Table
from tests.pipeline import orders
from tests.support.broker import Broker
from tests.support.contracts import cli
from tests.support.sidecar import Sidecar

POSITIVE = [{"name": "positive", "expr": "record.amount_cents > 0"}]


def negative(order, *_):
    order["amount_cents"] = -1


def test_the_broker_dies_under_an_idle_contract(tmp_path):
    contract = shop_contract(tmp_path, owner="shop")
    with (
        Broker(tmp_path / "kafka") as broker,
        Sidecar(contract, SimpleNamespace(address=broker.address, prefix="idle"), "--create-topics") as guard,
        alerting(tmp_path, guard) as await_alerts,
    ):
        await_alerts()
        broker.kill()
        await_alerts(("KafkaUnreachable", "orders", "shop"), ("Paused", "orders", "shop"))


def test_each_team_is_told_of_its_own_contract(tmp_path, kafka):
    topics, home = kafka.topics(PARTITIONS), tmp_path / "contracts"
    keys = {"rules": POSITIVE, "alerts": {"min_records": 3}}
    enforced = shop_contract(home / "orders", owner="shop", topics=topics, **keys)
    shop_contract(
        home / "trial", name="trial", owner="lab", topics={"raw": topics["raw"]}, mode="watch", **keys
    )
    absent = {role: f"{topic}.absent" for role, topic in topics.items()}
    shop_contract(home / "cards", name="cards", owner='the "bank"', topics=absent)
    with Sidecar(home, kafka, "--keep-going", "--reload") as guard, alerting(tmp_path, guard) as await_alerts:
        failed = ("ContractFailed", "cards", 'the "bank"')
        await_alerts(failed)
        kafka.produce(topics["raw"], records(Random(0), 5, negative))
        enforced.write_text("name: [")
        await_alerts(
            failed,
            ("RejectRatioHigh", "orders", "shop"),
            ("ReloadFailed", "orders", "shop"),
            ("WouldReject", "trial", "lab"),
        )


def test_pending_dead_letters_alert_after_a_restart_and_until_a_replay(tmp_path, kafka):
    topics = kafka.topics(PARTITIONS)
    # The broker's retention is 7 days.
    keys = {"owner": "shop", "topics": topics, "alerts": {"pending_for": "1s", "expires_within": "8d"}}
    contract = shop_contract(tmp_path, **keys, rules=POSITIVE)
    kafka.produce(topics["raw"], records(Random(0), 5, negative))
    with Sidecar(contract, kafka) as guard:
        guard.await_records(5)
        guard.stop()
    with Sidecar(contract, kafka) as guard, alerting(tmp_path, guard) as await_alerts:
        await_alerts(("DeadLettersPending", "orders", "shop"), ("DeadLettersExpiring", "orders", "shop"))
        replay = cli("dlq", "replay", shop_contract(tmp_path, **keys), "--bootstrap-servers", kafka.address)
        assert replay.returncode == 0, replay.stderr
        await_alerts()


def test_a_stale_topic_alerts_until_its_truncate_is_discarded(tmp_path, kafka):
    table = Table(kafka, tmp_path, clean=COMPACTED)
    table.contract = table.stream.contract(1, topics=table.topics, cdc="debezium", owner="dba")
    with Sidecar(table.contract, kafka) as guard, alerting(tmp_path, guard) as await_alerts:
        kafka.produce(table.raw, [table.truncation()])
        await_alerts(("TopicStale", "orders", "dba"))
        table.run("dlq discard", "--yes")
        await_alerts()


def test_an_unreadable_schema_has_an_alert_of_its_own(tmp_path, kafka, fake):
    topics, sealed = kafka.topics(), {"domainRules": [{"name": "seal", "type": "ENCRYPT"}]}
    contract = orders.contract(
        tmp_path, topics, owner="shop", rules=[{"name": "a", "expr": "size(record.blob) < 9"}]
    )
    with (
        Sidecar(contract, kafka, "--registry-url", fake.url) as guard,
        alerting(tmp_path, guard) as await_alerts,
    ):
        writer = fake.add(f"{topics['raw']}-value", orders.V1, ruleSet=sealed)
        kafka.produce(topics["raw"], [orders.good(schema_id=writer)])
        await_alerts(("UnreadableSchema", "orders", "shop"), ("NoProgress", "orders", "shop"))
