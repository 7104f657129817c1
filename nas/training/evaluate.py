"""Run a detector over one subset of the split."""

from collections.abc import Sequence

import numpy as np

from ...results.metrics.average_precision import average_precision
from ...results.metrics.matching import Evaluation, Floats
from ...results.store.records import Subset
from ..detection.predictor import Predictor
from .device_loader import DeviceLoader

NMS_IOUS = (0.5, 0.4, 0.6, 0.3, 0.7)  # The first of equals wins.


def evaluate(predictor: Predictor, loader: DeviceLoader, subset: Subset) -> Evaluation:
    return _evaluations([predictor], loader, subset)[0]


def fit_iou(predictor: Predictor, loader: DeviceLoader) -> tuple[Predictor, Evaluation]:
    """With the IoU for NMS that scores best on validation, and its evaluation there."""
    rivals = [predictor.with_iou(iou) for iou in NMS_IOUS[: None if predictor.needs_nms else 1]]
    classes, metric = loader.cache.classes, predictor.settings.best_by
    return max(
        zip(rivals, _evaluations(rivals, loader, Subset.VAL), strict=True),
        key=lambda pair: np.nanmean(average_precision(pair[1], classes, metric)),
    )


def _evaluations(
    predictors: Sequence[Predictor], loader: DeviceLoader, subset: Subset
) -> list[Evaluation]:
    """The predictors differ only in their NMS, so the network runs once."""
    cache, images, first = loader.cache, loader.cache.subsets[subset], predictors[0]
    at_once = max(first.passes_at_once // len(first.corners), 1)
    detections: list[list[Floats]] = [[] for _ in predictors]
    for start in range(0, len(images), at_once):
        batch = images[start : start + at_once]
        found, sizes = first.look_at(loader.images(batch)), cache.sizes[batch].tolist()
        for predictor, own in zip(predictors, detections, strict=True):
            own += predictor.boxes(found, sizes)
    digests, truths = [cache.digests[i] for i in images], [cache.truth_of(i) for i in images]
    return [Evaluation.match(digests, truths, own) for own in detections]
