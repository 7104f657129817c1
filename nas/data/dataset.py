"""Labelled images, whatever format they came in."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...results.records import Side, fingerprint
from .images import Picture

SMALL_DEFECT_PERCENTILE = 10


class Box(NamedTuple):
    """In pixels, measured from the image's top left corner."""

    label: int
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


@dataclass(frozen=True)
class Sample:
    picture: Picture
    boxes: tuple[Box, ...]
    given_side: Side | None = None


class Notes:
    """Everything that was dropped or repaired, counted by kind."""

    def __init__(self) -> None:
        self._places: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, kind: str, place: object) -> None:
        self._places[kind].append(str(place))

    def lines(self) -> tuple[str, ...]:
        return tuple(
            f"{kind}: {len(places):,} ({places[0]}{', …' if len(places) > 1 else ''})"
            for kind, places in self._places.items()
        )


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    source: str  # what `--data` would take to read it again
    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Ordered by content, so that renaming or moving files changes no result.
        ordered = sorted(self.samples, key=lambda sample: (sample.picture.digest, sample.boxes))
        object.__setattr__(self, "samples", tuple(ordered))

    @cached_property
    def fingerprint(self) -> str:
        content = [(sample.picture.digest, sample.boxes) for sample in self.samples]
        return fingerprint([self.classes, content])

    def boxes_per_class(self, samples: Iterable[Sample]) -> dict[str, int]:
        counts = Counter(box.label for sample in samples for box in sample.boxes)
        return {name: counts[label] for label, name in enumerate(self.classes)}


def small_defect(samples: Iterable[Sample]) -> float:
    """The short side that nine boxes in ten reach, as a share of their image's long side."""
    shares = [
        min(box.width, box.height) / max(sample.picture.width, sample.picture.height)
        for sample in samples
        for box in sample.boxes
    ]
    return float(np.percentile(shares, SMALL_DEFECT_PERCENTILE))


def tidy(boxes: Iterable[Box], picture: Picture, notes: Notes, place: object) -> tuple[Box, ...]:
    """Clip boxes to the image and drop empty and repeated ones, noting each."""
    limits = (picture.width, picture.height) * 2
    kept: set[Box] = set()
    for box in boxes:
        # Rounded, so that the last digits of a label file decide nothing.
        corners = [round(float(corner), 2) for corner in box[1:]]
        inside = [float(max(0, min(c, limit))) for c, limit in zip(corners, limits, strict=True)]
        clipped = Box(box.label, *inside)
        if clipped.width <= 0 or clipped.height <= 0:
            notes.add("Boxes with no area inside the image, dropped", place)
        elif clipped in kept:
            notes.add("Boxes that repeat another, dropped", place)
        else:
            kept.add(clipped)
            if inside != corners:
                notes.add("Boxes over the edge, clipped", place)
    return tuple(sorted(kept))
