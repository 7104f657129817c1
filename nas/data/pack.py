"""Images decoded once, letterboxed into one uint8 array, with their boxes."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ...results.evaluation import Floats, Ints
from ...results.records import Side, Split
from ...results.storage import is_intact, write_sealed
from .dataset import Dataset
from .images import Picture, Pixels
from .progress import Track, each_in_parallel, unseen

FILL = 114  # the grey that Ultralytics pads with


@dataclass(frozen=True, kw_only=True)
class Pack:
    """All that a run needs of its data, in a form that Ray can ship."""

    classes: int
    pixels: Pixels  # images × size × size × RGB
    digests: tuple[str, ...]
    sides: dict[Side, Ints]
    sizes: Ints  # each image's original width and height
    boxes: Floats  # rows of (label, left, top, right, bottom), in packed pixels, image after image
    box_starts: Ints

    @property
    def size(self) -> int:
        return int(self.pixels.shape[1])

    @cached_property
    def frames(self) -> Floats:
        """Each image's left, top, right and bottom within its square."""
        return np.array([frame_of(w, h, self.size) for w, h in self.sizes.tolist()], dtype=float)

    def boxes_of(self, image: int) -> Floats:
        return self.boxes[self.box_starts[image] : self.box_starts[image + 1]]

    def to_original(self, image: int, corners: Floats) -> Floats:
        width, height = self.sizes[image].tolist()
        zoom, shift = zoom_and_shift(width, height, self.size)
        return np.asarray((corners - shift) / zoom)


def open_pack(
    dataset: Dataset,
    split: Split,
    size: int,
    path: Path,
    tell: Callable[[str], None] = lambda _: None,
    track: Track = unseen,
) -> Pack:
    """Map the packed pixels at `path` into memory, writing them first if need be."""
    if not is_intact(path):
        if path.exists():
            tell(f"{path} is damaged, so the images are packed again.")
        write_sealed(path, _as_npy([sample.picture for sample in dataset.samples], size, track))
    sides = [split.sides.get(sample.key) for sample in dataset.samples]
    return _around(
        mapped(path), dataset, {s: np.flatnonzero([e is s for e in sides]) for s in Side}
    )


def mapped(path: Path) -> Pixels:
    """Read from disk as they are needed, so they may be larger than memory."""
    return np.asarray(np.load(path, mmap_mode="r"))


def pack_in_memory(dataset: Dataset, size: int) -> Pack:
    """With all the images on every side."""
    pixels = np.stack([letterbox(sample.picture.decode(), size) for sample in dataset.samples])
    return _around(pixels, dataset, dict.fromkeys(Side, np.arange(len(pixels))))


def _around(pixels: Pixels, dataset: Dataset, sides: dict[Side, Ints]) -> Pack:
    pictures = [sample.picture for sample in dataset.samples]
    sizes = [(each.width, each.height) for each in pictures]
    counts, size = [len(sample.boxes) for sample in dataset.samples], pixels.shape[1]
    boxes = np.array([box for sample in dataset.samples for box in sample.boxes], dtype=float)
    zoom, shift = np.stack([zoom_and_shift(*each, size) for each in sizes], 1).repeat(counts, 1)
    boxes[:, 1:] = boxes[:, 1:] * zoom + shift
    return Pack(
        classes=len(dataset.classes),
        pixels=pixels,
        digests=tuple(picture.digest for picture in pictures),
        sides=sides,
        sizes=np.array(sizes),
        boxes=boxes,
        box_starts=np.cumsum([0, *counts]),
    )


def letterbox(pixels: Pixels, size: int) -> Pixels:
    """The image, shrunk or grown to fit a square, in the middle of it."""
    left, top, right, bottom = frame_of(pixels.shape[1], pixels.shape[0], size)
    square = np.full((size, size, 3), FILL, dtype=np.uint8)
    # OpenCV's bilinear resize is what a deployed Ultralytics model will be fed by.
    square[top:bottom, left:right] = cv2.resize(pixels, (right - left, bottom - top))
    return square


def frame_of(width: int, height: int, size: int) -> tuple[int, int, int, int]:
    """Where an image lies in its square: left, top, right and bottom."""
    zoom = size / max(width, height)
    width, height = max(round(width * zoom), 1), max(round(height * zoom), 1)
    left, top = (size - width) // 2, (size - height) // 2
    return left, top, left + width, top + height


def zoom_and_shift(width: int, height: int, size: int) -> tuple[Floats, Floats]:
    """A box's four corners lie at `zoom * corners + shift` in its image's square."""
    left, top, right, bottom = frame_of(width, height, size)
    return np.tile([(right - left) / width, (bottom - top) / height], 2), np.tile([left, top], 2)


def _as_npy(pictures: list[Picture], size: int, track: Track) -> Iterator[bytes]:
    header, shape = io.BytesIO(), (len(pictures), size, size, 3)
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    yield header.getvalue()
    yield from each_in_parallel(
        lambda picture: letterbox(picture.decode(), size).tobytes(),
        pictures,
        "Packing images",
        track,
    )
