"""What a production line asks: how many defective parts pass, and how many good ones do not."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...search_spaces.errors import InputError
from .average_precision import CONFIDENCES, Curves
from .matching import Bools, Evaluation, Floats

_PLACES = 4  # of a threshold, so that what is printed is what is used
# Smoothing on the usual scale moves a peak this low to zero, where every image is rejected.
_LOW_CONFIDENCES = np.geomspace(10**-_PLACES, 0.1, len(CONFIDENCES))


class Threshold(NamedTuple):
    """An image is rejected if any detection's confidence is above it."""

    value: float
    min_recall: float | None = None

    @classmethod
    def set_on(cls, validation: Evaluation, floor: float, min_recall: float | None = None) -> Self:
        """For the best F1 over boxes, or the highest that rejects this share of defective images.

        Detections at or below `floor` were never recorded.
        """
        if min_recall is None:
            peak = CONFIDENCES[Curves.of(validation).best]
            if peak < _LOW_CONFIDENCES[-1] / 2:
                peak = _LOW_CONFIDENCES[Curves.of(validation, _LOW_CONFIDENCES).best]
            return cls(max(round(float(peak), _PLACES), floor))
        surest = np.sort(_surest(validation)[_is_defective(validation)])[::-1]
        last = float(surest[max(math.ceil(min_recall * len(surest) - 1e-9), 1) - 1])
        if last <= floor:
            raise InputError(
                f"No threshold gives a recall of {min_recall:g}: this model finds anything at all "
                f"in only {(surest > floor).sum()} of {len(surest)} defective validation images."
            )
        # Clearly below it, or the last digits of another runtime could let that image through.
        return cls(max(math.floor((last - 1e-5) * 10**_PLACES) / 10**_PLACES, floor), min_recall)


@dataclass(frozen=True, kw_only=True)
class Rate:
    """In percent, with the exact 95% interval of Clopper and Pearson."""

    count: int
    images: int
    percent: float
    low: float
    high: float

    @classmethod
    def of(cls, happened: Bools) -> Self | None:
        from scipy.stats import binomtest  # a second to import

        count, images = int(happened.sum()), len(happened)
        if not images:
            return None
        low, high = (100 * float(end) for end in binomtest(count, images).proportion_ci())
        return cls(count=count, images=images, percent=100 * count / images, low=low, high=high)


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """A rate is None where there is no image of its kind."""

    threshold: Threshold
    escapes: Rate | None
    false_rejects: Rate | None

    @classmethod
    def of(cls, evaluation: Evaluation, threshold: Threshold) -> Self:
        rejected, defective = _surest(evaluation) > threshold.value, _is_defective(evaluation)
        return cls(
            threshold=threshold,
            escapes=Rate.of(~rejected[defective]),
            false_rejects=Rate.of(rejected[~defective]),
        )


def _surest(evaluation: Evaluation) -> Floats:
    surest = np.zeros(len(evaluation.image_digests))
    np.maximum.at(surest, evaluation.image, evaluation.confidence)
    return surest


def _is_defective(evaluation: Evaluation) -> Bools:
    return np.isin(np.arange(len(evaluation.image_digests)), evaluation.truth_image)
