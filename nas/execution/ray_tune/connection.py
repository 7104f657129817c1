"""A connection to Ray that prints nothing, and leaves the process as it found it."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any
from unittest.mock import patch

import ray


@contextmanager
def connected(**options: Any) -> Iterator[None]:
    with (
        redirect_stdout(sys.stderr),  # a worker's crash is printed, whatever the settings
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module=r"ray\b")
        try:
            with _undisturbed():
                ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
            logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
            yield
        finally:
            ray.shutdown()


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A Ray that is interrupted as it starts leaves processes behind, so signals wait for it."""
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        with patch("ray._private.utils.set_sigterm_handler"):
            yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
