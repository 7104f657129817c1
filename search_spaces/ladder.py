"""A ladder: many short runs, a few longer ones, and then the finalists at length.

A rung's budget is a number of epochs. Budgets come from fixed series, so that searches share runs.
"""

import math
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import Self

from .candidate import Candidate, StoredCandidate

LEAST_STEPS = 300  # Shorter runs rank candidates by how quickly they start, and little else.
GROWTH = 3  # from one screening rung to the next
FOLDS = 3  # for screening, where validation is too small
BUDGETS_PER_DOUBLING = 16  # for the last rung, which must fill the time that is left


@dataclass(frozen=True, kw_only=True)
class Rung:
    epochs: int
    candidates: tuple[StoredCandidate, ...]
    is_last: bool = False
    fresh_seeds: int = 0
    folds: int = 1  # how many of its ladder's it trains on

    @property
    def runs(self) -> list[tuple[Candidate, int]]:
        seeds = range(1, self.fresh_seeds + 1) or range(self.folds)
        return [(candidate, seed) for seed in seeds for candidate in self.candidates]

    def holds(self, candidate: Candidate, seed: int) -> bool:
        """Also one of its runs that was cut short."""
        whole = candidate.without([("stop_after", candidate.option("stop_after"))])
        return (whole, seed) in self.runs


@dataclass(frozen=True, kw_only=True)
class Ladder:
    """As far as it is chosen. Each rung follows from the results and the times of those below."""

    first_epochs: int
    trials: int  # on the first rung, at most
    with_papers: bool
    folds: int = 0  # on which all rungs but the last validate
    rungs: tuple[Rung, ...] = ()  # The first stands here once it is over, the others as they start.

    def plus(self, rung: Rung) -> Self:
        return replace(self, rungs=(*self.rungs, rung))


def shortest_budget(steps_per_epoch: int, warmup_epochs: float) -> int:
    return math.ceil(max(LEAST_STEPS / steps_per_epoch, 2 * warmup_epochs))


def last_budgets(recipe_epochs: int, least: int, most: int) -> list[int]:
    """From the longest down. The recipe's own length is one of the series."""
    start = math.floor(BUDGETS_PER_DOUBLING * math.log2(least / recipe_epochs))
    series = (round(recipe_epochs * 2 ** (n / BUDGETS_PER_DOUBLING)) for n in count(start))
    return sorted({least, *(e for e in takewhile(most.__ge__, series) if e > least)}, reverse=True)
