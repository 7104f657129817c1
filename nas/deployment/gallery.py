"""Some models side by side on the same held-out images."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from ...results.analysis.gallery import Gallery, Strip
from ...results.analysis.trained import Trained
from ...results.metrics.error_analysis import first_error, worst_images
from ...results.metrics.label_errors import SURE, Suspect, suspects
from ...results.metrics.matching import Evaluation, Floats
from ...results.store.records import Subset
from ...search_spaces.errors import InputError
from ..data.dataset import Sample
from ..data.drawing import encoded
from ..data.parallel import Track
from ..detection.predictor import Predictor
from ..devices import threads
from ..models.detector import Detector
from ..models.weights import load_detector
from .held_out import samples_of, training_data
from .strips import PICTURE_SIZE, StripMaker
from .visualize import heat_map, p3_features, similarity

WORST, TYPICAL, SUSPECTS = 4, 6, 6
MOST_FOR_SIMILARITY = 500

Networks = Sequence[tuple[Detector, Predictor]]


def make_gallery(
    models: Sequence[Trained],
    subset: Subset,
    data: str | None,
    good: Sequence[str],
    track: Track,
    *,
    draw: bool,
) -> Gallery:
    """Unless it is to `draw`, it only measures."""
    records, protocol = [each.evaluation(subset) for each in models], models[0].protocol
    try:
        samples = samples_of(records[0], training_data(protocol, data, good, track))
    except InputError as error:
        if data:
            raise
        return Gallery(gaps=[f"No pictures or similarities: {error}"])
    scored = [(record, each.box_threshold) for record, each in zip(records, models, strict=True)]
    strips = StripMaker(samples, protocol.classes, scored)
    gallery, typical = _with_boxes(strips) if draw else (Gallery(), [])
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
                similarities=_similarities(networks, records[0], samples, track),
                heat_maps=[_heated(strips, image, networks) for image in typical],
            )
    except InputError as error:
        return replace(gallery, gaps=[f"No heat maps or similarities: {error}"])


def _with_boxes(strips: StripMaker) -> tuple[Gallery, list[int]]:
    """The first model's worst images and doubts, and one image of each class, with its number."""
    record, threshold = strips.models[0]
    worst = {
        image: strips.of(
            image, f"{missed} missed, {false} false", first_error(record, image, threshold)
        )
        for image, missed, false in worst_images(record, threshold)[:WORST]
        if missed or false
    }
    typical = _of_each_class(record, skipping=worst)
    alone = replace(strips, models=[(record, min(threshold, SURE))])
    doubts = suspects(record)[:SUSPECTS]
    return Gallery(
        worst=list(worst.values()),
        typical=[strips.of(image, "", box) for image, box in typical.items()],
        suspects=[alone.of(each.image, _doubt(each, strips.classes), each.box) for each in doubts],
    ), list(typical)


def _doubt(suspect: Suspect, classes: Sequence[str]) -> str:
    if suspect.detected is None:
        return "the model sees nothing here"
    seen = classes[suspect.detected]
    return (
        f"an unlabelled {seen}?"
        if suspect.labelled is None
        else f"{seen}, not {classes[suspect.labelled]}?"
    )


def _heated(strips: StripMaker, image: int, networks: Networks) -> Strip:
    """The whole image, with each network's heat map in the place of its boxes."""
    strip, pixels = replace(strips, models=()).of(image, ""), strips.samples[image].picture.decode()
    maps = (
        heat_map(p3_features(n, p, pixels), pixels, p.settings.frame, PICTURE_SIZE)
        for n, p in networks
    )
    return replace(strip, pictures=[strip.pictures[0], *(encoded(each, ".jpg") for each in maps)])


def _similarities(
    networks: Networks,
    record: Evaluation,
    samples: Sequence[Sample],
    track: Track,
) -> list[list[float]]:
    defective, cosines = np.unique(record.truth_image)[:MOST_FOR_SIMILARITY], []
    for image in track(defective, "Comparing features", len(defective)):
        picture, boxes = samples[image].picture, record.truth_box[record.truth_image == image]
        pixels, whole = picture.decode(), (picture.width, picture.height)
        cosines.append(
            [
                similarity(p3_features(n, p, pixels), boxes, whole, p.settings.frame)
                for n, p in networks
            ]
        )
    return [[c for c in each if c is not None] for each in zip(*cosines, strict=True)]


def _of_each_class(record: Evaluation, skipping: Container[int]) -> dict[int, Floats]:
    """The first image of each, with such a box. Images are in the order of their hashes."""
    chosen: dict[int, Floats] = {}
    for label in np.unique(record.truth_label):
        boxes = [
            b
            for b in np.flatnonzero(record.truth_label == label)
            if record.truth_image[b] not in chosen
        ]
        for box in sorted(boxes, key=lambda box: record.truth_image[box] in skipping)[:1]:
            chosen[int(record.truth_image[box])] = record.truth_box[box]
        if len(chosen) == TYPICAL:
            break
    return chosen
