"""A relay from one loopback port to another. It has a process of its own, so a signal cuts the link."""

import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any, Self

_HOST = "127.0.0.1"


class Link:
    def __init__(self, port: int, behind: int, delay: float = 0) -> None:
        """`delay` is the seconds that it adds to a round trip."""
        self.address, self.behind = f"{_HOST}:{port}", f"{_HOST}:{behind}"
        self._command = [sys.executable, "-I", __file__, str(port), str(behind), str(delay)]

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, start_new_session=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    @contextmanager
    def silenced(self) -> Iterator[None]:
        """Nothing gets through, and neither side is told. What was sent arrives late."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    @contextmanager
    def severed(self) -> Iterator[None]:
        """Connections end, with whatever was under way, and new ones are refused."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, port: int, behind: int, delay: float) -> None:
        super().__init__((_HOST, port), socketserver.BaseRequestHandler)
        self._behind, self._delay = behind, delay

    def finish_request(self, client: Any, _: object) -> None:
        with suppress(OSError), socket.create_connection((_HOST, self._behind)) as server:
            answers = threading.Thread(target=_pump, args=(server, client, 0), daemon=True)
            answers.start()
            _pump(client, server, self._delay)
            answers.join()


def _pump(source: socket.socket, sink: socket.socket, delay: float) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for data in _late(_received(source), delay) if delay else _received(source):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _received(source: socket.socket) -> Iterator[bytes]:
    with suppress(OSError):
        while data := source.recv(2**20):
            yield data


def _late(pieces: Iterator[bytes], delay: float) -> Iterator[bytes]:
    """As on a long wire, many are under way at once."""
    under_way: SimpleQueue[tuple[float, bytes] | None] = SimpleQueue()

    def take() -> None:
        for data in pieces:
            under_way.put((time.monotonic() + delay, data))
        under_way.put(None)

    threading.Thread(target=take, daemon=True).start()
    for due, data in iter(under_way.get, None):
        time.sleep(max(due - time.monotonic(), 0))
        yield data


if __name__ == "__main__":
    relay = _Relay(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    sys.stdin.read()  # So it ends with its parent.
