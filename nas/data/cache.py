"""Images decoded once, letterboxed into one uint8 array, with their boxes."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ...results.metrics.matching import Floats, Ints
from ...results.store.files import is_intact, write_sealed
from ...results.store.records import Split, Subset
from ...search_spaces.shape import Shape
from ..standalone import FILL, frame_of, letterbox, to_original, zoom_and_shift
from .dataset import Dataset
from .images import Picture, Pixels
from .parallel import Track, each_in_parallel, unseen


@dataclass(frozen=True, kw_only=True)
class ImageCache:
    """All that a run needs of its data, in a form that Ray can ship."""

    classes: int
    shape: Shape
    store: Pixels | Path | None  # images × height × width × RGB, their file, or None for grey
    digests: tuple[str, ...]
    subsets: dict[Subset, Ints]
    sizes: Ints  # each image's original width and height
    boxes: Floats  # rows of (label, left, top, right, bottom), in cached pixels, image after image
    box_starts: Ints

    @property
    def pixels(self) -> Pixels:
        """A file is mapped anew each time, so that the pages read do not pile up in memory."""
        if self.store is None:
            return np.broadcast_to(np.uint8(FILL), (len(self.digests), *self.shape, 3))
        return mapped(self.store) if isinstance(self.store, Path) else self.store

    @cached_property
    def frames(self) -> Floats:
        """Each image's left, top, right and bottom within the frame."""
        return np.array([frame_of(w, h, self.shape) for w, h in self.sizes.tolist()], dtype=float)

    @property
    def box_counts(self) -> Ints:
        return np.diff(self.box_starts)

    def cut(self, images: Ints, corners: Ints, shape: Shape) -> Pixels:
        """From each of these images, the part with this shape, and this left and top."""
        pixels = self.pixels
        return np.stack(
            [
                pixels[image, top : top + shape.height, left : left + shape.width]
                for image, (left, top) in zip(images, corners.tolist(), strict=True)
            ]
        )

    def boxes_of(self, image: int) -> Floats:
        return self.boxes[self.box_starts[image] : self.box_starts[image + 1]]

    def truth_of(self, image: int) -> Floats:
        """Its boxes in its original pixels."""
        boxes, (width, height) = self.boxes_of(image), self.sizes[image].tolist()
        return np.column_stack([boxes[:, 0], to_original(boxes[:, 1:], width, height, self.shape)])


def open_cache(
    dataset: Dataset,
    split: Split,
    shape: Shape,
    path: Path,
    tell: Callable[[str], None] = lambda _: None,
    track: Track = unseen,
) -> ImageCache:
    """The pixels stay in the file at `path`, which is written first if need be."""
    if not is_intact(path):
        if path.exists():
            tell(f"{path} is damaged, so the images are packed again.")
        write_sealed(path, _as_npy([sample.picture for sample in dataset.samples], shape, track))
    return _around(path.absolute(), shape, dataset, split)


def mapped(path: Path) -> Pixels:
    """Read from disk as they are needed, so they may be larger than memory."""
    return np.asarray(np.load(path, mmap_mode="r"))


def blank_cache(dataset: Dataset, split: Split, shape: Shape) -> ImageCache:
    """With the real boxes on grey images, which take no time to decode and no memory."""
    return _around(None, shape, dataset, split)


def numbers_in(dataset: Dataset, split: Split) -> dict[Subset, Ints]:
    """Of each subset's images, in a cache."""
    subsets = [split.subsets.get(sample.key) for sample in dataset.samples]
    return {each: np.flatnonzero([own is each for own in subsets]) for each in Subset}


def _around(store: Path | None, shape: Shape, dataset: Dataset, split: Split) -> ImageCache:
    pictures = [sample.picture for sample in dataset.samples]
    sizes = [(each.width, each.height) for each in pictures]
    counts = [len(sample.boxes) for sample in dataset.samples]
    boxes = np.array([box for sample in dataset.samples for box in sample.boxes], dtype=float)
    zoom, shift = np.stack([zoom_and_shift(*each, shape) for each in sizes], 1).repeat(counts, 1)
    boxes[:, 1:] = boxes[:, 1:] * zoom + shift
    return ImageCache(
        classes=len(dataset.classes),
        shape=shape,
        store=store,
        digests=tuple(picture.digest for picture in pictures),
        subsets=numbers_in(dataset, split),
        sizes=np.array(sizes),
        boxes=boxes,
        box_starts=np.cumsum([0, *counts]),
    )


def _as_npy(pictures: list[Picture], shape: Shape, track: Track) -> Iterator[bytes]:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (len(pictures), *shape, 3)}
    )
    yield header.getvalue()
    yield from each_in_parallel(
        lambda picture: letterbox(picture.decode(), shape).tobytes(),
        pictures,
        "Packing images",
        track,
    )
