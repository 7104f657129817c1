"""The one way in which fmsd turns an estimate and its variance into an interval."""

import math
from functools import cache
from typing import NamedTuple

ALPHA = 0.05


class Interval(NamedTuple):
    """At 95%."""

    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def of_score(self) -> "Interval":
        """Cut to what a score in percent can be."""
        return Interval(max(self.low, 0), min(self.high, 100))


def t_interval(estimate: float, variance: float, freedom: float = math.inf) -> Interval:
    margin = _quantile(freedom) * math.sqrt(variance)
    return Interval(estimate - margin, estimate + margin)


@cache
def _quantile(freedom: float) -> float:
    from scipy.special import stdtrit  # It is far quicker to import than scipy.stats.

    return float(stdtrit(freedom, 1 - ALPHA / 2))


def variance_share(scores: int, folds: int) -> float:
    """Of the variance of scores on folds, the share that their mean has (Nadeau and Bengio, 2003).

    Folds share most of their training images, so they agree more than new datasets would.
    """
    return 1 / scores + 1 / (folds - 1)
