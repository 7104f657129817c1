"""The boxes on which a detector most firmly disagrees with the labels."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import chain, zip_longest
from typing import NamedTuple

from .error_analysis import overlaps_by_image
from .matching import IOU_THRESHOLDS, Evaluation, Floats

SURE, FAINT = 0.5, 0.02  # confidences
TOUCHING = 0.1  # IoU


class Fault(Enum):
    UNLABELLED = auto()  # a sure detection, with no label near it
    WRONG_CLASS = auto()
    NOTHING_THERE = auto()  # a label, with hardly any detection near it


class Suspect(NamedTuple):
    fault: Fault
    image: int
    box: Floats
    labelled: int | None  # the class
    detected: int | None
    confidence: float  # of that detection


def suspects(evaluation: Evaluation) -> list[Suspect]:
    """The kinds of fault take turns, each with its clearest case first."""
    found = sorted(_suspects(evaluation), key=lambda each: -abs(each.confidence - _limit(each)))
    kinds = ([each for each in found if each.fault is fault] for fault in Fault)
    return [each for each in chain(*zip_longest(*kinds)) if each]


def _limit(suspect: Suspect) -> float:
    return FAINT if suspect.fault is Fault.NOTHING_THERE else SURE


def _suspects(evaluation: Evaluation) -> Iterator[Suspect]:
    for image, (truths, detections, overlaps) in enumerate(overlaps_by_image(evaluation)):
        confidences, labels = evaluation.confidence[detections], evaluation.label[detections]
        for alone in ((overlaps < TOUCHING).all(axis=0) & (confidences > SURE)).nonzero()[0]:
            box, sure = evaluation.box[detections[alone]], float(confidences[alone])
            yield Suspect(Fault.UNLABELLED, image, box, None, int(labels[alone]), sure)
        for truth, overlap in zip(truths, overlaps, strict=True):
            box, label = evaluation.truth_box[truth], int(evaluation.truth_label[truth])
            on_it = confidences * (overlap >= IOU_THRESHOLDS[0])
            if (near := float(confidences[overlap >= TOUCHING].max(initial=0))) < FAINT:
                yield Suspect(Fault.NOTHING_THERE, image, box, label, None, near)
            # Another label in the same place would explain a detection of that class.
            elif on_it.max() > SURE and not (
                evaluation.hit[detections[best := on_it.argmax()], 0] or labels[best] == label
            ):
                yield Suspect(
                    Fault.WRONG_CLASS, image, box, label, int(labels[best]), float(on_it[best])
                )
