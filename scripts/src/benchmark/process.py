"""A contestant's process, and what it costs."""

import ctypes
import subprocess
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from prometheus_client.parser import text_string_to_metric_families

from scripts.src.kafka.ports import free_ports

PATIENCE = 300
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Process:
    def __init__(self) -> None:
        (self.port,) = free_ports(1)
        """For a guard's metrics and probes."""
        self._child: subprocess.Popen[bytes] | None = None

    def start(self, command: list[Any]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(list(map(str, command)), stdout=self._log, stderr=self._log)
        self._usage = psutil.Process(self._child.pid)

    def stop(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
            self._log.close()

    def terminate(self) -> None:
        """In good order, so that it leaves its group."""
        assert self._child
        self._child.terminate()
        self._child.wait(PATIENCE)
        self._log.close()

    def require_alive(self, since: float) -> None:
        assert self._child
        if self._child.poll() is not None or time.monotonic() - since > PATIENCE:
            self._log.seek(0)
            raise SystemExit(
                f"A contestant ended or stalled:\n{self._log.read()[-3000:].decode(errors='replace')}"
            )

    def await_ready(self) -> None:
        began = time.monotonic()
        while True:
            try:
                self._get("/readyz")
                return
            except OSError:
                self.require_alive(began)
                time.sleep(0.02)

    def metric(self, name: str) -> float:
        """The sum of its series."""
        families = text_string_to_metric_families(self._get("/metrics"))
        samples = (sample for family in families for sample in family.samples)
        return sum(sample.value for sample in samples if sample.name == f"stream_guard_{name}")

    def await_metric(self, name: str, value: float, every: float = 0.2) -> None:
        began = time.monotonic()
        while self.metric(name) != value:
            self.require_alive(began)
            time.sleep(every)

    def cpu_seconds(self) -> float:
        """By the kernel's clock for the process. /proc counts only hundredths of a second."""
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self._usage.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def compiling_seconds(self) -> float:
        """The part of `cpu_seconds` that a JVM has spent on its just-in-time compilers."""
        nanoseconds = 0
        for thread in Path(f"/proc/{self._usage.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):  # Other threads come and go.
                if (thread / "comm").read_text().startswith(("C1 Compiler", "C2 Compiler")):
                    nanoseconds += int((thread / "schedstat").read_text().split()[0])
        return nanoseconds / 1e9

    def percent_of_core(self, seconds: float) -> float:
        """Over the next so many seconds."""
        cpu, began = self.cpu_seconds(), time.monotonic()
        time.sleep(seconds)
        self.require_alive(began)
        return round((self.cpu_seconds() - cpu) / seconds * 100, 1)

    def resident_bytes(self) -> int:
        return self._usage.memory_info().rss

    def mapped_files(self) -> list[Path]:
        return [Path(each.path) for each in self._usage.memory_maps()]

    def peak_bytes(self) -> int:
        """The kernel's high-water mark of resident memory, so no spike is missed."""
        status = Path(f"/proc/{self._usage.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024

    def _get(self, path: str) -> str:
        with _DIRECT.open(f"http://127.0.0.1:{self.port}{path}", timeout=30) as answer:
            return answer.read().decode()
