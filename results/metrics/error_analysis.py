"""What a detector gets wrong at one threshold: which classes, and in which images."""

from collections.abc import Iterator

import numpy as np

from .matching import IOU_THRESHOLDS, Evaluation, Ints, iou


def shown(evaluation: Evaluation, image: int, threshold: float) -> Ints:
    """The detections above the threshold, surest first. A box keeps only its surest class."""
    own = np.flatnonzero((evaluation.image == image) & (evaluation.confidence > threshold))
    _, first = np.unique(evaluation.box[own], axis=0, return_index=True)
    return own[np.sort(first)]


def confusion(evaluation: Evaluation, classes: int, threshold: float) -> Ints:
    """Boxes by true class (rows) and detected class (columns). The last of each is background."""
    matrix = np.zeros((classes + 1, classes + 1), dtype=int)
    for image in range(len(evaluation.image_digests)):
        for true, detected in _pairs(evaluation, image, threshold):
            matrix[true, detected] += 1
    return matrix


def worst_images(evaluation: Evaluation, threshold: float) -> list[tuple[int, int, int]]:
    """Each image with its missed defects and its false alarms. Those that would pass come first."""
    found = []
    for image in range(len(evaluation.image_digests)):
        pairs = list(_pairs(evaluation, image, threshold))
        missed = sum(true not in (-1, detected) for true, detected in pairs)
        false = sum(detected not in (-1, true) for true, detected in pairs)
        escapes = missed > 0 and all(detected == -1 for _, detected in pairs)
        found.append(((escapes, missed, false), (image, missed, false)))
    return [counts for _, counts in sorted(found, key=lambda each: each[0], reverse=True)]


def _pairs(evaluation: Evaluation, image: int, threshold: float) -> Iterator[tuple[int, int]]:
    """The true and the detected class of each box, matched by overlap alone. -1 is background."""
    free = list(np.flatnonzero(evaluation.truth_image == image))
    for detection in shown(evaluation, image, threshold):
        (overlaps,) = iou(evaluation.box[[detection]], evaluation.truth_box[free])
        is_match = len(free) > 0 and overlaps.max() >= IOU_THRESHOLDS[0]
        true = evaluation.truth_label[free.pop(overlaps.argmax())] if is_match else -1
        yield int(true), int(evaluation.label[detection])
    yield from ((int(evaluation.truth_label[truth]), -1) for truth in free)
