"""A finished run or an ONNX graph, scored on images as training would score it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...results.analysis.trained import Trained
from ...results.metrics.matching import Evaluation, Floats
from ..data.dataset import Sample
from ..data.parallel import MOST_THREADS, Track, each_in_parallel
from ..detection.predictor import Predictor
from ..devices import one_device
from ..gpus.setup import use
from ..models.detector import Detector
from ..models.weights import load_detector
from ..runtimes.onnx import for_predictor
from .onnx_file import Card


def fused_network(trained: Trained, device: str, tell: Callable[[str], None]) -> Detector:
    use(where := one_device(device, tell))
    classes = len(trained.protocol.classes)
    return load_detector(trained.workspace, trained.run, classes).fused().to(where)


@dataclass(frozen=True)
class Scorer:
    predictor: Predictor
    images_at_once: int = 1  # Torch shares out one image among the cores by itself.

    @classmethod
    def in_torch(cls, trained: Trained, network: Detector) -> Self:
        return cls(Predictor.of(network, trained.run.input, trained.settings))

    @classmethod
    def in_onnx_runtime(cls, session: Any, card: Card) -> Self:
        network = for_predictor(session)
        predictor = Predictor(
            network=network, end2end=card.end2end, input=card.tile, settings=card.settings
        )
        return cls(predictor, MOST_THREADS)

    def with_room_for(self, boxes: int) -> Self:
        return replace(self, predictor=self.predictor.with_room_for(boxes))

    def detect(self, samples: Sequence[Sample], track: Track) -> list[Floats]:
        def work(sample: Sample) -> Floats:
            return self.predictor(sample.picture.decode())

        return list(each_in_parallel(work, samples, "Detecting", track, self.images_at_once))

    def evaluate(self, samples: Sequence[Sample], track: Track) -> Evaluation:
        return matched(samples, self.detect(samples, track))


def matched(samples: Sequence[Sample], detections: Sequence[Floats]) -> Evaluation:
    truths = [np.array(sample.boxes, float).reshape(-1, 5) for sample in samples]
    return Evaluation.match([sample.picture.digest for sample in samples], truths, detections)
