"""Which reader a path calls for, and what to do where a second format has labels too."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ....search_spaces.errors import InputError
from ..files import Images
from ..names import is_output, loosely
from ..notes import Notes
from ..parallel import Track
from . import coco, cvat, dota, label_studio, labelme, masks, tables, voc, yolo
from .mask_files import find_masks
from .raw_labels import Found, Labelled
from .yolo_labels import is_class_list

Reader = Callable[[Images, Notes], Found | None]

# The first that finds labels reads the folder. A converted set is so read in its later format.
_READERS: dict[str, Reader] = {
    "COCO": coco.read,
    "Pascal VOC": voc.read,
    "YOLO": yolo.read_bare,
    "LabelMe": labelme.read,
    "CVAT": cvat.read,
    "Label Studio": label_studio.read,
    "DOTA": dota.read,
    "CSV": tables.read,
}
_LABEL_SUFFIXES = (".yaml", ".yml", ".json", ".xml", ".csv", ".tsv")
_A_BOX = {".xml": rb"<object", ".json": rb'"points"', ".txt": rb"\d[ ,]\d*\.\d+[ ,]"}


def read_labels(path: Path, folder: Images, notes: Notes, track: Track) -> Found | None:
    if not (path.is_dir() or path.suffix.lower() in _LABEL_SUFFIXES or is_class_list(path)):
        return None
    folder.leave_out(own_masks := find_masks(folder))
    readers = _READERS | {masks.FORMAT: partial(masks.read, own_masks, track)}
    for reader in _readers(path, readers.values()):
        if found := reader(folder, trial := notes.blank()):
            notes.take(trial)
            for mask in own_masks if found.format != masks.FORMAT else ():
                notes.add("Masks, ignored since there are other labels", mask)
            others = [each for name, each in readers.items() if name != found.format]
            found = _completed(found, others, folder, notes)
            _check_none_unread(found, folder)
            return found
    return None


def _readers(path: Path, of_folders: Iterable[Reader]) -> Iterator[Reader]:
    match "" if path.is_dir() else path.suffix.lower():
        case ".json":
            yield from (partial(each.read, files=[path]) for each in (coco, label_studio))
        case ".csv" | ".tsv":
            yield partial(tables.read, files=[path])
        case ".xml":
            yield cvat.read
        case ".yaml" | ".yml":
            yield partial(yolo.read_described, path)
            yield from of_folders
        case "":
            if description := yolo.description_in(path):
                yield partial(yolo.read_described, description)
            yield from of_folders
        case _:
            yield yolo.read_bare


def _completed(found: Found, others: Iterable[Reader], folder: Images, notes: Notes) -> Found:
    """A set may be only partly converted, and the rest of its defects would pass for good parts."""
    bare = {each.image: each for each in found.images if not each.raw_boxes}
    classes = {*found.classes, *(raw.name for each in found.images for raw in each.raw_boxes or ())}
    filled: dict[Path, Labelled] = {}
    for reader in others if bare else ():
        other = None
        with suppress(InputError):  # These may be any files. Labels among them are refused later.
            other = reader(folder, notes.blank())
        if other is None:
            continue
        for each in other.images:
            if not (each.image in bare and each.raw_boxes):
                continue
            raw_boxes = [
                raw._replace(name=_as_one_of(classes, raw.name, other)) for raw in each.raw_boxes
            ]
            fits, has_file = (
                all(raw.name for raw in raw_boxes),
                bare[each.image].raw_boxes is not None,
            )
            # An empty label may have left out a class on purpose, or a mask's specks.
            if has_file and (not fits or other.format == masks.FORMAT):
                continue
            if has_file or not fits:
                raise _mixed(found, each.image, each.raw_boxes[0].place)
            notes.add(f"Images that have only {other.format} labels, read from those", each.image)
            filled[bare.pop(each.image).image] = replace(each, raw_boxes=raw_boxes)
    return found._replace(
        images=[
            replace(filled[e.image], subset=e.subset) if e.image in filled else e
            for e in found.images
        ]
    )


def _as_one_of(classes: set[str], name: str, other: Found) -> str:
    """Empty if no class is known to be the same. Masks often have none of their own."""
    if other.format == masks.FORMAT and len(classes) == 1 and name == masks.ONLY_CLASS:
        return next(iter(classes))
    return name if name in classes else ""


def _check_none_unread(found: Found, folder: Images) -> None:
    bare = (each.image for each in found.images if each.raw_boxes is None)
    stems = {loosely(image.stem): image for image in bare if not folder.is_called_good(image)}
    for each in (each for each in found.images if stems and each.raw_boxes is not None):
        stems.pop(loosely(each.image.stem), None)
    for file in folder.ending_in(*_A_BOX) if stems else ():
        image = None if is_output(folder.folders_of(file)) else stems.get(loosely(file.stem))
        if image and re.search(_A_BOX[file.suffix.lower()], file.read_bytes()):
            raise _mixed(found, image, str(file))


def _mixed(found: Found, image: Path, place: str) -> InputError:
    return InputError(
        f"{image} has boxes in {place}, but none among the {found.format} labels. "
        "Save them all in one format, with one list of classes and in folders like the images'."
    )
