"""Tokens and certificates that expire within seconds, against a broker that checks them."""

import time
from base64 import urlsafe_b64decode
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer
from confluent_kafka import KafkaException, TopicPartition

from stream_guard.errors import KafkaUnavailable, UsageError
from stream_guard.kafka import renewal as renewal_module
from stream_guard.kafka.msk import MskTokens
from stream_guard.kafka.settings import KafkaSettings
from tests.kafka.locked import locked, unsigned_jwt
from tests.pipeline.orders import contract, good, origins
from tests.support.broker import ROOT
from tests.support.glue import local_aws
from tests.support.kafka import Kafka, eventually
from tests.support.registry import FakeRegistry
from tests.support.sidecar import Sidecar

pytestmark = pytest.mark.xdist_group("locked broker")
TOKEN_SECONDS = 4


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with locked(tmp_path_factory.mktemp("locked")) as running:
        yield running


@pytest.fixture
def kafka(broker):
    with Kafka(broker.plain) as client:
        yield client


@pytest.fixture(scope="module")
def aws():
    with local_aws():
        yield


@pytest.fixture
def signed(aws, monkeypatch):
    """The real signer's tokens, made short-lived and wrapped in a JWT, which is what this broker reads."""
    generate, tokens = signer.generate_auth_token, []

    def wrapped(region):
        token, expiry_ms = generate(region)
        tokens.append(token)
        return unsigned_jwt(expiry_ms / 1000, msk=token), expiry_ms

    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setattr(signer, "DEFAULT_TOKEN_EXPIRY_SECONDS", TOKEN_SECONDS)
    monkeypatch.setattr(signer, "generate_auth_token", wrapped)
    return tokens


def outlive_tokens(settings, kafka):
    """Each kind of client works, is left alone until its first token has expired, and works again."""
    topic = kafka.create(f"{kafka.prefix}.t")
    admin, consumer = settings.admin(), settings.consumer(kafka.prefix)
    producer = settings.producer({"transactional.id": kafka.prefix})
    producer.init_transactions(30)
    consumer.assign([TopicPartition(topic, 0, 0)])
    for value, rest in ((b"first", TOKEN_SECONDS + 1), (b"later", 0)):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.commit_transaction(30)
        assert eventually(lambda: (got := consumer.poll(0.1)) and not got.error() and got.value()) == value
        assert topic in admin.list_topics(timeout=30).topics
        time.sleep(rest)
    consumer.close()


def test_msk_tokens_are_renewed_for_every_kind_of_client(broker, kafka, signed):
    login = ["sasl.mechanisms=aws_msk_iam", f"ssl.ca.location={broker.ca_file}"]
    outlive_tokens(KafkaSettings.load(broker.by_token, None, login), kafka)
    assert len(set(signed)) > 1


def test_so_are_those_of_an_oauth_token_service(broker, kafka):
    def grant(*_):
        return 200, {"access_token": unsigned_jwt(int(time.time()) + TOKEN_SECONDS)}

    with FakeRegistry() as service:
        service.answer, service.media_type = grant, "application/json"
        oauth = {"method": "oidc", "client.id": "a", "client.secret": "b", "token.endpoint.url": service.url}
        login = [
            "security.protocol=SASL_SSL",
            "sasl.mechanism=OAUTHBEARER",
            f"ssl.ca.location={broker.ca_file}",
        ]
        login += [f"sasl.oauthbearer.{name}={value}" for name, value in oauth.items()]
        outlive_tokens(KafkaSettings.load(broker.by_token, None, login), kafka)


def test_the_broker_does_refuse_a_token_that_has_expired(broker, signed, monkeypatch):
    stale = unsigned_jwt(time.time() - 1), (time.time() + 60) * 1000
    monkeypatch.setattr(signer, "generate_auth_token", lambda region: stale)
    login = ["sasl.mechanism=AWS_MSK_IAM", f"ssl.ca.location={broker.ca_file}"]
    with pytest.raises(KafkaException):
        KafkaSettings.load(broker.by_token, None, login).admin().list_topics(timeout=1)


@pytest.mark.parametrize(
    ("servers", "region"),
    [
        ("b-1.shop.abc123.c2.kafka.us-east-2.amazonaws.com:9098", "us-east-2"),
        ("boot-abc.c1.kafka-serverless.ap-south-1.amazonaws.com:9098", "ap-south-1"),
        ("127.0.0.1:1", "eu-west-1"),
    ],
)
def test_a_token_is_signed_for_the_brokers_region_and_expires_in_seconds(aws, monkeypatch, servers, region):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    token, expires_at = MskTokens(servers).token()
    query = dict(parse_qsl(urlsplit(urlsafe_b64decode(token + "==").decode()).query))
    assert query["X-Amz-Credential"].endswith(f"/{region}/kafka-cluster/aws4_request")
    assert expires_at == pytest.approx(time.time() + 900, abs=60)


