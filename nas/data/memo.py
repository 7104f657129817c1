"""What was worked out from an image's pixels, kept so that a later command need not decode it.

Keys hold the hash of a file's content, so an entry is never out of date. The file that holds them
can be deleted at any time, and a damaged or read-only one only costs time.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_VERSION = 1  # Raise it if any of the results changes.

_open: list[dict[str, bytes]] = []  # The last is in use, by all threads.


def remembered(key: str, work: Callable[[], Any], dtype: type = np.float64) -> NDArray[Any]:
    """The numbers that the work gives, as a flat array. An empty key is never remembered."""
    known = _open[-1] if _open and key else {}
    if key not in known:
        known[key] = np.asarray(work(), dtype).tobytes()
    return np.frombuffer(known[key], dtype)


@contextmanager
def remembering(file: Path, *, saves: bool) -> Iterator[None]:
    _open.append(known := _read(file))
    before = set(known)
    try:
        yield
    finally:
        _open.pop()
    if saves and (new := [(k, v, _checksum(k, v)) for k, v in known.items() if k not in before]):
        _write(file, new)


def _read(file: Path) -> dict[str, bytes]:
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)) as db,
    ):
        rows = db.execute("SELECT key, value, checksum FROM memo")
        return {
            k: v for k, v, checksum in rows if isinstance(v, bytes) and _checksum(k, v) == checksum
        }
    return {}


def _write(file: Path, rows: list[tuple[str, bytes, int]]) -> None:
    with suppress(OSError, sqlite3.Error):
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value, checksum)")
            db.executemany("REPLACE INTO memo VALUES (?, ?, ?)", rows)


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(f"{_VERSION} {key}".encode()))
