"""Some models side by side on the same held-out images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...results.evaluation import Evaluation
from ...results.gallery import Gallery, Strip
from ...results.mistakes import shown, worst_images
from ...results.records import Side
from ...results.trained import Trained
from ...search_spaces.errors import InputError
from ..data.dataset import Box
from ..data.drawing import annotated, encoded
from ..data.images import Picture, Pixels
from ..data.progress import Track
from ..devices import threads
from ..model.detector import load_detector
from .features import heat_map, p3_features, similarity
from .held_out import pictures_of, training_data

PICTURE_SIZE, LINE = 400, 4  # pixels; a page shows them at about half of that
WORST, TYPICAL = 4, 6
MOST_FOR_SIMILARITY = 500


def make_gallery(
    models: Sequence[Trained], side: Side, data: str | None, track: Track, *, draw: bool
) -> Gallery:
    """The first model's mistakes choose the images. Unless it is to `draw`, it only measures."""
    records, protocol = [each.evaluation(side) for each in models], models[0].protocol
    thresholds = [each.threshold().value for each in models]
    try:
        pictures = pictures_of(records[0], training_data(protocol, data, track))
    except InputError as error:
        if data:
            raise
        return Gallery(gaps=[f"No pictures or similarities: {error}"])

    def strip(image: int, caption: str) -> Strip:
        pixels, first = pictures[image].decode(), records[0]
        drawn = [_truth(first, image, pixels, protocol.classes)] + [
            _detections(record, image, threshold, pixels, protocol.classes)
            for record, threshold in zip(records, thresholds, strict=True)
        ]
        return Strip(name=Path(pictures[image].name).name, caption=caption, pictures=drawn)

    mistakes = worst_images(records[0], thresholds[0])[:WORST] if draw else []
    worst = [each for each in mistakes if any(each[1:])]
    typical = _of_each_class(records[0], skipping=[image for image, *_ in worst]) if draw else []
    gallery = Gallery(
        worst=[strip(image, f"{missed} missed, {false} false") for image, missed, false in worst],
        typical=[strip(image, "") for image in typical],
    )
    try:
        with threads(1):  # more would only wait for each other beside a running search
            return _with_features(gallery, models, records[0], pictures, typical, track)
    except InputError as error:
        return replace(gallery, gaps=[f"No heat maps or similarities: {error}"])


def _with_features(
    gallery: Gallery,
    models: Sequence[Trained],
    record: Evaluation,
    pictures: Sequence[Picture],
    typical: Sequence[int],
    track: Track,
) -> Gallery:
    size, classes = models[0].protocol.settings.imgsz, len(models[0].protocol.classes)
    networks = [load_detector(each.workspace, each.run, classes).folded() for each in models]
    defective, cosines = np.unique(record.truth_image)[:MOST_FOR_SIMILARITY], []
    for image in track(defective, "Comparing features", len(defective)):
        picture, boxes = pictures[image], record.truth_box[record.truth_image == image]
        pixels, whole = picture.decode(), (picture.width, picture.height)
        cosines.append(
            [similarity(p3_features(n, pixels, size), boxes, whole, size) for n in networks]
        )
    heat_maps = []
    for image, strip in zip(typical, gallery.typical, strict=True):
        pixels = pictures[image].decode()
        maps = (
            heat_map(p3_features(n, pixels, size), pixels, size, PICTURE_SIZE) for n in networks
        )
        drawn = [strip.pictures[0], *(encoded(each, ".jpg") for each in maps)]
        heat_maps.append(replace(strip, pictures=drawn))
    similarities = [[c for c in each if c is not None] for each in zip(*cosines, strict=True)]
    return replace(gallery, heat_maps=heat_maps, similarities=similarities)


def _of_each_class(record: Evaluation, skipping: Sequence[int]) -> list[int]:
    """The first image of each. Images are in the order of their hashes, so that is by chance."""
    chosen: list[int] = []
    for label in np.unique(record.truth_label):
        images = [
            int(i) for i in record.truth_image[record.truth_label == label] if i not in chosen
        ]
        chosen += sorted(images, key=lambda image: image in skipping)[:1]
        if len(chosen) == TYPICAL:
            break
    return chosen


def _truth(record: Evaluation, image: int, pixels: Pixels, classes: Sequence[str]) -> bytes:
    own = record.truth_image == image
    boxes = zip(record.truth_label[own], record.truth_box[own].tolist(), strict=True)
    labelled = [(Box(label, *corners), classes[label]) for label, corners in boxes]
    return encoded(annotated(pixels, labelled, PICTURE_SIZE, line=LINE), ".jpg")


def _detections(
    record: Evaluation, image: int, threshold: float, pixels: Pixels, classes: Sequence[str]
) -> bytes:
    labelled = [
        (
            Box(record.label[each], *record.box[each].tolist()),
            f"{classes[record.label[each]]} {record.confidence[each]:.2f}",
        )
        for each in shown(record, image, threshold)[::-1]
    ]
    return encoded(annotated(pixels, labelled, PICTURE_SIZE, line=LINE), ".jpg")
