"""Pixel masks, beside their images or in folders of their own, with a box for each region."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..files import Images, subset_of_folder, the_best
from ..images import digest, stored_values
from ..memo import remembered
from ..names import is_called_good, loosely
from ..notes import Notes
from ..parallel import Track, each_in_parallel
from .pairing import closeness
from .raw_labels import Corners, Found, Labelled, RawBox

ONLY_CLASS = "defect"
MOST_VALUES = 32  # A mask with more has soft edges, and one class.
_FLAT_SHARE, _FLAT_RANGE = 0.9, 24  # of a soft mask's pixels, which lie so near to black or white
_PROBES = 3
_VOC_FOLDERS = ("segmentationclass", "segmentationobject")
_VOID = 255  # among VOC's class numbers

_WORD = r"masks?|gts?|ground[ _-]?truths?|labels?|ann(otations?)?|seg(mentation[a-z]*)?"
_AFFIX = re.compile(rf"[ _.-]({_WORD})([_-]?\d+)?$|^({_WORD})[ _-]")
_FOLDER = re.compile(rf"(.*[ _-])?({_WORD})([ _-].*)?")
_SAYS_NO_CLASS = re.compile(rf"{_FOLDER.pattern}|(.*[ _-])?(images?|imgs?|data)")


def find_masks(folder: Images) -> dict[Path, Path | None]:
    """Each mask, with its image if that is there. Names suggest them, and pixels confirm them."""
    by_stem, named = defaultdict(list), {}
    in_folder = {i.parent: i for i in folder.all}
    of_masks = {
        p
        for p, i in in_folder.items()
        if any(_FOLDER.fullmatch(loosely(n)) for n in folder.folders_of(i))
    }
    for image in folder.all:
        bare = _AFFIX.sub("", stem := loosely(image.stem))
        if bare != stem or image.parent in of_masks:
            named[image] = bare
        else:
            by_stem[stem].append(image)
    kinds: dict[tuple[Path, bool | str], dict[Path, Path | None]] = defaultdict(dict)
    for mask, stem in named.items():
        own = the_best(
            {i: (*closeness(i, mask)[:2], not folder.is_called_good(i)) for i in by_stem[stem]}
        )
        kinds[mask.parent, stem == loosely(mask.stem)][mask] = own[0] if len(own) == 1 else None
    for namesakes in (each for each in by_stem.values() if each[1:]):
        for mask in (each for each in namesakes if each.suffix.lower() in (".png", ".bmp")):
            beside = [e for e in namesakes if e.parent == mask.parent and e != mask]
            kinds[mask.parent, mask.suffix].update({mask: beside[0]} if beside else {})
    return {
        mask: image
        for (place, how), own in kinds.items()
        if place.name.lower() in _VOC_FOLDERS or _are_masks(own, is_named=isinstance(how, bool))
        for mask, image in own.items()
    }


def _are_masks(images_of: Mapping[Path, Path | None], *, is_named: bool) -> bool:
    """Some images are black and white, so a mere namesake must be flatter than its image."""
    probes = [(mask, image) for mask, image in images_of.items() if image][:_PROBES]
    return bool(probes) and all(_is_flat(m) and (is_named or not _is_flat(i)) for m, i in probes)


def read(
    folder: Images, masks: Mapping[Path, Path | None], notes: Notes, track: Track
) -> Found | None:
    files = [mask for mask, image in masks.items() if image]
    if not files:
        return None
    found = dict(
        zip(files, each_in_parallel(_regions_in, files, "Reading masks", track), strict=True)
    )
    by_folder = _classes_by_folder([mask for mask in files if len(found[mask])], folder)
    values = {int(value) for rows in found.values() for value in rows[:, 0]}
    is_by_value = len(values) > 1 and len(set(by_folder.values())) < 2
    raw_boxes: dict[Path | None, list[RawBox]] = defaultdict(list)
    for mask, rows in found.items():
        raw_boxes[masks[mask]] += (
            RawBox(
                _value_name(int(value)) if is_by_value else by_folder[mask],
                tuple(corners),
                str(mask),
            )
            for value, *corners in rows.tolist()
        )
    for mask in (mask for mask, image in masks.items() if image is None):
        notes.add("Masks with no image, ignored", mask)
    labelled, classes = [], set(by_folder.values())
    for image in folder.all:
        if image not in raw_boxes and image.parent.name in classes:
            notes.add("Images in a class's folder that have no mask, ignored", image)
        else:
            own = raw_boxes.get(image)
            labelled.append(
                Labelled(
                    image=image, raw_boxes=own, subset=folder.subset_of(image), in_fractions=True
                )
            )
    return Found("masks", labelled)


def regions(mask: NDArray[np.bool_]) -> list[Corners]:
    """The bounds of each connected region. Pixels that touch at a corner are connected."""
    _, _, stats, _ = cv2.connectedComponentsWithStats(
        np.ascontiguousarray(mask, np.uint8), connectivity=8
    )
    return [(x, y, x + width, y + height) for x, y, width, height, _ in stats[1:].tolist()]


def _classes_by_folder(masks: Sequence[Path], folder: Images) -> dict[Path, str]:
    """Folders that are merely numbered, such as one for each part, name no class."""

    def class_of(mask: Path) -> str:
        names = (
            n for n in reversed(folder.folders_of(mask)) if not _SAYS_NO_CLASS.fullmatch(loosely(n))
        )
        return next(
            (n for n in names if not (subset_of_folder([n]) or is_called_good([n]))), ONLY_CLASS
        )

    classes = {mask: class_of(mask) for mask in masks}
    names = set(classes.values())
    is_numbered = len(names) > 10 and len({re.sub(r"\d+", "", name) for name in names}) == 1
    return dict.fromkeys(masks, ONLY_CLASS) if is_numbered else classes


def _value_name(value: int) -> str:
    return str(value) if value < 256 else f"#{value:06x}"


def _regions_in(mask: Path) -> NDArray[Any]:
    """Rows of a value and the corners of one of its regions, in fractions of the mask."""

    def work() -> list[tuple[float, ...]]:
        values = stored_values(mask)
        if len(used := np.unique(values)) > MOST_VALUES or mask.suffix.lower() in (".jpg", ".jpeg"):
            values = (_brightness(values) > 127) * 255
            used = np.unique(values)
        is_numbered = ((used > 0) & (used <= MOST_VALUES)).any()
        size = values.shape[::-1] * 2
        return [
            (value, *np.divide(corners, size))
            for value in used[(used > 0) & ~(is_numbered & (used == _VOID))]
            for corners in regions(values == value)
        ]

    return remembered(f"regions {digest(mask.read_bytes())}", work).reshape(-1, 5)


def _is_flat(image: Path) -> bool:
    def work() -> bool:
        values = stored_values(image)
        from_ends = np.minimum(brightness := _brightness(values), 255 - brightness)
        return (
            len(np.unique(values)) <= MOST_VALUES or (from_ends < _FLAT_RANGE).mean() > _FLAT_SHARE
        )

    return bool(remembered(f"flat {digest(image.read_bytes())}", work)[0])


def _brightness(values: NDArray[np.integer]) -> NDArray[np.integer]:
    return np.asarray(np.maximum.reduce([values >> shift & 255 for shift in (0, 8, 16)]))
