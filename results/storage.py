"""Files that a crash, a power cut or a full disk leaves either whole or as they were."""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..search_spaces.errors import InputError

PARTIAL = ".partial"
SEAL_BYTES = 4
_CHUNK_BYTES = 1 << 24


def check_writable(path: Path, suffixes: Sequence[str] = ()) -> None:
    """Refuse an output file before the work that would fill it, not after."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}.")
    folder = next(each for each in path.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write to {path}. Choose another place.")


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
    checksum = 0
    with replacing(path) as file:
        for chunk in chunks:
            file.write(chunk)
            checksum = zlib.crc32(chunk, checksum)
        file.write(checksum.to_bytes(SEAL_BYTES))


def is_intact(path: Path) -> bool:
    """Whether a sealed file is there, and as it was written."""
    checksum, left = 0, path.stat().st_size - SEAL_BYTES if path.exists() else 0
    if left <= 0:
        return False
    with path.open("rb") as file:
        for start in range(0, left, _CHUNK_BYTES):
            checksum = zlib.crc32(file.read(min(_CHUNK_BYTES, left - start)), checksum)
        return file.read() == checksum.to_bytes(SEAL_BYTES)
