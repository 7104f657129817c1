"""Which candidates go on to longer runs."""

import math
from collections.abc import Callable

from .front import DEFAULT_AXES, on_front, shared_axes
from .leaderboard import Leaderboard, Measured

# A run's error, which is 100 less its score, is taken as (1 + SLOW_START / √steps) of its least.
SLOW_START, SLOW_START_FROM_SCRATCH = 12, 25
# A costlier candidate learns later. In long runs, its error is lower by this power of its cost.
LATE_GAIN = 0.08


def outlook(
    accuracy: float, *, steps: float, later_steps: float, cost: float, is_pretrained: bool
) -> float:
    """A guess at the score of a longer run, good only for ranking. `cost` is a step's time."""
    slowness = SLOW_START if is_pretrained else SLOW_START_FROM_SCRATCH
    now, later = (1 + slowness / math.sqrt(each) for each in (steps, later_steps))
    return float(100 - (100 - accuracy) * later / now / cost**LATE_GAIN)


def by_front(
    board: Leaderboard, merit: Callable[[Measured], float] = lambda entry: entry.accuracy
) -> list[Measured]:
    """Those within the limits: the best and the front's members by turns, each in order of merit.

    So a small or a fast one goes on although others score higher, and the noise in which one is on
    the front costs no accurate one its place.
    """
    entries = sorted((each for each in board.entries if not each.over), key=merit, reverse=True)
    is_member = on_front(entries, shared_axes(entries, DEFAULT_AXES))
    members = [
        e for e, is_on in zip(entries, is_member, strict=True) if is_on and not e.learnt_nothing
    ]
    order: list[Measured] = []
    while len(order) < len(entries):
        for group in (entries, members):
            order += [each for each in group if each not in order][:1]
    return order
