"""The start-up check, and what `run` makes of its arguments."""

import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Thread

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from stream_guard.contract_file import load_contracts, upstream_first
from stream_guard.errors import KafkaUnavailable
from stream_guard.kafka.cluster import Cluster
from stream_guard.kafka.settings import KafkaSettings
from stream_guard.monitoring import Monitoring
from stream_guard.pipeline.loop import Sidecar as Loop
from stream_guard.pipeline.options import Delivery, RunOptions
from stream_guard.pipeline.preflight import check_topics
from stream_guard.verdict import Outcome
from tests.pipeline.orders import bad, config, contract, good, ours
from tests.support.contracts import cli
from tests.support.kafka import eventually
from tests.support.sidecar import Sidecar


def check(kafka, location, create=False):
    check_topics(Cluster(KafkaSettings.load(kafka.address)), upstream_first(load_contracts(location)), create)


def refusal(file, kafka, *arguments):
    with Sidecar(file, kafka, *arguments) as guard:
        return guard.wait(), guard.output


def test_all_that_is_wrong_with_the_topics_is_named_at_once(kafka, tmp_path):
    topics = kafka.topics(2, dead_letter={"cleanup.policy": "compact,delete", "max.message.bytes": "500"})
    topics["clean"] = kafka.create(f"{kafka.prefix}.narrow")
    view = {"name": "old", "reader": "v1.avsc", "topic": f"{kafka.prefix}.view"}
    status, output = refusal(contract(tmp_path, topics, consumers=[view]), kafka)
    assert status == 2
    assert f"{view['topic']} does not exist; create it, or pass --create-topics" in output
    assert f"give {topics['clean']} 2 partitions" in output
    assert "is compacted" in output and "set its cleanup.policy to delete" in output
    assert "max.message.bytes is 500; raise it to" in output


def test_created_topics_suit_their_raw_topic(kafka, tmp_path):
    names = {role: f"{kafka.prefix}.{role}" for role in ("raw", "clean", "dead_letter", "ledger")}
    kafka.create(names["raw"], 3, {"cleanup.policy": "compact", "max.message.bytes": "3000000"})
    view = {"name": "old", "reader": "v1.avsc", "topic": f"{kafka.prefix}.view"}
    check(kafka, contract(tmp_path, names, consumers=[view]), create=True)
    for topic in (names["clean"], view["topic"], names["dead_letter"]):
        assert kafka.partitions(topic) == [0, 1, 2]
        assert int(config(kafka, topic)["max.message.bytes"]) > 3_000_000
    policies = [config(kafka, topic)["cleanup.policy"] for topic in names.values()]
    assert policies == ["compact", "compact", "delete", "compact"]
    assert config(kafka, names["dead_letter"])["retention.ms"] == str(30 * 86_400_000)


def test_contracts_in_a_chain_leave_a_trail(kafka, tmp_path):
    raw, middle, last, letters = (f"{kafka.prefix}.{name}" for name in ("raw", "middle", "last", "dlq"))
    kafka.create(raw, 2)
    contract(tmp_path / "a", {"raw": middle, "clean": last, "dead_letter": letters}, name="second")
    contract(tmp_path / "b", {"raw": raw, "clean": middle, "dead_letter": letters}, name="first")
    kafka.produce(raw, [{"value": value, "partition": 1} for value in (bad(), good())])
    with Sidecar(tmp_path, kafka, "--create-topics") as guard:
        guard.await_records(1, contract="second")
    assert [[value.decode() for _, value in m.headers()] for m in kafka.read(last)] == [
        [f"{raw}/1/1", f"{middle}/1/0"]
    ]
    assert [ours(letter)["contract"] for letter in kafka.read(letters)] == ["first"]


def test_a_loop_through_dead_letters_is_refused_before_it_is_deployed(tmp_path):
    contract(tmp_path / "a", {"raw": "x", "clean": "y", "dead_letter": "d"}, name="a")
    contract(tmp_path / "b", {"raw": "y", "clean": "z", "dead_letter": "x"}, name="b")
    result = cli("check", tmp_path)
    assert result.returncode == 2
    assert f"the topics form a loop: x > y > x; let {tmp_path / 'b/contract.yaml'} write" in result.stderr


def test_contracts_cannot_share_a_group(kafka, tmp_path):
    for name in "ab":
        contract(tmp_path / name, {"raw": name, "clean": f"{name}.clean", "dead_letter": "d"}, name=name)
    status, output = refusal(tmp_path, kafka, "--group", "one")
    assert status == 2 and "put {contract} into --group" in output


def test_a_reader_that_is_not_registered_is_a_usage_error(kafka, tmp_path, fake):
    file = contract(tmp_path, kafka.topics(), output="reader")
    status, output = refusal(file, kafka, "--registry-url", fake.url)
    assert status == 2 and "stream-guard register" in output


def test_an_unreachable_broker_is_named_with_the_cause():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(
            KafkaUnavailable, match=f"cannot reach Kafka at {address}: .*refused.*--bootstrap-servers"
        ):
            Cluster(KafkaSettings.load(address), timeout=2).partition_count("orders")


def test_one_broker_that_does_not_answer_does_not_fail_the_check(kafka, tmp_path, monkeypatch):
    topics = kafka.topics()
    kafka.produce(topics["raw"], [good()])
    ask, unanswered = AdminClient.describe_configs, [KafkaException(KafkaError(KafkaError._TIMED_OUT))]

    def describe_configs(*arguments, **options):
        if unanswered:
            raise unanswered.pop()
        return ask(*arguments, **options)

    monkeypatch.setattr(AdminClient, "describe_configs", describe_configs)
    settings, options = KafkaSettings.load(kafka.address), RunOptions(group=kafka.prefix)
    loop = Loop(load_contracts(contract(tmp_path, topics)), settings, options, monitoring := Monitoring())
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(loop.run)
        try:
            (monitor,) = monitoring.monitors
            eventually(lambda: running.done() or monitor.totals[Outcome.ACCEPTED])
        finally:
            loop.stop()
    running.result()
    assert not unanswered and len(kafka.read(topics["clean"])) == 1


def test_the_loop_runs_in_process_on_the_mock_cluster(tmp_path):
    host = Producer({"test.mock.num.brokers": 1, "log_level": 2})
    (broker,) = host.list_topics(timeout=30).brokers.values()
    topics = {"raw": "raw", "clean": "clean", "dead_letter": "dlq"}
    for topic in topics.values():
        host.list_topics(topic, timeout=30)
    for value in (good(), bad()):
        host.produce("raw", value)
    assert host.flush(30) == 0
    options = RunOptions(delivery=Delivery.AT_LEAST_ONCE, admin_api=False)
    settings = KafkaSettings.load(f"{broker.host}:{broker.port}")
    loop = Loop(load_contracts(contract(tmp_path, topics)), settings, options, monitoring := Monitoring())
    thread = Thread(target=loop.run)
    thread.start()
    try:
        (monitor,) = monitoring.monitors
        eventually(lambda: monitor.totals[Outcome.ACCEPTED] == monitor.totals[Outcome.REJECTED] == 1)
    finally:
        loop.stop()
        thread.join()
