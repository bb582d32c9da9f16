"""A real Apicurio Registry from Maven, on loopback, which keeps its data in memory.

A folder's conftest.py imports the `apicurio` fixture. Its tests are marked with ON_APICURIO, so that one
server serves them all, and use subjects of their own.
"""

import fcntl
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from scripts.src.kafka.ports import free_ports
from tests.support.java import QUICK_START, jars
from tests.support.kafka import eventually
from tests.support.programs import require

ON_APICURIO = pytest.mark.xdist_group("apicurio")


class Apicurio:
    """`native_url` is that of its own API, and `confluent_url` that of its Confluent-compatible one."""

    def __init__(self, folder):
        self._log = folder / "apicurio.log"
        (self._port,) = free_ports(1)
        self.native_url = f"http://127.0.0.1:{self._port}/apis/registry/v2"
        self.confluent_url = f"http://127.0.0.1:{self._port}/apis/ccompat/v6"
        self.http = httpx2.Client(base_url=self.native_url, timeout=60, trust_env=False)

    def __enter__(self):
        settings = {"quarkus.http.host": "127.0.0.1", "quarkus.http.port": self._port}
        options = [*QUICK_START, "-Xmx384m", *(f"-D{name}={value}" for name, value in settings.items())]
        with self._log.open("wb") as log:
            command = [require("java"), *options, "-jar", _runner()]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._log.parent)
        try:
            eventually(self._answers, timeout=240, interval=0.3)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self.http.close()

    def _answers(self):
        assert self._process.poll() is None, self._log.read_text()[-5000:]
        with suppress(httpx2.TransportError):
            return self.http.get("/search/artifacts").status_code == 200


_RUNNING = pytest.StashKey[Apicurio]()


@pytest.fixture(scope="session")
def apicurio(pytestconfig, tmp_path_factory):
    # Each import makes a fixture of its own, so the server is kept with the run.
    if _RUNNING not in pytestconfig.stash:
        server = pytestconfig.stash[_RUNNING] = Apicurio(tmp_path_factory.mktemp("apicurio")).__enter__()
        pytestconfig.add_cleanup(server.__exit__)
    return pytestconfig.stash[_RUNNING]


def _runner():
    (archive,) = jars(Path(__file__).with_name("java_apicurio")).glob("*.tar.gz")
    home = archive.with_name("unpacked")
    with archive.open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not home.exists():
            with tarfile.open(archive) as files:
                files.extractall(home.with_suffix(".partial"), filter="data")
            home.with_suffix(".partial").rename(home)
    return next(home.glob("*-runner.jar"))
