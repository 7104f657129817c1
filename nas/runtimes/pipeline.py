"""A run's settings, as the plain values that a deployed detector needs."""

from collections.abc import Sequence
from dataclasses import asdict

from ...results.store.records import PixelRange
from ...search_spaces.settings import Settings
from ...search_spaces.shape import Shape
from ...search_spaces.tiling import overlap_of, tile_corners
from ..standalone import Pipeline

USUAL_CONFIDENCE = 0.25  # Ultralytics' own for prediction. Scoring's 0.001 would swamp NMS.
EIGHT_BITS = PixelRange()


def pipeline_of(
    settings: Settings,
    tile: Shape,
    *,
    end2end: bool,
    threshold: float = USUAL_CONFIDENCE,
    classes: Sequence[str] = (),
    scale: PixelRange = EIGHT_BITS,
) -> Pipeline:
    return Pipeline(
        classes=classes,
        threshold=threshold,
        iou=settings.nms_iou,
        end2end=end2end,
        frame=settings.frame,
        tile=tile,
        corners=tile_corners(settings, tile),
        overlap=overlap_of(settings, tile),
        **asdict(scale),
    )
