"""The confidence above which an image is rejected. It is always set on validation."""

import math
from typing import NamedTuple, Self

import numpy as np

from ...search_spaces.errors import InputError
from .average_precision import CONFIDENCES, Curves
from .matching import Evaluation, Floats

FEWEST_GOOD = 10  # images, before the default threshold allows for false rejects
ESCAPE_COST = 5  # One point of escapes counts as this many points of false rejects.
_PLACES = 4  # of a threshold, so that what is printed is what is used
_CLEARANCE = 1e-5  # The last digits of another runtime must not change an image's verdict.
_ROUNDING = 1e-9
# Smoothing on the usual scale moves a peak this low to zero, where every image is rejected.
_LOW_CONFIDENCES = np.geomspace(10**-_PLACES, 0.1, len(CONFIDENCES))


class Aim(NamedTuple):
    """What a line asks of a threshold, as shares of the defective and of the good images."""

    min_recall: float | None = None
    max_false_rejects: float | None = None

    @property
    def options(self) -> list[str]:
        """The words that a user types."""
        given = ((name, value) for name, value in self._asdict().items() if value is not None)
        return [w for name, value in given for w in (f"--{name.replace('_', '-')}", f"{value:g}")]


NO_AIM = Aim()


class Threshold(NamedTuple):
    """An image is rejected if any detection's confidence is above it."""

    value: float
    min_recall: float | None = None
    max_false_rejects: float | None = None
    is_raised: bool = False  # above that of the best F1, to spare good parts

    @property
    def aim(self) -> Aim:
        return Aim(self.min_recall, self.max_false_rejects)

    @classmethod
    def set_on(cls, validation: Evaluation, floor: float, aim: Aim = NO_AIM) -> Self:
        """Detections at or below `floor` were never recorded."""
        images = Confidences.of(validation, floor)
        if aim == NO_AIM:
            value = images.sparing_good(usual := best_f1(validation, floor))
            return cls(value, is_raised=value != usual)
        return cls(images.meeting(aim), *aim)


def best_f1(validation: Evaluation, floor: float) -> float:
    """The threshold at which the F1 over boxes peaks."""
    peak = CONFIDENCES[Curves.of(validation).best]
    if peak < _LOW_CONFIDENCES[-1] / 2:
        peak = _LOW_CONFIDENCES[Curves.of(validation, _LOW_CONFIDENCES).best]
    return max(round(float(peak), _PLACES), floor)


class Confidences(NamedTuple):
    """Of each image's surest detection, in rising order."""

    defective: Floats
    good: Floats
    floor: float

    @classmethod
    def of(cls, evaluation: Evaluation, floor: float) -> Self:
        surest, is_defective = evaluation.surest, evaluation.is_defective
        return cls(np.sort(surest[is_defective]), np.sort(surest[~is_defective]), floor)

    def recall(self, threshold: float) -> float:
        return float((self.defective > threshold).mean())

    def false_rejects(self, threshold: float) -> float:
        return float((self.good > threshold).mean())

    def highest_for(self, recall: float) -> float | None:
        """None if the model finds anything at all in too few images."""
        last = float(self.defective[-max(math.ceil(recall * len(self.defective) - _ROUNDING), 1)])
        below = math.floor((last - _CLEARANCE) * 10**_PLACES) / 10**_PLACES
        return max(below, self.floor) if last > self.floor else None

    def lowest_for(self, false_rejects: float) -> float:
        passing = len(self.good) - math.floor(false_rejects * len(self.good) + _ROUNDING)
        last = float(self.good[passing - 1]) if passing else 0
        above = math.ceil((last + _CLEARANCE) * 10**_PLACES) / 10**_PLACES
        return above if last > self.floor else self.floor

    def meeting(self, aim: Aim) -> float:
        """Where many thresholds do equally well, their middle leaves most room for new images."""
        high = None if aim.min_recall is None else self.highest_for(aim.min_recall)
        if aim.min_recall is not None and high is None:
            raise InputError(
                f"No threshold gives a recall of {aim.min_recall:g}: this model finds anything at "
                f"all in only {(self.defective > self.floor).sum()} of {len(self.defective)} "
                "defective validation images."
            )
        if aim.max_false_rejects is None:
            return high or self.floor
        if not len(self.good):
            raise InputError(
                "False rejects are unknown, since no validation image shows a good part. For "
                "--max-false-rejects, add a folder of good parts with --good PATH. Those in a "
                "subfolder named test, and look-alikes of test images, do not count."
            )
        low = self.lowest_for(aim.max_false_rejects)
        if high is not None and high < low:
            raise self._conflict(aim, low, high)
        if not self.recall(low):
            raise InputError(
                f"At false rejects of {aim.max_false_rejects:g}, every defective validation image "
                "gets through. Allow more, or check that the good parts are really good."
            )
        return self._middle_above(low)

    def sparing_good(self, start: float) -> float:
        """A higher threshold, if that passes many more good parts and few more defective ones."""
        if len(self.good) < FEWEST_GOOD:
            return start
        shares = np.arange(len(self.good) * self.false_rejects(start) - 0.5) / len(self.good)
        options = [start, *map(self.lowest_for, shares[::-1])]
        best = min(options, key=lambda t: self.false_rejects(t) - ESCAPE_COST * self.recall(t))
        return start if best == start else self._middle_above(best)

    def _middle_above(self, low: float) -> float:
        """Halfway to the confidence at which one more defective image would get through."""
        high = max(self.highest_for(self.recall(low)) or low, low)
        return round((low + high) / 2, _PLACES)

    def _conflict(self, aim: Aim, low: float, high: float) -> InputError:
        # They are rounded outwards, so that typing either pair works.
        keeping_recall = Aim(aim.min_recall, math.ceil(1e3 * self.false_rejects(high)) / 1e3)
        keeping_good = Aim(math.floor(1e3 * self.recall(low)) / 1e3, aim.max_false_rejects)
        nearest = (each for each in (keeping_recall, keeping_good) if each.min_recall)
        return InputError(
            f"No threshold meets both limits on the {len(self.defective):,} "
            f"defective and {len(self.good):,} good validation images. The nearest that can be met:"
            + "".join(f"\n  {' '.join(each.options)}" for each in nearest)
        )
