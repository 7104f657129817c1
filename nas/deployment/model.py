"""A finished run or an exported file, ready to judge images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ...results.analysis.selection import Trained
from ...results.analysis.warnings import learning_warnings
from ...results.metrics.matching import Floats
from ...results.metrics.thresholds import Threshold
from ...results.store.records import PixelRange
from ..data.images import Picture
from ..data.parallel import Track
from ..detection.predictor import Predictor
from ..devices import one_device
from ..gpus.setup import use
from ..models.weights import load_detector


@dataclass(frozen=True, kw_only=True)
class DeployedModel:
    predictor: Predictor
    classes: tuple[str, ...]
    pixel_range: PixelRange
    threshold: Threshold
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, trained: Trained, device: str, min_recall: float | None) -> Self:
        notes: list[str] = []
        use(where := one_device(device, notes.append))
        protocol, run = trained.protocol, trained.run
        model = load_detector(trained.workspace, run, len(protocol.classes)).fused().to(where)
        return cls(
            predictor=Predictor.of(model, run.input, trained.settings),
            classes=protocol.classes,
            pixel_range=protocol.pixel_range,
            threshold=trained.threshold(min_recall),
            warnings=(*notes, *learning_warnings([run])),
        )

    def for_scoring(
        self, pictures: Sequence[Picture], most_boxes: int, track: Track
    ) -> list[Floats]:
        """As training scores them, with room for an image that has `most_boxes` defects."""
        predictor = self.predictor.with_room_for(most_boxes)
        return [predictor(each.decode()) for each in track(pictures, "Detecting", len(pictures))]
