"""A private Ray on this machine that contacts no host and leaves nothing behind."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from ray._private.node import Node

from ....search_spaces.errors import InputError
from ...devices import Devices
from .connection import connected

# What is left of the 107 bytes of a socket's path once Ray has added its own folders.
MAX_ROOT_BYTES = 28
# Without this token, Ray writes its own to the home folder. It reads it only once in a process.
_TOKEN = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex()


@contextmanager
def local_ray(devices: Devices) -> Iterator[Path]:
    """Yields a scratch folder that lasts as long as Ray does."""
    with (
        tempfile.TemporaryDirectory(
            prefix="fmsd-", dir=_scratch_root(), ignore_cleanup_errors=True
        ) as scratch,
        patch.dict(os.environ, CUDA_VISIBLE_DEVICES=_visible(devices), RAY_AUTH_TOKEN=_TOKEN),
        # The API server asks cloud metadata addresses, dashboard or not. Tune needs none.
        patch.object(Node, "start_api_server"),
        connected(
            address="local",
            num_cpus=devices.slots,
            num_gpus=len(devices.gpus),
            include_dashboard=False,
            _temp_dir=scratch,
        ),
    ):
        yield Path(scratch)


def _scratch_root() -> Path:
    if sys.platform == "win32":  # Ray uses TCP there, and no socket has a path.
        return Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute()
    root = Path(os.environ.get("RAY_TMPDIR") or "/tmp").absolute()
    if not root.is_dir() or len(bytes(root)) > MAX_ROOT_BYTES:
        raise InputError(
            f"Ray cannot keep its sockets in {root}. Set RAY_TMPDIR to a folder that exists, "
            f"with a path of at most {MAX_ROOT_BYTES} characters."
        )
    return root


def _visible(devices: Devices) -> str:
    """The chosen GPUs as the driver numbers them, which differs if a scheduler has hidden some."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return ",".join(allowed.split(",")[gpu] if allowed else str(gpu) for gpu in devices.gpus)
