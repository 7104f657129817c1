"""CVAT for images: one XML file for all of them."""

import re
from pathlib import Path
from typing import Any

from ....search_spaces.errors import InputError
from ....search_spaces.files import blaming
from ..files import Images, subset_of_folder
from ..notes import Notes
from .pairing import Listed, listed_images, note_unlisted
from .raw_labels import (
    Corners,
    Found,
    Labelled,
    RawBox,
    StatedSize,
    along,
    around,
    centred,
    number,
    read_xml,
    start_of,
)

_SHAPES = ("box", "polygon", "polyline", "points", "ellipse", "mask")


def is_cvat(file: Path) -> bool:
    return bool(re.search(r"<annotations[\s>]", start_of(file)))


def read(folder: Images, notes: Notes) -> Found | None:
    labelled: list[Labelled] = []
    classes: list[str] = []
    for file in filter(is_cvat, folder.ending_in(".xml")):
        if (root := read_xml(file)).find("track") is not None:
            raise InputError(f"{file} holds a video's tracks. Export it as 'CVAT for images'.")
        entries = [_listed(file, each) for each in root.iterfind("image")]
        labelled += listed_images(entries, file, folder, notes)
        classes += ((each.text or "").strip() for each in root.iterfind("meta//label/name"))
    if not labelled:
        return None
    note_unlisted(labelled, folder, notes)
    return Found("CVAT", labelled, classes)


def _listed(file: Path, image: Any) -> Listed:
    raw_boxes = []
    for shape in image.iterchildren(*_SHAPES):
        with blaming(place := f"{file}, line {shape.sourceline}"):
            turn = number(shape.get("rotation", "0"))
            raw_boxes.append(RawBox(shape.get("label", "").strip(), _corners(shape), place, turn))
    with blaming(place := f"{file}, line {image.sourceline}"):
        size = StatedSize(number(image.get("width", "0")), number(image.get("height", "0")), place)
    subset = subset_of_folder([image.get("subset", "")])
    return Listed(
        image.get("name", ""), place, Labelled(raw_boxes=raw_boxes, size=size, subset=subset)
    )


def _corners(shape: Any) -> Corners:
    def values(names: str) -> list[float]:
        return [number(shape.get(name, "")) for name in names.split()]

    match shape.tag:
        case "box":
            left, top, right, bottom = values("xtl ytl xbr ybr")
            return left, top, right, bottom
        case "ellipse":
            x, y, across, down = values("cx cy rx ry")
            return centred(x, y, 2 * across, 2 * down)
        case "mask":
            left, top, width, height = values("left top width height")
            return left, top, left + width, top + height
    points = list(map(number, re.split("[,;]", shape.get("points", ""))))
    return (around if shape.tag == "polygon" else along)(points[0::2], points[1::2] or points)
