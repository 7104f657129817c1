"""Labelled images, whatever format they came in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...results.store.keys import fingerprint
from ...results.store.records import PixelRange, Split, Subset
from .images import Picture
from .readers.raw_labels import precedence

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
    given_subset: Subset | None = None
    copy: int = 0  # how many files with the same bytes come before it

    @property
    def key(self) -> str:
        """Its name in a split, which outlasts renaming the file and changing its labels."""
        return f"{self.picture.digest}-{self.copy}" if self.copy else self.picture.digest


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    source: str  # what `--data` would take to read it again
    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    format: str = ""
    repairs: Mapping[str, Sequence[str]] = field(default_factory=dict)  # places, by kind
    pixel_range: PixelRange = field(default_factory=PixelRange)

    def __post_init__(self) -> None:
        # Ordered by content, so that renaming or moving files changes no result.
        def by_content(sample: Sample) -> tuple[str, tuple[Box, ...], int]:
            return sample.picture.digest, sample.boxes, precedence(sample.given_subset)

        seen: Counter[str] = Counter()
        numbered = []
        for sample in sorted(self.samples, key=by_content):
            numbered.append(replace(sample, copy=seen[sample.picture.digest]))
            seen[sample.picture.digest] += 1
        object.__setattr__(self, "samples", tuple(numbered))

    @cached_property
    def fingerprint(self) -> str:
        content = [(sample.picture.digest, sample.boxes) for sample in self.samples]
        # A full scale follows from the content, but a stretched one is a choice of fmsd's.
        scale = self.pixel_range
        stretch = [scale.black_level, *scale.white_levels] if scale.black_level else []
        return fingerprint([self.classes, content, *stretch])

    @property
    def most_boxes(self) -> int:
        return max((len(sample.boxes) for sample in self.samples), default=0)

    @property
    def folder(self) -> Path:
        source = Path(self.source)
        return source.parent if source.is_file() else source

    def on(self, split: Split, subset: Subset) -> list[Sample]:
        return [sample for sample in self.samples if split.subsets.get(sample.key) == subset]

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
