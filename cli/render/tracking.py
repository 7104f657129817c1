"""Progress through many images: a bar in a terminal, or else a line now and then."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.progress import track as with_bar

from .console import stderr

QUIET_SECONDS = 5

Result = TypeVar("Result")


def track(results: Iterable[Result], activity: str, total: int) -> Iterator[Result]:
    if stderr.is_interactive:
        yield from with_bar(results, activity, total, console=stderr, transient=True)
        return
    last_said = time.monotonic()
    for done, result in enumerate(results, 1):
        if time.monotonic() >= last_said + QUIET_SECONDS:
            last_said = time.monotonic()
            stderr.print(f"{activity}: {done:,} of {total:,}")
        yield result
