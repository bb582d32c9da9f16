"""A PostgreSQL server of the run's own, on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg

from scripts.src.chaos.clock import Clock
from scripts.src.kafka.java import CannotStart
from scripts.src.kafka.ports import free_ports

USER = DATABASE = "postgres"
_DEBIAN = Path("/usr/lib/postgresql")
_INSTALL = "This needs PostgreSQL's server. Run scripts/tools, or put its initdb on the PATH."
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "fsync": "off",
}


def programs() -> Path | None:
    """The folder that holds the server. Debian keeps it off the PATH."""
    packaged = sorted(_DEBIAN.glob("*/bin/initdb"), key=lambda file: float(file.parts[-3]))
    found = shutil.which("initdb") or (packaged[-1] if packaged else None)
    return Path(found).resolve().parent if found else None


@contextmanager
def postgres(log: Path, clock: Clock) -> Iterator[psycopg.Connection[Any]]:
    """A connection to a new server, which ends with it. Raises CannotStart."""
    if (folder := programs()) is None:
        raise CannotStart(_INSTALL)
    (port,) = free_ports(1)
    with TemporaryDirectory() as data, log.open("wb") as output:
        options: dict[str, Any] = {"cwd": data, "stdout": output, "stderr": output}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(data, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        create = [
            folder / "initdb",
            "-D",
            ".",
            "-U",
            USER,
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        try:
            subprocess.run(create, check=True, **options)
        except PermissionError:
            raise CannotStart(
                f"The user nobody cannot run {folder}; move it, or do not run as root."
            ) from None
        except subprocess.CalledProcessError:
            raise CannotStart(f"initdb failed:\n{log.read_text()}") from None
        settings = (f"--{name}={value}" for name, value in _SETTINGS.items())
        server = subprocess.Popen([folder / "postgres", "-D", ".", f"--port={port}", *settings], **options)

        def connected() -> psycopg.Connection[Any] | None:
            if server.poll() is not None:
                raise CannotStart(f"PostgreSQL ended:\n{log.read_text()}")
            with suppress(psycopg.OperationalError):
                return psycopg.connect(
                    host="127.0.0.1", port=port, user=USER, dbname=DATABASE, autocommit=True
                )
            return None

        try:
            with clock.until("PostgreSQL to start", connected) as connection:
                yield connection
        finally:
            server.send_signal(signal.SIGQUIT)  # Unlike SIGKILL, it takes the server's children along.
            server.wait()
