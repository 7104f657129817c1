"""Pixel masks, beside their images or in folders of their own, with a box for each region."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ....search_spaces.errors import InputError
from ..files import Images, subset_of_folder, the_best
from ..images import digest, stored_values
from ..memo import remembered
from ..names import IMAGE_FOLDERS, MASK_WORD, good_words, loosely
from ..notes import Notes
from ..parallel import Track, each_in_parallel
from .pairing import closeness, pair_leftovers
from .raw_labels import Corners, Found, Labelled, RawBox

FORMAT, ONLY_CLASS = "masks", "defect"
MOST_VALUES = 32  # A mask with more has soft edges, and one class.
_FLAT_SHARE, _FLAT_RANGE = 0.9, 24  # of a soft mask's pixels, which lie so near to black or white
_PROBES = 3
_VOC_FOLDERS = ("segmentationclass", "segmentationobject")
_VOID = 255  # among VOC's class numbers

_WORD = rf"{MASK_WORD}|labels?|ann(otations?)?"
_AFFIX = re.compile(rf"[ _.-]({_WORD})([_-]?\d+)?$|^({_WORD})[ _-]")
_FOLDER = re.compile(rf"(.*[ _-])?({_WORD})([ _-].*)?")
_SAYS_NO_CLASS = re.compile(rf"{_FOLDER.pattern}|(.*[ _-])?(images?|imgs?|data)")


class _Kind(NamedTuple):
    """Files that are all masks, or none."""

    folder: Path
    named_by: str  # its folder, its stem, or only the file type


def find_masks(folder: Images) -> dict[Path, Path | None]:
    """Each mask, with its image if that is there. Names suggest them, and pixels confirm them."""
    by_stem, named = defaultdict(list), {}
    holds_masks = cache(_holds_masks)
    for image in folder.all:
        bare = _AFFIX.sub("", stem := loosely(image.stem))
        if bare != stem or holds_masks(folder.own_folders(image)):
            named[image] = bare
        else:
            by_stem[stem].append(image)
    kinds: dict[_Kind, dict[Path, Path | None]] = defaultdict(dict)
    for mask, stem in named.items():
        # An image with several masks can have a folder of them.
        namesakes = by_stem.get(loosely(mask.parent.name)) or by_stem.get(stem, [])
        own = the_best(
            {i: (*closeness(i, mask)[:2], not folder.is_called_good(i)) for i in namesakes}
        )
        kind = _Kind(mask.parent, "folder" if stem == loosely(mask.stem) else "stem")
        kinds[kind][mask] = own[0] if len(own) == 1 else None
    for namesakes in (each for each in by_stem.values() if each[1:]):
        for mask in (each for each in namesakes if each.suffix.lower() in (".png", ".bmp")):
            if beside := [e for e in namesakes if e.parent == mask.parent and e != mask]:
                kinds[_Kind(mask.parent, mask.suffix)][mask] = beside[0]
    return {m: i for kind, own in kinds.items() if _are_masks(kind, own) for m, i in own.items()}


def _holds_masks(folders: Sequence[str]) -> bool:
    """By the last name that says what is in it."""
    names = (
        name for name in map(loosely, folders) if name in IMAGE_FOLDERS or _FOLDER.fullmatch(name)
    )
    return [*IMAGE_FOLDERS, *names][-1] not in IMAGE_FOLDERS


def _are_masks(kind: _Kind, images_of: Mapping[Path, Path | None]) -> bool:
    """Some images are black and white, so a mere namesake must be flatter than its image."""
    if kind.folder.name.lower() in _VOC_FOLDERS:
        return True
    probes = [(mask, image) for mask, image in images_of.items() if image][:_PROBES]
    if not probes:
        is_clear = any(re.fullmatch(MASK_WORD, loosely(name)) for name in kind.folder.parts[-2:])
        return is_clear and all(map(is_flat, list(images_of)[:_PROBES]))
    is_named = kind.named_by in ("folder", "stem")
    return all(is_flat(mask) and (is_named or not is_flat(image)) for mask, image in probes)


def read(
    masks: Mapping[Path, Path | None], track: Track, folder: Images, notes: Notes
) -> Found | None:
    if not (masks and folder.all):
        return None
    found = dict(
        zip(masks, each_in_parallel(_regions_in, list(masks), "Reading masks", track), strict=True)
    )
    files: dict[Path, list[Path]] = defaultdict(list)
    lost: list[Path] = []
    for mask, image in masks.items():
        (files[image] if image else lost).append(mask)
    bare = [image for image in folder.all if image not in files]
    files |= pair_leftovers(
        bare, lost, folder, notes, lambda m: {*found[m][:, 0]}, takes_several=True
    )
    marked = {mask: image for image, own in files.items() for mask in own if len(found[mask])}
    if (
        0
        < _FLAT_SHARE * len(marked)
        <= sum((found[mask][:, 1:] == (0, 0, 1, 1)).all(1).any() for mask in marked)
    ):
        raise InputError(
            f"Masks such as {next(iter(marked))} cover their images. Make the background black."
        )
    by_folder = _classes_by_folder(marked, folder)
    values = {int(value) for mask in marked for value in found[mask][:, 0]}
    is_by_value, classes = (
        len(values) > 1 and len(set(by_folder.values())) < 2,
        set(by_folder.values()),
    )

    def boxes_in(mask: Path) -> Iterator[RawBox]:
        for value, *corners in found[mask].tolist():
            yield RawBox(
                _value_name(int(value)) if is_by_value else by_folder[mask],
                tuple(corners),
                str(mask),
            )

    labelled = []
    for image in folder.all:
        if image not in files and image.parent.name in classes:
            notes.add("Images in a class's folder that have no mask, ignored", image)
        else:
            own = (
                [raw for mask in files[image] for raw in boxes_in(mask)] if image in files else None
            )
            labelled.append(
                Labelled(
                    image=image, raw_boxes=own, subset=folder.subset_of(image), in_fractions=True
                )
            )
    return Found(FORMAT, labelled)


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


def _regions_in(mask: Path) -> NDArray[Any]:
    """Rows of a value and the corners of one of its regions, in fractions of the mask."""

    def work() -> list[tuple[float, ...]]:
        values = stored_values(mask)
        if mask.suffix.lower() in (".jpg", ".jpeg") or _is_soft(values):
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


def _is_soft(values: NDArray[np.integer]) -> bool:
    """The greys of a soft edge lie in thin bands, and those of classes in patches."""
    if len(np.unique(values)) > MOST_VALUES:
        return True
    is_grey = (values > MOST_VALUES) & (values < 255)
    spread = cv2.morphologyEx(
        values.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
    )
    return bool(is_grey.any() and (spread[is_grey] == 0).mean() < 1 - _FLAT_SHARE)


def is_flat(image: Path) -> bool:
    def work() -> bool:
        values = stored_values(image)
        from_ends = np.minimum(brightness := _brightness(values), 255 - brightness)
        return (
            len(np.unique(values)) <= MOST_VALUES or (from_ends < _FLAT_RANGE).mean() > _FLAT_SHARE
        )

    return bool(remembered(f"flat {digest(image.read_bytes())}", work)[0])


def _brightness(values: NDArray[np.integer]) -> NDArray[np.integer]:
    return np.asarray(np.maximum.reduce([values >> shift & 255 for shift in (0, 8, 16)]))
