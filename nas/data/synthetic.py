"""Seeded, generated surfaces with defects, for trying fmsd without any data."""

import cv2
import numpy as np

from ...results.metrics.matching import Floats
from ...results.store.files import checksum
from ...results.store.records import SYNTHETIC
from .dataset import Box, Dataset, Sample
from .images import Picture

IMAGES = 240
SIZE = 128
CLASSES = ("pit", "scratch", "stain")
_CELL = SIZE // 2


def generate(images: int = IMAGES) -> Dataset:
    samples = tuple(_sample(index) for index in range(images))
    return Dataset(
        name=SYNTHETIC, source=SYNTHETIC, format="generated", classes=CLASSES, samples=samples
    )


def _sample(index: int) -> Sample:
    """Up to three defects, each in a quarter of its own; every tenth surface has none."""
    rng = np.random.default_rng(index)
    surface = _brushed_metal(rng)
    boxes = []
    for quarter in rng.permutation(4)[: rng.integers(1, 4) if index % 10 else 0]:
        label = int(rng.integers(len(CLASSES)))
        width, height = rng.integers(26, 56, size=2)
        left = quarter % 2 * _CELL + rng.integers(_CELL - width)
        top = quarter // 2 * _CELL + rng.integers(_CELL - height)
        surface[top : top + height, left : left + width] += _defect(label, width, height, rng)
        boxes.append(Box(label, *map(float, (left, top, left + width, top + height))))
    pixels = surface.clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)
    picture = Picture(
        name=f"{SYNTHETIC}/{index:03}",
        digest=checksum(pixels.tobytes()),
        width=SIZE,
        height=SIZE,
        decode=lambda: pixels,
    )
    return Sample(picture, tuple(sorted(boxes)))


def _brushed_metal(rng: np.random.Generator) -> Floats:
    grain = cv2.blur(rng.normal(0, 24, (SIZE, SIZE)), (15, 1))
    lighting = np.linspace(-1, 1, SIZE) * rng.uniform(-12, 12)
    return np.asarray(rng.uniform(110, 140) + lighting + grain + rng.normal(0, 3, (SIZE, SIZE)))


def _defect(label: int, width: int, height: int, rng: np.random.Generator) -> Floats:
    """The change in brightness, reaching all four sides of its box."""
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    match CLASSES[label]:
        case "pit":
            shape, contrast = 1 - np.hypot(x, y), -75
        case "scratch":
            shape, contrast = 0.25 - abs(x - rng.choice([-1, 1]) * y), 100
        case _:
            shape, contrast = 1 - (x**4 + y**4) ** 0.25, 55
    return np.asarray((8 * shape).clip(0, 1) * contrast * rng.uniform(0.8, 1.2))
