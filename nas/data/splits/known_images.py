"""The images of a workspace's stored splits, known by their bytes and by their looks.

Saving an image again changes its bytes, and the original may be gone by then. So the workspace
keeps a thumbnail of each image, with its name and its boxes.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ....results.metrics.matching import Floats
from ....results.store.files import is_intact, is_intact_archive, write
from ....results.store.records import Split, Subset
from ....results.store.workspace import Workspace
from ....search_spaces.errors import InputError
from ...standalone import FILL
from ..cache import mapped
from ..dataset import Box, Dataset, Sample
from ..images import Picture, Pixels
from ..load import read_dataset
from ..parallel import Track, unseen
from .choose import by_bytes, choose_split
from .near_duplicates import THUMBNAIL, same_defects, thumbnails_of

# How far heavy compression moves a halved thumbnail, in grey levels: on average, and at most.
MEAN_CHANGE, MAX_CHANGE = 2, 12
STANDS_OUT = 0.5  # The original is this much closer than the next image.
_ROWS_AT_ONCE, _TIE = 256, 1e-3


@dataclass(frozen=True)
class KnownImages:
    workspace: Workspace
    track: Track = unseen

    def choose_split(self, dataset: Dataset, *, file: str | None, group_by: str | None) -> Split:
        stored = self.workspace.ledger.splits()
        return choose_split(
            dataset,
            stored,
            file=file,
            group_by=group_by,
            recognise=self.subsets_in,
            track=self.track,
        )

    def remember(self, dataset: Dataset, split: Split) -> None:
        if (path := self.workspace.thumbnails(split)).exists() and is_intact_archive(
            path.read_bytes()
        ):
            return
        pictures = [sample.picture for sample in dataset.samples]
        boxes = [(i, *box) for i, sample in enumerate(dataset.samples) for box in sample.boxes]
        np.savez_compressed(
            file := io.BytesIO(),
            classes=dataset.classes,
            digests=[each.digest for each in pictures],
            names=[Path(each.name).name for each in pictures],
            sizes=[(each.width, each.height) for each in pictures],
            thumbnails=thumbnails_of(dataset.samples, self.track).round().astype(np.uint8),
            boxes=boxes,
        )
        write(path, file.getvalue())

    def recall(self, split: Split) -> Dataset | None:
        """The split's images as thumbnails. Format 1 stored none, so other copies stand in."""
        if (path := self.workspace.thumbnails(split)).exists():
            return _load(path)
        for protocol in (
            each for each in self.workspace.ledger.protocols() if each.split == split.key
        ):
            with suppress(InputError):
                if by_bytes(
                    split, (data := read_dataset(protocol.data_source, self.track)).samples
                ):
                    return data
            cached = self.workspace.image_cache(protocol.data, protocol.settings.frame)
            if is_intact(cached) and len(pixels := mapped(cached)) == len(split.subsets):
                return _without_labels(pixels, split)
        return None

    def subsets_in(self, split: Split, samples: Sequence[Sample]) -> dict[int, Subset]:
        """The subset that each of these samples had in the split, if it or its original had one."""
        subsets = by_bytes(split, samples)
        others = [index for index in range(len(samples)) if index not in subsets]
        recalled = self.recall(split) if others else None
        if originals := [
            s for s in (recalled.samples if recalled else ()) if s.key in split.subsets
        ]:
            for copy, original in _copies([samples[i] for i in others], originals, self.track):
                subsets[others[copy]] = split.subsets[original.key]
        return subsets


def _load(path: Path) -> Dataset:
    if not is_intact_archive(content := path.read_bytes()):
        raise InputError(f"{path} is damaged. Delete it, and fmsd reads the original images again.")
    with np.load(io.BytesIO(content)) as file:
        stored = dict(file)
    boxes: list[list[Box]] = [[] for _ in stored["digests"]]
    for image, label, *corners in stored["boxes"].tolist():
        boxes[int(image)].append(Box(int(label), *corners))
    columns = (stored[name].tolist() for name in ("digests", "names", "sizes"))
    samples = []
    for digest, name, (width, height), grey, own in zip(
        *columns, stored["thumbnails"], boxes, strict=True
    ):
        decode = partial(np.dstack, [grey] * 3)
        picture = Picture(name=name, digest=digest, width=width, height=height, decode=decode)
        samples.append(Sample(picture, tuple(own)))
    classes = tuple(stored["classes"].tolist())
    return Dataset(name=path.stem, source=str(path), classes=classes, samples=tuple(samples))


def _without_labels(letterboxed: Pixels, split: Split) -> Dataset:
    """A cache holds the images in the order of their hashes."""
    samples = []
    for key, pixels in zip(sorted(split.subsets), letterboxed, strict=True):
        digest, decode = key.partition("-")[0], partial(_without_border, pixels)
        samples.append(
            Sample(Picture(name=key, digest=digest, width=1, height=1, decode=decode), ())
        )
    return Dataset(name=split.key, source="", classes=(), samples=tuple(samples))


def _without_border(letterboxed: Pixels) -> Pixels:
    if not (is_image := (letterboxed != FILL).any(axis=2)).any():
        return letterboxed
    return np.asarray(letterboxed[np.ix_(is_image.any(axis=1), is_image.any(axis=0))])


def _copies(
    samples: Sequence[Sample], originals: Sequence[Sample], track: Track
) -> Iterator[tuple[int, Sample]]:
    """Good parts can all look alike, so a name, a defect or a clear lead must confirm a match."""
    new, old = _halved(samples, track), _halved(originals, track)
    by_stem = {_stem(original): index for index, original in enumerate(originals)}
    old_norms = np.square(old).sum(axis=1)
    for start in range(0, len(new), _ROWS_AT_ONCE):
        rows = new[start : start + _ROWS_AT_ONCE]
        squares = np.square(rows).sum(axis=1, keepdims=True) + old_norms - 2 * rows @ old.T
        for index, distances in enumerate(np.sqrt(squares.clip(0)), start):
            sample, nearest = samples[index], int(distances.argmin())
            # Twins among the originals are equally close, and only the name tells them apart.
            namesake = by_stem.get(_stem(sample), nearest)
            nearest = namesake if distances[namesake] <= distances[nearest] + _TIE else nearest
            stands_out = (distances <= distances[nearest] / STANDS_OUT).sum() == 1
            if not (stands_out or _is_confirmed(sample, originals[nearest])):
                continue
            change = abs(new[index] - old[nearest])
            if change.mean() <= MEAN_CHANGE and change.max() <= MAX_CHANGE:
                yield index, originals[nearest]


def _is_confirmed(sample: Sample, original: Sample) -> bool:
    if sample.boxes or original.boxes:
        return same_defects(sample, original)
    return _stem(sample) == _stem(original)


def _halved(samples: Sequence[Sample], track: Track) -> Floats:
    half = THUMBNAIL // 2
    blocks = thumbnails_of(samples, track).reshape(-1, half, 2, half, 2)
    return np.asarray(blocks.mean(axis=(2, 4), dtype=float).reshape(len(samples), -1))


def _stem(sample: Sample) -> str:
    return Path(sample.picture.name).stem
