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
from ...search_spaces.rules import DataProfile
from ...search_spaces.shape import Shape
from .images import Picture
from .readers.raw_labels import precedence

SMALL, USUAL, LARGE, MOST_FRAMES = 10, 75, 95, 90  # percentiles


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
    good: tuple[str, ...] = ()  # and `--good`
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

    @property
    def usual_size(self) -> Shape:
        """That of the median image."""
        sizes = (Shape(each.picture.height, each.picture.width) for each in self.samples)
        return sorted(sizes, key=lambda size: (size.pixels, size))[len(self.samples) // 2]

    def profile(self, split: Split) -> DataProfile:
        training = self.on(split, Subset.TRAIN)
        sizes = np.array([(each.picture.width, each.picture.height) for each in training])
        long_sides = sizes.max(axis=1, keepdims=True)
        width, height = np.percentile(sizes / long_sides, MOST_FRAMES, axis=0)
        sides = np.array([(box.width, box.height) for each in training for box in each.boxes])
        shares = sides / long_sides.repeat([len(each.boxes) for each in training], axis=0)
        labels = np.array([box.label for each in training for box in each.boxes])
        short, long = shares.min(axis=1), shares.max(axis=1)
        return DataProfile(
            training_images=len(training),
            long_side=float(np.median(long_sides)),
            aspect=float(width / height),
            small_defect=float(np.percentile(short, SMALL)),
            median_defect=float(np.median(long)),
            usual_defect=float(np.percentile(long, USUAL)),
            large_defect=max(float(np.percentile(long[labels == c], LARGE)) for c in set(labels)),
            training_boxes=len(labels),
            most_boxes=self.most_boxes,
        )

    def boxes_per_class(self, samples: Iterable[Sample]) -> dict[str, int]:
        counts = Counter(box.label for sample in samples for box in sample.boxes)
        return {name: counts[label] for label, name in enumerate(self.classes)}
