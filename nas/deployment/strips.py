"""One held-out image, with its labels and with each model's detections."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...results.analysis.gallery import Strip
from ...results.metrics.error_analysis import shown
from ...results.metrics.matching import Evaluation, Floats
from ..data.dataset import Box, Sample
from ..data.drawing import annotated, encoded
from ..data.images import Pixels

PICTURE_SIZE, LINE = 400, 4  # pixels; a page shows them at about half of that
SMALL = 1 / 8  # of its image's long side. A defect shorter than this is enlarged.
CONTEXT = 4  # A cut-out is so many times as long as its defect.
SMALLEST_CUT = 48  # pixels

Texts = list[tuple[Box, str]]


@dataclass(frozen=True)
class StripMaker:
    samples: Sequence[Sample]
    classes: Sequence[str]
    models: Sequence[tuple[Evaluation, float]]  # each with its threshold

    def of(self, image: int, caption: str, focus: Floats | None = None) -> Strip:
        """If the box in `focus` is small, only its surroundings are shown."""
        sample = self.samples[image]
        pixels = sample.picture.decode()
        left, top, right, bottom = _cut_around(focus, pixels)
        cut = pixels[top:bottom, left:right]
        if cut.shape != pixels.shape:
            times = max(pixels.shape[:2]) / max(cut.shape[:2])
            caption = f"{caption} (enlarged {times:.0f} times)".strip()

        def drawn(texts: Texts) -> bytes:
            inside = [
                (Box(b.label, b.left - left, b.top - top, b.right - left, b.bottom - top), text)
                for b, text in texts
                if b.right > left and b.left < right and b.bottom > top and b.top < bottom
            ]
            return encoded(annotated(cut, inside, PICTURE_SIZE, line=LINE), ".jpg")

        labels = [(box, self.classes[box.label]) for box in sample.boxes]
        columns = [labels, *(self._detections(image, *model) for model in self.models)]
        name = Path(sample.picture.name).name
        return Strip(name=name, caption=caption, pictures=list(map(drawn, columns)))

    def _detections(self, image: int, record: Evaluation, threshold: float) -> Texts:
        return [
            (
                Box(record.label[each], *record.box[each].tolist()),
                f"{self.classes[record.label[each]]} {record.confidence[each]:.2f}",
            )
            for each in shown(record, image, threshold)[::-1]
        ]


def _cut_around(box: Floats | None, pixels: Pixels) -> list[int]:
    size = np.array(pixels.shape[1::-1])
    if box is None or (length := (box[2:] - box[:2]).max()) >= SMALL * size.max():
        return [0, 0, *size]
    sides = np.minimum(round(max(CONTEXT * length, SMALLEST_CUT)), size)
    corner = ((box[:2] + box[2:] - sides) / 2).clip(0, size - sides).astype(int)
    return [*corner, *(corner + sides)]
