"""Run a detector over one subset of the split."""

from ...results.metrics.matching import Evaluation, Floats
from ...results.store.records import Subset
from ...search_spaces.recipe import Settings
from ..inference import Predictor
from ..models.detector import Detector
from .device_loader import DeviceLoader


def evaluate(
    model: Detector, loader: DeviceLoader, subset: Subset, settings: Settings
) -> Evaluation:
    cache, images = loader.cache, loader.cache.subsets[subset]
    return Evaluation.match(
        [cache.digests[image] for image in images],
        [cache.truth_of(image) for image in images],
        detect(model, loader, subset, settings),
    )


def detect(
    model: Detector, loader: DeviceLoader, subset: Subset, settings: Settings
) -> list[Floats]:
    cache, detections = loader.cache, []
    predictor, images = Predictor.of(model, cache.shape, settings), cache.subsets[subset]
    for start in range(0, len(images), settings.batch):
        batch = images[start : start + settings.batch]
        detections += predictor.on_batch(loader.images(batch), cache.sizes[batch].tolist())
    return detections
