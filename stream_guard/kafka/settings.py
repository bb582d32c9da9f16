"""How to reach Kafka, and the clients made from that."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import monotonic, sleep
from typing import Any, Self, TypeVar

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from stream_guard.errors import UsageError
from stream_guard.kafka import msk
from stream_guard.kafka import properties as sources
from stream_guard.kafka.renewal import Renewal, tls_files

Client = TypeVar("Client")
Config = Mapping[str, Any]

_SECRET = re.compile(r"password|passphrase|secret|\.pem$|oauthbearer\.config")
_ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanisms": "sasl.mechanism",
    "compression.codec": "compression.type",
    "queue.buffering.max.ms": "linger.ms",
    "max.in.flight.requests.per.connection": "max.in.flight",
}
_FETCH_BYTES = 2**20
"""A fetch is counted compressed, and can take fifty times as much memory once it is unpacked."""
_COMMON = {
    "client.id": "stream-guard",
    "allow.auto.create.topics": False,
    "socket.keepalive.enable": True,
    "socket.nagle.disable": True,
    "reconnect.backoff.max.ms": 2000,
    "topic.metadata.refresh.interval.ms": 10_000,
    "enable.metrics.push": False,
}
CONSUMER_DEFAULTS = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "auto.offset.reset": "earliest",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "fetch.max.bytes": _FETCH_BYTES,
    "queued.min.messages": 5000,
    "queued.max.messages.kbytes": 8192,
}
# Under KIP-848 these belong to the broker, and the client refuses them.
_CLASSIC_GROUP = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 8000,
    "heartbeat.interval.ms": 1000,
}
PRODUCER_DEFAULTS = {
    "enable.idempotence": True,
    "acks": "all",
    "compression.type": "lz4",
    # Longer than a transaction takes to fill, so that only a flush sends a batch: see `make_room`.
    "linger.ms": 200,
    "retry.backoff.ms": 10,
    # The client counts uncompressed bytes and a topic compressed ones, so the topic must be the judge.
    "message.max.bytes": 64 * 2**20,
    "queue.buffering.max.messages": 0,
}
_EVENT_HUBS = re.compile(
    r"\.servicebus\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)\b", re.IGNORECASE
)
_RENEWAL_SECONDS = 5.0
"""How long TLS files that once worked may be unusable, while they are being replaced."""

_log = logging.getLogger("stream_guard.librdkafka")
_log.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class KafkaSettings:
    """The user's librdkafka properties. They win over our defaults; a caller's `overrides` win over both."""

    properties: Mapping[str, str] = field(repr=False)
    _worked: set[object] = field(default_factory=set, init=False, repr=False, compare=False)
    """The kinds of client that were made."""

    @classmethod
    def load(
        cls,
        bootstrap_servers: str | None,
        config_file: Path | None = None,
        arguments: Iterable[str] | None = None,
    ) -> Self:
        """From the file, then STREAM_GUARD_KAFKA_* variables, then -X, then the flag: the last one wins."""
        layers = [
            sources.from_file(config_file) if config_file else {},
            sources.from_environment(os.environ),
            sources.from_arguments(arguments or ()),
            {"bootstrap.servers": bootstrap_servers} if bootstrap_servers else {},
        ]
        properties = {_ALIASES.get(name, name): value for layer in layers for name, value in layer.items()}
        if not properties.get("bootstrap.servers"):
            raise UsageError(
                "no Kafka broker is named; pass --bootstrap-servers or set STREAM_GUARD_BOOTSTRAP_SERVERS"
            )
        return cls(properties)

    @property
    def servers(self) -> str:
        return self.properties["bootstrap.servers"]

    def consumer(self, group: str, overrides: Config | None = None) -> Consumer:
        """It reads committed records only, and commits nothing by itself."""
        classic = self.properties.get("group.protocol", "classic").lower() == "classic"
        defaults = CONSUMER_DEFAULTS | (_CLASSIC_GROUP if classic else {})
        # The client insists that one message of the largest size fits into a fetch.
        if (largest := self.properties.get("message.max.bytes", "")).isdecimal():
            defaults["fetch.max.bytes"] = max(int(largest), _FETCH_BYTES)
        return self._client(Consumer, defaults, {"group.id": group, **(overrides or {})})

    def producer(self, overrides: Config | None = None) -> Producer:
        # Event Hubs refuses lz4.
        plain = {"compression.type": "none"} if _EVENT_HUBS.search(self.servers) else {}
        return self._client(Producer, PRODUCER_DEFAULTS | plain, overrides or {})

    def admin(self, overrides: Config | None = None) -> AdminClient:
        return self._client(AdminClient, {}, overrides or {})

    def renewal(self) -> Renewal:
        """Ask for it just before making clients. It says when their certificates have been replaced."""
        return Renewal(self.properties)

    @property
    def login_advice(self) -> str:
        """What to check if the brokers refuse our login."""
        if self._msk:
            return "check that the AWS identity is allowed kafka-cluster:Connect, and that the port is IAM's"
        if self._mechanism == "OAUTHBEARER":
            return "check the sasl.oauthbearer.* properties"
        return "check sasl.mechanism, sasl.username and sasl.password"

    def redact(self, text: str) -> str:
        for name, value in self.properties.items():
            if value and _SECRET.search(name):
                text = text.replace(value, "[hidden]")
        return text

    @property
    def _mechanism(self) -> str:
        return self.properties.get("sasl.mechanism", "").upper()

    @cached_property
    def _msk(self) -> msk.MskTokens | None:
        return msk.MskTokens(self.servers) if self._mechanism == msk.MECHANISM else None

    def _client(
        self, kind: Callable[[dict[str, Any]], Client], defaults: Config, overrides: Config
    ) -> Client:
        """Raises UsageError, or KafkaUnavailable if AWS gives no token."""
        config = {**_COMMON, **defaults, **self.properties, "logger": _ClientLog(self), **overrides}
        if self._msk:
            self._msk.token()  # The client would wait 10 s for it, and then not say why it failed.
            config.setdefault("security.protocol", "SASL_SSL")
            config |= {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": self._msk.callback}
        renewing = kind in self._worked and tls_files(self.properties)
        deadline = monotonic() + (_RENEWAL_SECONDS if renewing else 0)
        while True:
            try:
                client = kind(config)
            except KafkaException as error:
                if monotonic() >= deadline:
                    raise _unusable(self.redact(error.args[0].str())) from None
                sleep(0.1)
            else:
                self._worked.add(kind)
                return client


def _unusable(cause: str) -> UsageError:
    if "mechanism GSSAPI" in cause:
        return UsageError(
            "the Kafka settings ask for Kerberos (GSSAPI, the default sasl.mechanism), which "
            "confluent-kafka's wheels lack; set another sasl.mechanism, "
            "or build it against a librdkafka that has libsasl2"
        )
    return UsageError(
        f"the Kafka settings cannot be used: {cause}; "
        "check --kafka-config, -X and STREAM_GUARD_KAFKA_* against librdkafka's properties"
    )


class _ClientLog:
    """Takes a client's log lines when it is polled. An outage repeats itself, so each kind is rationed."""

    _QUIET_SECONDS = 10

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._quiet_until: dict[str, float] = {}

    def log(self, level: int, _template: str, facility: str, client: str, text: str) -> None:
        # One set of properties serves consumers and producers, and each would warn of the other's.
        if facility == "CONFWARN" or monotonic() < self._quiet_until.get(facility, 0):
            return
        if level > logging.DEBUG:
            self._quiet_until[facility] = monotonic() + self._QUIET_SECONDS
        # Debug lines come only to those who set `debug`.
        shown = min(max(level, logging.INFO), logging.WARNING)
        _log.log(shown, "%s %s: %s", client, facility, self._settings.redact(text))