def test_what_msk_lacks_is_named_at_once(aws, monkeypatch):
    def admin():
        return KafkaSettings.load("127.0.0.1:1", None, ["sasl.mechanism=AWS_MSK_IAM"]).admin()

    with pytest.raises(UsageError, match="set AWS_REGION"):
        admin()
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(KafkaUnavailable, match="no AWS credentials"):
        admin()


def test_the_last_token_serves_while_aws_gives_none(aws, monkeypatch, caplog):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    tokens = MskTokens("127.0.0.1:1")
    first = _, expires_at = tokens.token()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setattr("stream_guard.kafka.msk.time", lambda: expires_at - 100)
    assert tokens.callback(None) == first and "no AWS credentials" in caplog.text
    monkeypatch.setattr("stream_guard.kafka.msk.time", lambda: expires_at)
    with pytest.raises(KafkaUnavailable):
        tokens.callback(None)


@pytest.fixture
def identity(broker, tmp_path):
    """The files of a client certificate, and the properties that name them."""
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"

    def issue(seconds):
        for file, content in zip((certificate, key), broker.authority.issue("guard", seconds), strict=True):
            file.write_bytes(content)

    files = {"ca": broker.ca_file, "certificate": certificate, "key": key}
    properties = ["security.protocol=SSL", *(f"ssl.{kind}.location={file}" for kind, file in files.items())]
    return SimpleNamespace(certificate=certificate, key=key, issue=issue, properties=properties)


def test_a_renewal_is_due_once_the_new_pair_is_whole(broker, identity, monkeypatch):
    monkeypatch.setattr(renewal_module, "_SECONDS_BETWEEN_LOOKS", 0)
    identity.issue(3600)
    settings = KafkaSettings.load(broker.by_certificate.address, None, identity.properties)
    renewal = settings.renewal()
    identity.key.write_bytes(identity.key.read_bytes())
    assert not renewal.due()
    certificate, key = broker.authority.issue("guard")
    for file, content in ((identity.certificate, certificate), (identity.key, b""), (identity.key, key[:80])):
        file.write_bytes(content)
        assert not renewal.due()
    identity.key.unlink()
    assert not renewal.due()
    identity.key.write_bytes(key)
    assert renewal.due() and not settings.renewal().due()
    assert settings.admin().list_topics(timeout=30).brokers


def test_a_running_guard_goes_on_after_its_first_certificate_has_expired(broker, kafka, identity, tmp_path):
    topics = kafka.topics()
    identity.issue(3600)
    place = SimpleNamespace(address=broker.by_certificate.address, prefix=kafka.prefix)
    flags = [f"-X{each}" for each in identity.properties]
    with Sidecar(contract(tmp_path, topics), place, *flags) as guard:
        kafka.produce(topics["raw"], [good()])
        guard.await_records(1)
        # Issued only now, so that a slow start cannot use up its life.
        identity.issue(5)
        time.sleep(6)
        broker.by_certificate.cut()
        kafka.produce(topics["raw"], [good()])
        time.sleep(2)
        assert origins(kafka, topics["clean"]) == [(0, 0)], "the broker refuses the expired certificate"

        identity.issue(3600)
        guard.await_records(2)
        guard.await_ready()
        assert guard.stop() == 0
    assert origins(kafka, topics["clean"]) == [(0, 0), (0, 1)]


SHORT_LIVED_SIGNER = f"""
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer
from tests.kafka.locked import unsigned_jwt
generate, signer.DEFAULT_TOKEN_EXPIRY_SECONDS = signer.generate_auth_token, {TOKEN_SECONDS}
signer.generate_auth_token = lambda region: (unsigned_jwt((ms := generate(region)[1]) / 1000), ms)
"""
SLOW_EXIT = f"""
import ctypes
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.sleep, ctypes.c_void_p({TOKEN_SECONDS}), None)
"""
"""The process lingers after the interpreter has ended, so a client that is left asks it for a token."""


def test_a_running_guard_outlives_its_msk_tokens_and_stops_without_a_crash(broker, kafka, aws, tmp_path):
    topics = kafka.topics()
    (tmp_path / "sitecustomize.py").write_text(SHORT_LIVED_SIGNER + SLOW_EXIT)
    env = {"PYTHONPATH": f"{tmp_path}:{ROOT}", "AWS_REGION": "eu-west-1"}
    place = SimpleNamespace(address=broker.by_token, prefix=kafka.prefix)
    flags = ["-Xsasl.mechanism=AWS_MSK_IAM", f"-Xssl.ca.location={broker.ca_file}"]
    with Sidecar(contract(tmp_path, topics), place, *flags, env=env) as guard:
        for count, rest in ((1, TOKEN_SECONDS + 1), (2, 0)):
            kafka.produce(topics["raw"], [good()])
            guard.await_records(count)
            time.sleep(rest)
        assert guard.stop() == 0
    assert origins(kafka, topics["clean"]) == [(0, 0), (0, 1)]
