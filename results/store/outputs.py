"""Checks on the paths that a user names for output, made before the work that fills them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...search_spaces.errors import InputError
from .workspace import Workspace, is_workspace

HEADER_BYTES = 256


def check_output(
    path: Path,
    suffixes: Sequence[str] = (),
    *,
    workspace: Workspace | None = None,
    inputs: Iterable[Path] = (),
    signature: bytes = b"",
) -> None:
    """Refuse a path that cannot be written, or where writing would destroy something.

    With a `signature`, an existing file is replaced only if its header has those bytes. That
    protects users' files from outputs whose suffix they share.
    """
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}.")
    folder = next(each for each in path.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write to {path}. Choose another place.")
    real = path.resolve()
    around = [Workspace(each) for each in real.parents if is_workspace(each)]
    if any(each.owns(real) for each in filter(None, [workspace, *around])):
        raise InputError(f"{path} is among a workspace's own files. Choose another place.")
    if any(real == each.resolve() for each in inputs):
        raise InputError(f"{path} is an input of this command. Choose another name.")
    if signature and path.is_file() and path.stat().st_size and not is_signed(path, signature):
        raise InputError(
            f"{path} exists and is not an earlier output of this command, so fmsd will not "
            "replace it. Choose another name, or delete it first."
        )


def is_signed(path: Path, signature: bytes) -> bool:
    with path.open("rb") as file:
        return signature in file.read(HEADER_BYTES)
