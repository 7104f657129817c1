"""Pascal VOC: one XML file for each image."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....results.store.records import Subset
from ....search_spaces.errors import InputError
from ....search_spaces.files import blaming
from ..files import Images, parts_of
from ..names import loosely
from ..notes import NOT_THERE, Notes
from .cvat import is_cvat
from .pairing import by_stem_or_name, per_image, subsets_by_list
from .raw_labels import (
    Annotation,
    Found,
    RawBox,
    StatedSize,
    centred,
    check_label_size,
    number,
    numbered_lines,
    read_xml,
)

_IMAGE_SETS = ("trainval", "train", "val", "valid", "validation", "test")
_CVAT_ROTATION = "attributes/attribute[name='rotation']/value"


def read(folder: Images, notes: Notes) -> Found | None:
    parsed = {file: _parse(file) for file in folder.ending_in(".xml")}
    annotations = {file: annotation for file, annotation in parsed.items() if annotation}
    if not annotations:
        return None
    for file in sorted(parsed.keys() - annotations.keys()):
        notes.add("XML files that are not Pascal VOC, ignored", file)
    listed = _image_sets(folder, notes)
    labelled = per_image(annotations, folder, notes)
    return Found("Pascal VOC", [replace(e, subset=listed.get(e.image, e.subset)) for e in labelled])


def _parse(file: Path) -> Annotation | None:
    if is_cvat(file):  # It holds all the images, and so can be much larger.
        return None
    check_label_size(file)
    if (root := read_xml(file)).tag != "annotation":
        return None
    return Annotation(
        filename=(root.findtext("filename") or "").strip(),
        size=next((_size(file, each) for each in root.iterfind("size")), None),
        raw_boxes=[_mark(file, each) for each in root.iterfind("object")],
    )


def _size(file: Path, size: Any) -> StatedSize:
    place = f"{file}, line {size.sourceline}"
    with blaming(place):
        width, height = (number(size.findtext(s, "").strip() or "0") for s in ("width", "height"))
    return StatedSize(width, height, place)


def _mark(file: Path, entry: Any) -> RawBox:
    place = f"{file}, line {entry.sourceline}"

    def text(path: str) -> str:
        if not (found := entry.findtext(path, "").strip()):
            raise InputError(f"{place}: This <object> has no <{path}>.")
        return str(found)

    def value(path: str) -> float:
        written = text(path)
        with blaming(f"{file}, line {entry.find(path).sourceline}"):
            return number(written)

    if entry.find("robndbox") is not None:  # roLabelImg's
        x, y, width, height, angle = (
            value(f"robndbox/{n}") for n in ("cx", "cy", "w", "h", "angle")
        )
        return RawBox(text("name"), centred(x, y, width, height), place, math.degrees(angle))
    x1, y1, x2, y2 = (value(f"bndbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax"))
    if 0 < max(x1, y1, x2, y2) <= 1 and not (x2.is_integer() and y2.is_integer()):
        raise InputError(f"{place}: Coordinates must be pixels, not fractions of the image.")
    # VOC numbers pixels from 1, and a box includes its last one. Exporters that count from 0 write
    # a box of no area with equal ends.
    (x1, x2), (y1, y2) = ((a - (a < b), b - (b < a)) for a, b in ((x1, x2), (y1, y2)))
    with blaming(place):
        turn = number(entry.findtext(_CVAT_ROTATION) or "0")
    return RawBox(text("name"), (x1, y1, x2, y2), place, turn)


def _image_sets(folder: Images, notes: Notes) -> dict[Path, Subset]:
    """Each ImageSets folder speaks only of the images under the folder that holds it."""
    lists = {
        file: file.parents[depth]
        for file in folder.ending_in(".txt")
        for depth, folders in enumerate(("imagesets", "imagesets/main"), 1)
        if file.parent.as_posix().lower().endswith(f"/{folders}")
        and file.stem.lower() in _IMAGE_SETS
    }
    members = {}
    for file in lists:
        named = by_stem_or_name(image for image in folder.all if image.is_relative_to(lists[file]))
        lines = {f"{file}, line {n}": _listed(line, named) for n, line in numbered_lines(file)}
        if lines and not any(lines.values()):
            raise InputError(f"{file} names no image under {lists[file]}. Correct or remove it.")
        for place, meant in lines.items():
            if not meant:
                notes.add(NOT_THERE, place)
        members[file] = [image for meant in lines.values() for image in meant]
    return subsets_by_list(members, notes)


def _listed(line: str, named: dict[str, list[Path]]) -> list[Path]:
    """Of several images with the name, those in the folder that the line gives, if it gives one."""
    *folders, name = map(loosely, parts_of(line) or [""])
    namesakes = named.get(name, [])
    return [each for each in namesakes if [loosely(each.parent.name)] == folders[-1:]] or namesakes
