"""The sidecar's supervisor, around small programs that misbehave."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from scripts.src.kafka.ports import free_ports
from tests.deploy.cluster import CHART
from tests.support.kafka import eventually

OBEDIENT = """
import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: print("resumed"))
signal.signal(signal.SIGHUP, lambda *_: print("reloaded"))
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.3), sys.exit(3)))
print("started")
time.sleep(300)
"""
SERVER = """
import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(sys.argv[2]))
        self.end_headers()
print("started")
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@contextmanager
def supervised(folder, program, *arguments, patience=300):
    """Yields the supervisor, and a function that waits for a text to be logged so many times."""
    (port,) = free_ports(1)
    command = [sys.executable, CHART / "files/keep_running.py", "127.0.0.1", port, patience]
    command += [sys.executable, "-u", "-c", program, port, *arguments]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, process_group=0)
    try:
        yield (
            process,
            lambda text, times=1: eventually(lambda: (folder / "log").read_text().count(text) >= times),
        )
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_signals_reach_the_guard_which_is_waited_for(tmp_path):
    with supervised(tmp_path, OBEDIENT) as (process, logged):
        logged("started")
        process.send_signal(signal.SIGUSR1)
        logged("resumed")
        process.send_signal(signal.SIGHUP)
        logged("reloaded")
        process.terminate()
        assert process.wait(60) == 3


def test_a_crash_is_retried_ever_later_until_the_pod_stops(tmp_path):
    with supervised(tmp_path, "import os; os.kill(os.getpid(), 9)") as (process, logged):
        logged('"status": -9, "seconds": 1')
        logged('"status": -9, "seconds": 2')
        process.terminate()
        assert process.wait(60) == 0


def test_a_stalled_guard_is_replaced(tmp_path):
    with supervised(tmp_path, SERVER, 503, patience=1) as (process, logged):
        logged("killing it")
        logged("started", times=2)
        assert process.poll() is None


def test_a_healthy_guard_is_left_alone(tmp_path):
    with supervised(tmp_path, SERVER, 200, patience=4) as (_, logged):
        logged("GET /healthz", times=15)
        assert "killing" not in (tmp_path / "log").read_text()
