"""Which reader a path calls for, and what to do where a second format has labels too."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ....search_spaces.errors import InputError
from ..files import Images
from ..names import loosely
from ..notes import Notes
from ..parallel import Track
from . import coco, cvat, dota, label_studio, labelme, masks, tables, voc, yolo
from .raw_labels import Found
from .yolo_labels import is_class_list

Reader = Callable[[Images, Notes], Found | None]

# The first that finds labels reads the folder. A converted set is so read in its later format.
_READERS: tuple[Reader, ...] = (
    coco.read,
    voc.read,
    yolo.read_bare,
    labelme.read,
    cvat.read,
    label_studio.read,
    dota.read,
    tables.read,
)
_LABEL_SUFFIXES = (".yaml", ".yml", ".json", ".xml", ".csv", ".tsv")
_A_BOX = re.compile(rb'<object|"points"|\d[ ,]\d*\.\d+[ ,]')


def read_labels(path: Path, folder: Images, notes: Notes, track: Track) -> Found | None:
    if not (path.is_dir() or path.suffix.lower() in _LABEL_SUFFIXES or is_class_list(path)):
        return None
    folder.leave_out(own_masks := masks.find_masks(folder))
    for reader in _readers(path):
        if found := reader(folder, trial := notes.blank()):
            notes.take(trial)
            for mask in own_masks:
                notes.add("Masks, ignored since there are other labels", mask)
            return _completed(found, folder, notes)
    return masks.read(folder, own_masks, notes, track) if path.is_dir() else None


def _readers(path: Path) -> Iterator[Reader]:
    match "" if path.is_dir() else path.suffix.lower():
        case ".json":
            yield from (partial(each.read, files=[path]) for each in (coco, label_studio))
        case ".csv" | ".tsv":
            yield partial(tables.read, files=[path])
        case ".xml":
            yield cvat.read
        case ".yaml" | ".yml":
            yield from (partial(yolo.read_described, path), *_READERS)
        case "":
            if description := yolo.description_in(path):
                yield partial(yolo.read_described, description)
            yield from _READERS
        case _:
            yield yolo.read_bare


def _completed(found: Found, folder: Images, notes: Notes) -> Found:
    """A set may be only partly converted, and the rest of its defects would pass for good parts."""
    entries = {each.image: each for each in found.images}
    bare = {image for image, each in entries.items() if each.raw_boxes is None}
    is_numbered = _is_numbered(found)
    for reader in _READERS if bare else ():
        with suppress(InputError):  # If that hides any labels, they are refused below.
            other = reader(folder, notes.blank())
            if not other or other.format == found.format or _is_numbered(other) != is_numbered:
                continue
            for each in (e for e in other.images if e.image in bare and e.raw_boxes is not None):
                notes.add(
                    f"Images that have only {other.format} labels, read from those", each.image
                )
                entries[each.image] = each
                bare.remove(each.image)
    stems = {loosely(image.stem): image for image in bare if not folder.is_called_good(image)}
    for each in (each for each in entries.values() if each.raw_boxes is not None):
        stems.pop(loosely(each.image.stem), None)
    for file in folder.ending_in(".xml", ".txt", ".json") if stems else ():
        if loosely(file.stem) in stems and _A_BOX.search(file.read_bytes()):
            raise InputError(
                f"The other labels are in {found.format} form, but {stems[loosely(file.stem)]} has "
                f"only {file}, whose classes or boxes do not fit them. Save them all in one format."
            )
    return found._replace(
        images=[
            replace(entries[e.image], subset=e.subset) if e.raw_boxes is None else e
            for e in found.images
        ]
    )


def _is_numbered(found: Found) -> bool:
    """Classes with numbers cannot be matched to classes with names."""
    return all(raw.name.isdigit() for each in found.images for raw in each.raw_boxes or ())
