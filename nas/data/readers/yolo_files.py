"""Where YOLO's label files are."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ....search_spaces.errors import InputError
from ..files import (
    Images,
    existing,
)
from ..names import loosely
from ..notes import Notes
from .dota import is_dota
from .pairing import by_stem_or_name, pair
from .yolo_labels import (
    class_ids_in,
    holds_boxes,
    is_class_list,
)

_PROBES = 20


def label_files(folder: Images) -> list[Path]:
    """The text files of each folder in which one has an image's name, or holds boxes."""
    by_folder, stems = defaultdict(list), by_stem_or_name(folder.all)
    for file in (each for each in folder.ending_in(".txt") if not is_class_list(each)):
        by_folder[file.parent].append(file)
    return [
        file
        for own in by_folder.values()
        if any(loosely(each.stem) in stems for each in own) or any(map(holds_boxes, own))
        if not (any(map(is_dota, own[:_PROBES])) or _are_predictions(folder.folders_of(own[0])))
        for file in own
    ]


def _are_predictions(folders: Sequence[str]) -> bool:
    return bool(re.search(r"(^|/)(runs/detect|predict(ions)?\d*)(/|$)", "/".join(folders).lower()))


def labels_of(
    images: Sequence[Path], unreached: Sequence[Path], folder: Images, notes: Notes
) -> dict[Path, list[Path]]:
    """From where Ultralytics looks. An image with none there may have one in another folder."""
    (label_of, spare), of_others = _beside(images), by_stem_or_name(unreached)
    bare = [image for image in images if image not in label_of]
    for file in (each for each in spare if loosely(each.stem) in of_others):
        notes.add("Label files with no image in any split, ignored", file)
    left = {*(each for each in spare if not is_dota(each)), *_elsewhere(label_of, bare, folder)}
    files = sorted(each for each in left if loosely(each.stem) not in of_others)
    return label_of | pair(bare, files, folder, notes, class_ids_in)


def _elsewhere(
    label_of: Mapping[Path, Sequence[Path]], bare: Sequence[Path], folder: Images
) -> list[Path]:
    taken = {own[0].parent for own in label_of.values()}
    files = [each for each in label_files(folder) if each.parent not in taken] if bare else []
    if not {image.parent for image in bare} <= {image.parent for image in label_of}:
        return files
    # Every folder of images has its labels, so a folder that has some of them again is an old copy.
    labelled = by_stem_or_name(label_of)
    copies = {file.parent for file in files if loosely(file.stem) in labelled}
    return [file for file in files if file.parent not in copies]


def _beside(images: Sequence[Path]) -> tuple[dict[Path, list[Path]], list[Path]]:
    """Labels lie where the path leads with its last images/ made labels/, or else by the image.

    The second result has the other text files of those folders.
    """

    @cache
    def texts_for(folder: Path) -> dict[str, Path]:
        places = [folder]
        for above in (folder, *folder.parents):
            if above.name.lower() in ("images", "jpegimages"):
                mirrored = existing(above.parent, str("labels" / folder.relative_to(above)))
                places += [mirrored] if mirrored else []
                break
        texts = [f for place in places for f in place.iterdir() if f.suffix.lower() == ".txt"]
        texts = [file for file in texts if not (file.name.startswith(".") or is_class_list(file))]
        return {loosely(file.stem): file for file in texts} | {f"/{f.stem}": f for f in texts}

    image_of: dict[Path, Path] = {}
    for image in images:
        texts = texts_for(image.parent)
        label = texts.get(f"/{image.stem}") or texts.get(loosely(image.stem))
        if label and (first := image_of.setdefault(label, image)) != image:
            raise InputError(f"{label} could describe {first} or {image}. Remove one.")
    folders = {image.parent for image in images}
    present = {file for folder in folders for file in texts_for(folder).values()}
    return {image: [label] for label, image in image_of.items()}, sorted(present - image_of.keys())
