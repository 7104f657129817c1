"""Which files are masks, and of which images."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....results.store.files import checksum
from ..files import Images, the_best
from ..images import stored_values
from ..memo import remembered
from ..names import IMAGE_FOLDERS, MASK_WORD, loosely
from .pairing import closeness

MOST_VALUES = 32  # A mask with more has soft edges, and one class.
_FLAT_SHARE, _FLAT_RANGE = 0.9, 24  # of a soft mask's pixels, which lie so near to black or white
_PROBES = 3
_VOC_FOLDERS = ("segmentationclass", "segmentationobject")

_WORD = rf"{MASK_WORD}|labels?|ann(otations?)?"
_AFFIX = re.compile(rf"[ _.-]({_WORD})([_-]?\d+)?$|^({_WORD})[ _-]")
MASK_FOLDER = re.compile(rf"(.*[ _-])?({_WORD})([ _-].*)?")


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
        name
        for name in map(loosely, folders)
        if name in IMAGE_FOLDERS or MASK_FOLDER.fullmatch(name)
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


def is_flat(image: Path) -> bool:
    def work() -> bool:
        values = stored_values(image)
        from_ends = np.minimum(brightness := brightness_of(values), 255 - brightness)
        return (
            len(np.unique(values)) <= MOST_VALUES or (from_ends < _FLAT_RANGE).mean() > _FLAT_SHARE
        )

    return bool(remembered(f"flat {checksum(image.read_bytes())}", work)[0])


def brightness_of(values: NDArray[np.integer]) -> NDArray[np.integer]:
    return np.asarray(np.maximum.reduce([values >> shift & 255 for shift in (0, 8, 16)]))
