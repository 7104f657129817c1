"""What each step of an epoch looks at: whole frames, or crops that are mostly around defects."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...results.metrics.matching import Bools, Floats, Ints
from ...results.store.records import Subset
from ...search_spaces.rules import FITS_A_CROP
from ...search_spaces.settings import Settings
from ...search_spaces.shape import Shape
from ..data.cache import ImageCache
from .hard_negatives import NO_ALARMS

ANYWHERE = 0.25  # the share of crops that are taken with no regard to defects
ALARM_WEIGHT = 8  # Each sure alarm that is mined is shown at most as often as so many defects.
LEAST_LARGE_BATCH = 4  # BatchNorm needs several images.


class Windows(NamedTuple):
    """Parts of cached images, all of one shape."""

    images: Ints
    centres: Floats  # x and y
    shape: Shape


def large_batch(settings: Settings) -> int:
    """How many of the large windows make a step."""
    fitting = settings.step_pixels // settings.large_window.pixels
    return min(max(fitting, LEAST_LARGE_BATCH), settings.batch)


class Sampler:
    def __init__(self, cache: ImageCache, settings: Settings) -> None:
        self._cache, self._settings = cache, settings
        self._images = cache.subsets[Subset.TRAIN]
        self.steps = settings.steps_in_epoch(len(self._images))
        self._crops = settings.is_cropped
        self.alarms: Floats = NO_ALARMS
        self._pool = self._with_enough_defects() if settings.steps_per_epoch else self._images

        owners = np.arange(len(cache.digests)).repeat(cache.box_counts)
        in_training = np.isin(owners, self._images)
        self._owners, self._boxes = owners[in_training], cache.boxes[in_training, 1:]
        labels = cache.boxes[in_training, 0].astype(int)
        # Every class counts alike in mAP, so a rare one is shown more often.
        self._weights = np.bincount(labels)[labels] ** -0.5
        sides = self._boxes[:, 2:] - self._boxes[:, :2]
        self._is_large = (sides.max(axis=1) > FITS_A_CROP * max(settings.window)) & (
            settings.large_window != settings.window
        )

    @property
    def passes(self) -> float:
        """How often the whole run shows each defect."""
        shown = self._settings.epochs * self.steps * self._settings.batch
        if self._crops:
            return shown / len(self._boxes)
        return shown / len(self._pool) * int(np.bincount(self._pool).max())

    @property
    def wants_alarms(self) -> bool:
        return self._crops and self._settings.hard_negatives > 0

    def epoch(self, rng: np.random.Generator) -> Iterator[Windows]:
        return self._cropped(rng) if self._crops else self._whole(rng)

    def like(self, windows: Windows, count: int, rng: np.random.Generator) -> Windows:
        """More windows of the same shape, to fill mosaics."""
        if self._crops:
            return self._draw(windows.shape, count, rng)
        return self._frames(rng.choice(self._images, count))

    def _with_enough_defects(self) -> Ints:
        """Where most parts are good, the others are repeated until they are half of all."""
        is_defective = self._cache.box_counts[self._images] > 0
        repeats = max(round((~is_defective).sum() / is_defective.sum()), 1)
        return self._images.repeat(np.where(is_defective, repeats, 1))

    def _whole(self, rng: np.random.Generator) -> Iterator[Windows]:
        batch = self._settings.batch
        count = self._settings.steps_per_epoch * batch or len(self._pool)
        passes = math.ceil(count / len(self._pool))
        order = np.concatenate([rng.permutation(self._pool) for _ in range(passes)])
        for start in range(0, count, batch):
            yield self._frames(order[start : start + batch])

    def _frames(self, images: Ints) -> Windows:
        shape = self._cache.shape
        return Windows(images, np.tile(shape[::-1], (len(images), 1)) / 2, shape)

    def _cropped(self, rng: np.random.Generator) -> Iterator[Windows]:
        """Large defects get their share of the pixels, in smaller batches of larger windows."""
        small, large = self._settings.window, self._settings.large_window
        batch, fewer = self._settings.batch, large_batch(self._settings)
        large_steps = self._weights[self._is_large].sum() / (fewer * large.pixels)
        small_steps = self._weights[~self._is_large].sum() / (batch * small.pixels)
        share = large_steps / (large_steps + small_steps)
        for is_large in np.diff(np.floor(np.arange(self.steps + 1) * share + rng.random())):
            yield self._draw(large, fewer, rng) if is_large else self._draw(small, batch, rng)

    def _draw(self, shape: Shape, count: int, rng: np.random.Generator) -> Windows:
        # Small crops show parts of large defects too, or they would pass for background.
        weights = self._weights * (self._is_large if shape != self._settings.window else 1)
        defects = rng.choice(len(weights), count, p=weights / weights.sum())
        anywhere = rng.random(count) < ANYWHERE
        images = np.where(anywhere, rng.choice(self._images, count), self._owners[defects])
        boxes = self._boxes[defects]
        if len(self.alarms):
            is_hard, alarms = self._draw_alarms(count, rng)
            images[is_hard], boxes[is_hard], anywhere[is_hard] = alarms[:, 0], alarms[:, 1:5], False
        frames, half = self._cache.frames[images], np.array(shape[::-1]) / 2
        # Between these two centres, the window holds the defect, or the defect holds the window.
        first = np.where(anywhere[:, None], frames[:, :2], boxes[:, 2:] - half)
        last = np.where(anywhere[:, None], frames[:, 2:], boxes[:, :2] + half)
        centres = first + rng.random((count, 2)) * (last - first)
        # A window takes in the grey border, which a defect at an image's edge will have beside it.
        return Windows(images, centres.clip(half, self._cache.shape[::-1] - half), shape)

    def _draw_alarms(self, count: int, rng: np.random.Generator) -> tuple[Bools, Floats]:
        """Which windows show one, and those alarms. A few of them must not fill a whole run."""
        weights = self.alarms[:, 5]
        share = min(self._settings.hard_negatives, ALARM_WEIGHT * weights.sum() / len(self._boxes))
        is_hard = rng.random(count) < share
        return is_hard, rng.choice(self.alarms, int(is_hard.sum()), p=weights / weights.sum())
