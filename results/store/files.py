"""Files that a crash, a power cut or a full disk leaves either whole or as they were."""

import hashlib
import io
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

from ...search_spaces.errors import InputError

PARTIAL = ".partial"
SEAL_BYTES = 4
_CHUNK_BYTES = 1 << 24
_IN_USE = (5, 32)  # Windows' numbers for these errors
_WAITS = (0.05, 0.2, 0.5, 1, 2, 4, 0)  # seconds


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only once it is all on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + PARTIAL)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _once_closed(path, lambda: partial.replace(path))
    finally:
        remove(partial)


def remove(path: Path) -> None:
    _once_closed(path, lambda: path.unlink(missing_ok=True))


def _once_closed(path: Path, change: Callable[[], object]) -> None:
    """Windows refuses to change a file that a virus scanner or a viewer has open."""
    for wait in _WAITS:
        try:
            change()
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            time.sleep(wait)
        else:
            return
    raise InputError(f"{path} is read-only, or open in another program. Close it, and repeat this.")


def write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_sealed(path: Path, chunks: Iterable[bytes]) -> None:
    """With a checksum at the end. Damaged numbers would load as well as any, and train on."""
    crc = 0
    with replacing(path) as file:
        for chunk in chunks:
            file.write(chunk)
            crc = zlib.crc32(chunk, crc)
        file.write(crc.to_bytes(SEAL_BYTES))


def is_intact(path: Path) -> bool:
    """Whether a sealed file is there, and as it was written."""
    crc, left = 0, path.stat().st_size - SEAL_BYTES if path.exists() else 0
    if left <= 0:
        return False
    with path.open("rb") as file:
        for start in range(0, left, _CHUNK_BYTES):
            crc = zlib.crc32(file.read(min(_CHUNK_BYTES, left - start)), crc)
        return file.read() == crc.to_bytes(SEAL_BYTES)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def is_intact_archive(content: bytes) -> bool:
    """Torch and NumPy write zip archives, but torch never checks the checksums in them."""
    try:
        return ZipFile(io.BytesIO(content)).testzip() is None
    except Exception:  # A damaged header can raise almost any error.
        return False
