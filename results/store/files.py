"""Files that a crash, a power cut or a full disk leaves either whole or as they were."""

import hashlib
import io
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

PARTIAL = ".partial"
SEAL_BYTES = 4
_CHUNK_BYTES = 1 << 24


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
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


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
