"""A connection to Ray that prints nothing, and leaves the process as it found it."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import ray


@contextmanager
def connected(**options: Any) -> Iterator[None]:
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with (
        redirect_stdout(sys.stderr),  # a worker's crash is printed, whatever the settings
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module=r"ray\b")
        try:
            ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put its own in
            logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
            yield
        finally:
            ray.shutdown()
