"""A broker with ACLs, short KIP-848 sessions, and two more ways in: SASL/SCRAM over TLS, and a slow link."""

from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from scripts.src.chaos.link import Link
from scripts.src.kafka.ports import free_ports
from tests.chaos.secured import self_signed
from tests.support.broker import Broker, listeners

DELAY = 0.02
"""Seconds that the slow link adds to a round trip."""


class Special(NamedTuple):
    plain: str
    """For the tests themselves, which may do anything."""
    secure: str
    certificate: Path
    slow: str


@contextmanager
def special(folder):
    certificate, key = self_signed()
    (folder / "ca.pem").write_bytes(certificate)
    (folder / "broker.pem").write_bytes(key + certificate)
    secure_port, *link_ports = free_ports(3)
    secure, link = f"127.0.0.1:{secure_port}", Link(*link_ports, DELAY)
    settings = listeners(SASL_SSL=secure, SLOW=link) | {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "group.consumer.session.timeout.ms": 3000,
        "group.consumer.min.session.timeout.ms": 3000,
        "group.consumer.heartbeat.interval.ms": 300,
        "group.consumer.min.heartbeat.interval.ms": 300,
    }
    with link, Broker(folder / "kafka", settings) as broker:
        yield Special(broker.address, secure, folder / "ca.pem", link.address)
