"""A broker that asks for client certificates on one port and for OAUTHBEARER tokens on another."""

import json
import socket
import socketserver
import threading
from base64 import urlsafe_b64encode
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from scripts.src.kafka.ports import free_ports
from tests.support.broker import Broker, listeners
from tests.support.certificates import Authority


class Relay(socketserver.ThreadingTCPServer):
    """A certificate is checked only as a connection begins, so a test needs a way to end them all."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.behind = f"127.0.0.1:{port}"
        self._port, self._clients = port, set()

    def finish_request(self, client, _):
        self._clients.add(client)
        with socket.create_connection(("127.0.0.1", self._port)) as broker:
            answers = threading.Thread(target=_pump, args=(broker, client), daemon=True)
            answers.start()
            _pump(client, broker)
            answers.join()
        self._clients.discard(client)

    def cut(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


def _pump(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**20):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Locked(NamedTuple):
    plain: str
    by_certificate: Relay
    by_token: str
    """A session there ends when its token does."""
    authority: Authority
    ca_file: Path


@contextmanager
def locked(folder):
    authority = Authority()
    certificate, key = authority.issue("kafka")
    (folder / "ca.pem").write_bytes(authority.pem)
    (folder / "broker.pem").write_bytes(key + certificate)
    behind, token_port = free_ports(2)
    relay, by_token = Relay(behind), f"127.0.0.1:{token_port}"
    settings = listeners(SASL_SSL=by_token, SSL=relay) | {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "connections.max.reauth.ms": 3_600_000,
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="kafka";'
        ),
    }
    with relay, Broker(folder / "kafka", settings) as broker:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield Locked(broker.address, relay, by_token, authority, folder / "ca.pem")
        relay.shutdown()


def unsigned_jwt(expires_at, **claims):
    """The only kind of token that Apache Kafka checks without a plug-in or a key server."""
    parts = ({"alg": "none"}, {"sub": "guard", "exp": expires_at, **claims})
    return "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)
