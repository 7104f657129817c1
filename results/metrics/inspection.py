"""What a production line asks: how many defective parts pass, and how many good ones do not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..stats.intervals import ALPHA
from .error_analysis import found_at
from .matching import Bools, Evaluation
from .thresholds import Confidences, Threshold

_TAIL = ALPHA / 2  # beyond each end of a 95% interval
_RECALLS, _FALSE_REJECTS = (1, 0.99, 0.95, 0.9), (0, 0.01, 0.05, 0.2)  # for a table's rows
_MOST_ON_CURVE = 60  # thresholds


@dataclass(frozen=True, kw_only=True)
class Rate:
    """In percent, with the exact 95% interval of Clopper and Pearson."""

    count: int
    images: int  # or boxes, in a rate of defects
    percent: float
    low: float
    high: float

    @classmethod
    def of(cls, happened: Bools) -> Self | None:
        from scipy.special import betaincinv  # `predict` must not wait for SciPy's import.

        count, images = int(happened.sum()), len(happened)
        if not images:
            return None
        low = betaincinv(count, images - count + 1, _TAIL) if count else 0
        high = betaincinv(count + 1, images - count, 1 - _TAIL) if count < images else 1
        ends = {"low": 100 * float(low), "high": 100 * float(high)}
        return cls(count=count, images=images, percent=100 * count / images, **ends)


def images_needed(rate: float) -> int:
    """With no error among so many, the interval shows a rate of errors below this."""
    return math.ceil(math.log(_TAIL) / math.log(1 - rate))


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """The outcome at one threshold. A rate is None where there is no image of its kind."""

    threshold: float
    escapes: Rate | None
    false_rejects: Rate | None
    missed_defects: Rate | None  # single boxes; a part with several escapes only if all are missed


@dataclass(frozen=True, kw_only=True)
class TradeOff:
    """Escapes against false rejects in one set of images, from low thresholds to high ones."""

    threshold: Threshold
    chosen: Inspection
    table: list[Inspection]  # a few, with the chosen one
    curve: list[Inspection]

    @classmethod
    def of(cls, evaluation: Evaluation, threshold: Threshold, floor: float) -> Self:
        images, defects = Confidences.of(evaluation, floor), found_at(evaluation)

        def at(value: float) -> Inspection:
            return Inspection(
                threshold=value,
                escapes=Rate.of(images.defective <= value),
                false_rejects=Rate.of(images.good > value),
                missed_defects=Rate.of(defects <= value),
            )

        def distinct(values: list[float]) -> list[Inspection]:
            """One threshold for each outcome, and the chosen one for its own."""
            each = map(at, [*sorted(values), threshold.value])
            outcomes = {(one.escapes, one.false_rejects): one for one in each}
            return sorted(outcomes.values(), key=lambda one: one.threshold)

        usual = _thresholds(images, _RECALLS, _FALSE_REJECTS)
        # Most of them lie where errors are few, as only that part of the curve is of use.
        shares = np.linspace(0, 1, _MOST_ON_CURVE // 2) ** 2
        dense = _thresholds(images, (1 - shares / 2).tolist(), shares.tolist())
        return cls(
            threshold=threshold,
            chosen=at(threshold.value),
            table=distinct(usual),
            curve=distinct(usual + dense),
        )


def _thresholds(
    images: Confidences, recalls: Sequence[float], false_rejects: Sequence[float]
) -> list[float]:
    highest = map(images.highest_for, recalls) if len(images.defective) else ()
    lowest = map(images.lowest_for, false_rejects) if len(images.good) else ()
    return [value for value in (*highest, *lowest) if value is not None]
