"""How much a score changes from seed to seed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from .intervals import Interval, t_interval


@dataclass(frozen=True)
class SeedNoise:
    sd: float
    freedom: int

    @classmethod
    def pooled(cls, scores_by_candidate: Iterable[Sequence[float]]) -> "SeedNoise | None":
        """None until some candidate has two seeds that differ."""
        repeated = [(each, fmean(each)) for each in scores_by_candidate if len(each) > 1]
        squares = sum((score - mean) ** 2 for scores, mean in repeated for score in scores)
        freedom = sum(len(scores) - 1 for scores, _ in repeated)
        return cls(math.sqrt(squares / freedom), freedom) if squares else None

    def interval(self, estimate: float, *seeds: int) -> Interval:
        """Of a mean over so many seeds, or of the difference between two such means."""
        return t_interval(estimate, self.sd**2 * sum(1 / count for count in seeds), self.freedom)
