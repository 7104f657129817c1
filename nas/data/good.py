"""Folders of good parts, which need no labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ...results.store.records import PixelRange, Subset
from ...search_spaces.errors import InputError
from .dataset import Dataset, Sample
from .files import Images
from .images import Photo
from .parallel import Track, each_in_parallel


def with_good(dataset: Dataset, folders: Sequence[str], track: Track) -> Dataset:
    """An image that the data has already is taken once.

    A subfolder such as `test` counts only where the data has that subset of its own.
    """
    if not folders:
        return dataset
    known = {sample.picture.digest: sample for sample in dataset.samples}
    held_out = {sample.given_subset for sample in dataset.samples} - {Subset.TRAIN}
    added = []
    for sample in read_good(folders, dataset.pixel_range, track):
        first = known.setdefault(sample.picture.digest, sample)
        if first.boxes:
            raise InputError(
                f"{sample.picture.name} is given as a good part, but the same image has defects "
                f"in the data: {first.picture.name}. Remove one of them."
            )
        if first is sample:
            is_placed = sample.given_subset in held_out
            added.append(sample if is_placed else replace(sample, given_subset=None))
    whole = (str(Path(folder).expanduser().resolve()) for folder in folders)
    return replace(dataset, samples=(*dataset.samples, *added), good=(*dataset.good, *whole))


def read_good(folders: Sequence[str], scale: PixelRange, track: Track) -> Iterator[Sample]:
    """Each with the subset that its folder is named after."""
    for name in folders:
        if not (name and (root := Path(name).expanduser()).is_dir()):
            raise InputError(f"There is no folder of good parts at '{name}'. Name it with --good.")
        if not (images := (folder := Images(root.resolve())).all):
            raise InputError(f"There is no JPEG, PNG, BMP, TIFF or WebP image in {name}.")
        for photo in each_in_parallel(Photo.inspect, images, "Reading good parts", track):
            photo.check_fits(scale)
            yield Sample(photo.picture(scale), (), folder.subset_of(photo.path))
