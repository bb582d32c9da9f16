"""The latest position of each key, for more keys than fit in memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b

from pyroaring import BitMap

from stream_guard.errors import StreamGuardError

_SIEVE_MASK = 2**27 - 1
"""Bounds each set of key hashes at 16 MiB. They spare most keys a visit to the database."""


class KeyIndex:
    """A key counts within a `place`, such as a partition. Only digests reach the temporary file."""

    def __init__(self) -> None:
        import sqlite3  # Most guards never need it.

        self._wanted = BitMap()
        self._stored = BitMap()
        self._database = sqlite3.connect("")
        self._database.executescript(
            "PRAGMA cache_size = -49152; PRAGMA journal_mode = OFF;"
            "CREATE TABLE latest (key BLOB PRIMARY KEY, position INTEGER) WITHOUT ROWID"
        )

    def want(self, keys: Iterable[bytes]) -> None:
        """Announce keys that `latest` will be asked for. Nearly all others are never stored."""
        self._wanted.update([hash(key) & _SIEVE_MASK for key in keys])

    def add(self, found: Iterable[tuple[int, bytes, int]]) -> None:
        """Each is a place, a key and a position."""
        with _disk_errors():
            self._database.executemany(
                "INSERT INTO latest VALUES (?, ?) "
                "ON CONFLICT (key) DO UPDATE SET position = max(position, excluded.position)",
                self._rows(found),
            )

    def latest(self, place: int, key: bytes) -> int:
        """-1 for a key that was never added."""
        if hash(key) & _SIEVE_MASK not in self._stored:
            return -1
        query = "SELECT position FROM latest WHERE key = ?"
        row = self._database.execute(query, (_digest(place, key),)).fetchone()
        return row[0] if row else -1

    def clear(self) -> None:
        """Forget the positions, but not which keys are wanted."""
        self._database.execute("DELETE FROM latest")

    def close(self) -> None:
        self._database.close()

    def _rows(self, found: Iterable[tuple[int, bytes, int]]) -> Iterator[tuple[bytes, int]]:
        for place, key, position in found:
            if (mark := hash(key) & _SIEVE_MASK) in self._wanted:
                self._stored.add(mark)
                yield _digest(place, key), position


def _digest(place: int, key: bytes) -> bytes:
    return blake2b(place.to_bytes(8) + key, digest_size=16).digest()


@contextmanager
def _disk_errors() -> Iterator[None]:
    from sqlite3 import OperationalError

    try:
        yield
    except OperationalError as error:
        raise StreamGuardError(
            f"cannot keep an index of keys on disk ({error}); point TMPDIR at a writable folder with room"
        ) from None
