"""Which scores are too close for the seeds to tell apart."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from .front import Entry


@dataclass(frozen=True)
class SeedNoise:
    sd: float
    freedom: int

    @classmethod
    def pooled(cls, scores_by_architecture: Iterable[Sequence[float]]) -> "SeedNoise | None":
        """None until some architecture has two seeds that differ."""
        repeated = [(each, fmean(each)) for each in scores_by_architecture if len(each) > 1]
        squares = sum((score - mean) ** 2 for scores, mean in repeated for score in scores)
        freedom = sum(len(scores) - 1 for scores, _ in repeated)
        return cls(math.sqrt(squares / freedom), freedom) if squares else None

    def margin(self, seeds: int) -> float:
        """Half the 95% interval of a mean over so many seeds."""
        return self._quantile * self.sd / math.sqrt(seeds)

    def ties(self, first: Entry, second: Entry) -> bool:
        """Whether the 95% interval of their difference holds zero."""
        margin = self._quantile * self.sd * math.sqrt(1 / first.seeds + 1 / second.seeds)
        return abs(first.accuracy - second.accuracy) <= margin

    @cached_property
    def _quantile(self) -> float:
        from scipy.special import stdtrit  # far quicker to import than scipy.stats

        return float(stdtrit(self.freedom, 0.975))
