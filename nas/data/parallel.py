"""Work on many images: on all cores, in bounded memory, and in sight of the user."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from joblib import cpu_count

MOST_THREADS = 8  # each holds a whole decoded image
_AT_ONCE = 64

Item = TypeVar("Item")
Result = TypeVar("Result")
# Passes results on, given what the work is called and how many there will be.
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]


def unseen(results: Iterable[Result], activity: str, total: int) -> Iterable[Result]:
    return results


def threads_for_each(items: int) -> int:
    """The cores that one piece of work may use, while others run beside it."""
    return max(int(cpu_count()) // max(min(items, MOST_THREADS), 1), 1)


def each_in_parallel(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    activity: str,
    track: Track,
    most_threads: int = MOST_THREADS,
) -> Iterable[Result]:
    def results() -> Iterator[Result]:
        with ThreadPoolExecutor(min(cpu_count(), most_threads)) as pool:
            for start in range(0, len(items), _AT_ONCE):
                yield from pool.map(work, items[start : start + _AT_ONCE])

    return track(results(), activity, len(items))
