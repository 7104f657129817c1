"""What a detector gets wrong at one threshold: which classes, and in which images."""

from collections.abc import Iterator

import numpy as np

from .matching import IOU_THRESHOLDS, Evaluation, Floats, Ints, iou


def shown(evaluation: Evaluation, image: int, threshold: float) -> Ints:
    """The detections above the threshold, surest first. A box keeps only its surest class."""
    own = np.flatnonzero((evaluation.image == image) & (evaluation.confidence > threshold))
    _, first = np.unique(evaluation.box[own], axis=0, return_index=True)
    return own[np.sort(first)]


def found_at(evaluation: Evaluation) -> Floats:
    """For each true box, the confidence of the surest detection on it, of whatever class."""
    found = np.zeros(len(evaluation.truth_label))
    for truths, detections, overlaps in overlaps_by_image(evaluation):
        on_it = (overlaps >= IOU_THRESHOLDS[0]) * evaluation.confidence[detections]
        found[truths] = on_it.max(axis=1, initial=0)
    return found


def overlaps_by_image(evaluation: Evaluation) -> Iterator[tuple[Ints, Ints, Floats]]:
    """The numbers of an image's true boxes and of its detections, and their IoUs."""
    starts = np.arange(1, len(evaluation.image_digests))
    truths, detections = (
        np.split(np.arange(len(owners)), np.searchsorted(owners, starts))
        for owners in (evaluation.truth_image, evaluation.image)
    )
    for own, found in zip(truths, detections, strict=True):
        yield own, found, iou(evaluation.truth_box[own], evaluation.box[found])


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


def first_error(evaluation: Evaluation, image: int, threshold: float) -> Floats:
    """The box to look at in an image: a missed defect, or else a false alarm, or else any."""
    own, found = evaluation.truth_image == image, shown(evaluation, image, threshold)
    truths, detections = evaluation.truth_box[own], evaluation.box[found]
    same_class = evaluation.truth_label[own][:, None] == evaluation.label[found]
    matches = (iou(truths, detections) >= IOU_THRESHOLDS[0]) & same_class
    errors = truths[~matches.any(axis=1)], detections[~matches.any(axis=0)]
    return np.asarray(np.concatenate([*errors, truths, detections])[0])


def _pairs(evaluation: Evaluation, image: int, threshold: float) -> Iterator[tuple[int, int]]:
    """The true and the detected class of each box, matched by overlap alone. -1 is background."""
    free = list(np.flatnonzero(evaluation.truth_image == image))
    for detection in shown(evaluation, image, threshold):
        (overlaps,) = iou(evaluation.box[[detection]], evaluation.truth_box[free])
        is_match = len(free) > 0 and overlaps.max() >= IOU_THRESHOLDS[0]
        true = evaluation.truth_label[free.pop(overlaps.argmax())] if is_match else -1
        yield int(true), int(evaluation.label[detection])
    yield from ((int(evaluation.truth_label[truth]), -1) for truth in free)
