"""How much a score changes from seed to seed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from .intervals import Interval, t_interval, variance_share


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

    @classmethod
    def over_folds(cls, scores: Sequence[Sequence[float]], folds: int) -> "SeedNoise | None":
        """From a row for each candidate and a column for each seed.

        How hard a fold is cancels between candidates. The rest is widened for the training images
        that folds share.
        """
        shares = list(map(fmean, zip(*scores, strict=True)))
        leads = (
            [score - share for score, share in zip(own, shares, strict=True)] for own in scores
        )
        if (noise := cls.pooled(leads)) is None:
            return None
        freedom = (len(scores) - 1) * (len(shares) - 1)
        widening = noise.freedom / freedom * len(shares) * variance_share(len(shares), folds)
        return cls(noise.sd * math.sqrt(widening), freedom)

    def interval(self, estimate: float, *seeds: int) -> Interval:
        """Of a mean over so many seeds, or of the difference between two such means."""
        return t_interval(estimate, self.sd**2 * sum(1 / count for count in seeds), self.freedom)
