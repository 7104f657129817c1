"""Some models side by side on the same held-out images."""

from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...results.analysis.gallery import Gallery, Strip
from ...results.analysis.selection import Trained
from ...results.metrics.error_analysis import shown, worst_images
from ...results.metrics.matching import Evaluation
from ...results.store.records import Subset
from ...search_spaces.errors import InputError
from ..data.dataset import Box
from ..data.drawing import annotated, encoded
from ..data.images import Picture, Pixels
from ..data.parallel import Track
from ..detection.predictor import Predictor
from ..devices import threads
from ..models.detector import Detector
from ..models.weights import load_detector
from .held_out import pictures_of, training_data
from .visualize import heat_map, p3_features, similarity

PICTURE_SIZE, LINE = 400, 4  # pixels; a page shows them at about half of that
WORST, TYPICAL = 4, 6
MOST_FOR_SIMILARITY = 500

Networks = Sequence[tuple[Detector, Predictor]]


def make_gallery(
    models: Sequence[Trained], subset: Subset, data: str | None, track: Track, *, draw: bool
) -> Gallery:
    """Unless it is to `draw`, it only measures."""
    records, protocol = [each.evaluation(subset) for each in models], models[0].protocol
    try:
        pictures = pictures_of(records[0], training_data(protocol, data, track))
    except InputError as error:
        if data:
            raise
        return Gallery(gaps=[f"No pictures or similarities: {error}"])
    worst, typical = _with_boxes(models, records, pictures) if draw else ({}, {})
    gallery = Gallery(worst=list(worst.values()), typical=list(typical.values()))
    classes = len(protocol.classes)
    try:
        with threads(1):  # more would only wait for each other beside a running search
            fused = [load_detector(m.workspace, m.run, classes).fused() for m in models]
            networks = [
                (network, Predictor.of(network, model.run.input, model.settings))
                for network, model in zip(fused, models, strict=True)
            ]
            return replace(
                gallery,
                similarities=_similarities(networks, records[0], pictures, track),
                heat_maps=[_heated(s, networks, pictures[i]) for i, s in typical.items()],
            )
    except InputError as error:
        return replace(gallery, gaps=[f"No heat maps or similarities: {error}"])


def _with_boxes(
    models: Sequence[Trained], records: Sequence[Evaluation], pictures: Sequence[Picture]
) -> tuple[dict[int, Strip], dict[int, Strip]]:
    """The first model's worst images, and one of each class, by their numbers."""
    classes = models[0].protocol.classes
    thresholds = [each.threshold().value for each in models]

    def strip(image: int, caption: str) -> Strip:
        pixels = pictures[image].decode()
        drawn = [_truth(records[0], image, pixels, classes)] + [
            _detections(record, image, threshold, pixels, classes)
            for record, threshold in zip(records, thresholds, strict=True)
        ]
        return Strip(name=Path(pictures[image].name).name, caption=caption, pictures=drawn)

    worst = {
        image: strip(image, f"{missed} missed, {false} false")
        for image, missed, false in worst_images(records[0], thresholds[0])[:WORST]
        if missed or false
    }
    return worst, {image: strip(image, "") for image in _of_each_class(records[0], skipping=worst)}


def _heated(strip: Strip, networks: Networks, picture: Picture) -> Strip:
    """With each network's heat map in the place of its boxes."""
    pixels = picture.decode()
    maps = (
        heat_map(p3_features(n, p, pixels), pixels, p.settings.frame, PICTURE_SIZE)
        for n, p in networks
    )
    return replace(strip, pictures=[strip.pictures[0], *(encoded(each, ".jpg") for each in maps)])


def _similarities(
    networks: Networks,
    record: Evaluation,
    pictures: Sequence[Picture],
    track: Track,
) -> list[list[float]]:
    defective, cosines = np.unique(record.truth_image)[:MOST_FOR_SIMILARITY], []
    for image in track(defective, "Comparing features", len(defective)):
        picture, boxes = pictures[image], record.truth_box[record.truth_image == image]
        pixels, whole = picture.decode(), (picture.width, picture.height)
        cosines.append(
            [
                similarity(p3_features(n, p, pixels), boxes, whole, p.settings.frame)
                for n, p in networks
            ]
        )
    return [[c for c in each if c is not None] for each in zip(*cosines, strict=True)]


def _of_each_class(record: Evaluation, skipping: Container[int]) -> list[int]:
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
