"""A process for brief work on a GPU. A CUDA context holds its memory until its process ends."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from joblib.externals.loky import ProcessPoolExecutor


@contextmanager
def apart() -> Iterator[Executor]:
    """It starts with its first task."""
    executor = ProcessPoolExecutor(1)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)
