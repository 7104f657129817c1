"""Hard negative mining: the places in good parts that a detector takes for defects.

Random crops seldom hit such a place, so a detector that trains on crops would keep rejecting them.
"""

from dataclasses import replace

import numpy as np

from ...results.metrics.matching import Floats, Ints
from ...results.store.records import Subset
from ..detection.predictor import Predictor
from .device_loader import DeviceLoader

NO_ALARMS = np.empty((0, 6))  # rows of (image, left, top, right, bottom, weight)
SEARCHED_SHARE = 0.25  # of the pixels that an epoch trains on, which costs about a twelfth of it
LEAST_CONFIDENCE, MOST_IN_IMAGE = 0.1, 8
FADING = 0.8  # each epoch, of the weight of an earlier alarm


def mined(earlier: Floats, predictor: Predictor, loader: DeviceLoader, epoch: int) -> Floats:
    """With the false alarms in the next few good training images. Confidences are their weights."""
    limits = {"conf": LEAST_CONFIDENCE, "max_det": MOST_IN_IMAGE}
    predictor = replace(predictor, settings=predictor.settings.model_copy(update=limits))
    found = [earlier * (1, 1, 1, 1, 1, FADING)]
    for image in _good_images(predictor, loader, epoch):
        candidates = predictor.look_at(loader.images(image[None]))
        (rows,) = predictor.boxes(candidates, [loader.cache.shape[::-1]])
        found.append(np.insert(rows[:, :5], 0, image, axis=1))
    return np.concatenate(found)


def _good_images(predictor: Predictor, loader: DeviceLoader, epoch: int) -> Ints:
    """They take turns, from epoch to epoch."""
    cache, settings = loader.cache, predictor.settings
    training = cache.subsets[Subset.TRAIN]
    good = training[cache.box_counts[training] == 0]
    trained = settings.steps_in_epoch(len(training)) * settings.step_pixels
    count = max(
        int(SEARCHED_SHARE * trained / (len(predictor.corners) * predictor.input.pixels)), 1
    )
    return np.asarray(np.roll(good, -epoch * count)[:count])
