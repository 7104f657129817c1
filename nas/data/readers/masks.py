"""Pixel masks, beside their images or in folders of their own, with a box for each region."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from ....results.metrics.matching import Floats
from ....results.store.files import checksum
from ....search_spaces.errors import InputError
from ..files import Images, subset_of_folder
from ..images import stored_values
from ..memo import remembered
from ..names import good_words, loosely
from ..notes import Notes
from ..parallel import Track, each_in_parallel
from .mask_files import MASK_FOLDER, MOST_VALUES, brightness_of
from .pairing import pair_leftovers
from .raw_labels import Corners, Found, Labelled, RawBox

FORMAT, ONLY_CLASS = "masks", "defect"
_NEARLY_ALL = 0.9
_VOID = 255  # among VOC's class numbers

_SAYS_NO_CLASS = re.compile(rf"{MASK_FOLDER.pattern}|(.*[ _-])?(images?|imgs?|data)")


def read(
    masks: Mapping[Path, Path | None], track: Track, folder: Images, notes: Notes
) -> Found | None:
    """`masks` are as `find_masks` gives them."""
    if not (masks and folder.all):
        return None
    results = each_in_parallel(_regions_in, list(masks), "Reading masks", track)
    found = dict(zip(masks, results, strict=True))
    files = _by_image(masks, found, folder, notes)
    marked = {mask: image for image, own in files.items() for mask in own if len(found[mask])}
    whole = [mask for mask in marked if [0, 0, 1, 1] in found[mask][:, 1:].tolist()]
    if len(whole) > _NEARLY_ALL * len(marked):
        raise InputError(f"Masks such as {whole[0]} cover their images. Make the background black.")
    by_folder = _classes_by_folder(marked, folder)
    classes, values = set(by_folder.values()), {v for mask in marked for v in found[mask][:, 0]}
    is_by_value = len(values) > 1 and len(classes) < 2

    def boxes_in(mask: Path) -> Iterator[RawBox]:
        for value, *corners in found[mask].tolist():
            name = _value_name(int(value)) if is_by_value else by_folder[mask]
            yield RawBox(name, tuple(corners), str(mask))

    labelled = []
    for image in folder.all:
        if image not in files and image.parent.name in classes:
            notes.add("Images in a class's folder that have no mask, ignored", image)
            continue
        own = list(chain(*map(boxes_in, files[image]))) if image in files else None
        subset = folder.subset_of(image)
        labelled.append(Labelled(image=image, raw_boxes=own, subset=subset, in_fractions=True))
    return Found(FORMAT, labelled)


def _by_image(
    masks: Mapping[Path, Path | None], found: Mapping[Path, Floats], folder: Images, notes: Notes
) -> dict[Path, list[Path]]:
    files: dict[Path, list[Path]] = defaultdict(list)
    lost: list[Path] = []
    for mask, image in masks.items():
        (files[image] if image else lost).append(mask)
    bare = [image for image in folder.all if image not in files]
    return dict(files) | pair_leftovers(
        bare, lost, folder, notes, lambda mask: {*found[mask][:, 0]}, takes_several=True
    )


def regions(mask: NDArray[np.bool_]) -> list[Corners]:
    """The bounds of each connected region. Pixels that touch at a corner are connected."""
    _, _, stats, _ = cv2.connectedComponentsWithStats(
        np.ascontiguousarray(mask, np.uint8), connectivity=8
    )
    return [(x, y, x + width, y + height) for x, y, width, height, _ in stats[1:].tolist()]


def _classes_by_folder(images_of: Mapping[Path, Path], folder: Images) -> dict[Path, str]:
    """Folders that are merely numbered, such as one for each part, name no class."""

    def is_class(name: str, image: Path) -> bool:
        says_more = name == image.stem or subset_of_folder([name]) or good_words([name])
        return not (says_more or _SAYS_NO_CLASS.fullmatch(loosely(name)))

    classes = {
        mask: next(
            (n for n in reversed(folder.own_folders(mask)) if is_class(n, image)), ONLY_CLASS
        )
        for mask, image in images_of.items()
    }
    (word, *others) = {re.sub(r"[\d _-]+", "", loosely(name)) for name in classes.values()} or {""}
    is_numbered = (
        len(set(classes.values())) > 1 and not others and word not in ("", "class", "type")
    )
    return dict.fromkeys(classes, ONLY_CLASS) if is_numbered else classes


def _value_name(value: int) -> str:
    return str(value) if value < 256 else f"#{value:06x}"


def _regions_in(mask: Path) -> Floats:
    """Rows of a value and the corners of one of its regions, in fractions of the mask."""

    def work() -> list[tuple[float, ...]]:
        values = stored_values(mask)
        if mask.suffix.lower() in (".jpg", ".jpeg") or _is_soft(values):
            values = (brightness_of(values) > 127) * 255
        used = np.unique(values)
        is_numbered = ((used > 0) & (used <= MOST_VALUES)).any()
        size = values.shape[::-1] * 2
        return [
            (value, *np.divide(corners, size))
            for value in used[(used > 0) & ~(is_numbered & (used == _VOID))]
            for corners in regions(values == value)
        ]

    return remembered(f"regions {checksum(mask.read_bytes())}", work).reshape(-1, 5)


def _is_soft(values: NDArray[np.integer]) -> bool:
    """The greys of a soft edge lie in thin bands, and those of classes in patches."""
    if len(np.unique(values)) > MOST_VALUES:
        return True
    is_grey = (values > MOST_VALUES) & (values < 255)
    spread = cv2.morphologyEx(
        values.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
    )
    return bool(is_grey.any() and (spread[is_grey] == 0).mean() < 1 - _NEARLY_ALL)
