"""A model's detections on a set of images, matched to the truth.

Every score is computed from this record, so a run can be scored again without its model.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Boxes are (left, top, right, bottom), in the pixels of the original image."""

    image_digests: NDArray[np.str_]
    # One entry for each true box.
    truth_image: Ints
    truth_label: Ints
    truth_box: Floats
    # One entry for each detection.
    image: Ints
    label: Ints
    box: Floats
    confidence: Floats
    hit: Bools  # at each of the IoU thresholds

    @classmethod
    def match(
        cls, digests: Sequence[str], truths: Sequence[Floats], detections: Sequence[Floats]
    ) -> Self:
        """Per image: truths in rows of (label, box), detections of (box, confidence, label)."""
        ranked = [found[np.argsort(-found[:, 4], kind="stable")] for found in detections]
        truth, found = np.concatenate(truths), np.concatenate(ranked)
        images = np.arange(len(digests), dtype=np.int32)
        return cls(
            image_digests=np.array(digests),
            truth_image=images.repeat([len(rows) for rows in truths]),
            truth_label=truth[:, 0].astype(np.int32),
            truth_box=truth[:, 1:].astype(np.float32),
            image=images.repeat([len(rows) for rows in ranked]),
            label=found[:, 5].astype(np.int32),
            box=found[:, :4].astype(np.float32),
            confidence=found[:, 4].astype(np.float32),
            hit=np.concatenate([_hits(*pair) for pair in zip(truths, ranked, strict=True)]),
        )

    @property
    def is_defective(self) -> Bools:
        """For each image."""
        return np.isin(np.arange(len(self.image_digests)), self.truth_image)

    @property
    def surest(self) -> Floats:
        """Each image's highest confidence, by which it is passed or rejected."""
        surest = np.zeros(len(self.image_digests))
        np.maximum.at(surest, self.image, self.confidence)
        return surest

    def joined(self, other: Self | None) -> Self:
        """With the other's images after its own."""
        if other is None:
            return self
        theirs = vars(other) | {
            name: getattr(other, name) + len(self.image_digests)
            for name in ("image", "truth_image")
        }
        return type(self)(**{k: np.concatenate([v, theirs[k]]) for k, v in vars(self).items()})

    def to_bytes(self) -> bytes:
        np.savez_compressed(file := io.BytesIO(), **vars(self))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as arrays:
            return cls(**arrays)


def _hits(truth: Floats, ranked: Floats) -> Bools:
    """Each detection, surest first, claims the free true box of its class that it overlaps most."""
    overlap = iou(ranked[:, :4], truth[:, 1:]) * (ranked[:, 5:] == truth[:, 0])
    thresholds = np.arange(len(IOU_THRESHOLDS))
    hit = np.zeros((len(ranked), len(thresholds)), dtype=bool)
    free = np.ones((len(thresholds), len(truth)), dtype=bool)
    for index in np.flatnonzero((overlap >= IOU_THRESHOLDS[0]).any(axis=1)):
        available = overlap[index] * free
        hit[index] = available.max(axis=1) >= IOU_THRESHOLDS
        free[thresholds, available.argmax(axis=1)] &= ~hit[index]
    return hit


def iou(first: Floats, second: Floats) -> Floats:
    a, b = first[:, None], second[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(min=0).prod(axis=-1)
    areas = (a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1)
    return np.asarray(shared / (areas - shared))
