"""Pascal VOC: one XML file for each image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from ....results.store.records import Subset
from ....search_spaces.errors import InputError
from ....search_spaces.files import blaming
from ..files import Images, files_under, loosely, parts_of
from ..notes import NOT_THERE, Notes
from .pairing import by_stem_or_name, pair, subsets_by_list
from .raw_labels import (
    Found,
    Labelled,
    RawBox,
    StatedSize,
    check_label_size,
    number,
    numbered_lines,
)

_IMAGE_SETS = ("trainval", "train", "val", "valid", "validation", "test")
_MASK_FOLDERS = ("segmentationclass", "segmentationobject")
_CVAT_ROTATION = "attributes/attribute[name='rotation']/value"


class _Annotation(NamedTuple):
    filename: str
    size: StatedSize | None
    raw_boxes: list[RawBox]


def read(folder: Images, notes: Notes) -> Found | None:
    parsed = {file: _parse(file) for file in files_under(folder.root, [".xml"])}
    annotations = {file: annotation for file, annotation in parsed.items() if annotation}
    if not annotations:
        return None
    for file in sorted(parsed.keys() - annotations.keys()):
        notes.add("XML files that are not Pascal VOC, ignored", file)
    images = [each for each in folder.all if each.parent.name.lower() not in _MASK_FOLDERS]
    paired = pair(images, list(annotations), folder, notes, lambda xml: annotations[xml].filename)
    listed = _image_sets(folder.root, images, notes)
    labelled = []
    for image in images:
        own = annotations[paired[image]] if image in paired else None
        subset = (
            listed.get(image)
            or folder.subset_of(image)
            or folder.subset_of(paired.get(image, image))
        )
        labelled.append(
            Labelled(
                image=image,
                raw_boxes=own.raw_boxes if own else None,
                size=own.size if own else None,
                subset=subset,
            )
        )
    return Found("Pascal VOC", labelled)


def _parse(file: Path) -> _Annotation | None:
    check_label_size(file)
    try:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
        root = etree.fromstring(file.read_bytes().lstrip(), parser)
    except etree.XMLSyntaxError as error:
        cause = error.msg.partition(", line")[0].rstrip(". \n")
        raise InputError(
            f"{file}, line {error.lineno}: {cause}. It must be well-formed XML, in UTF-8 or in the "
            "encoding that it declares."
        ) from None
    if root.tag != "annotation":
        return None
    return _Annotation(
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

    def corner(name: str) -> float:
        written = text(f"bndbox/{name}")
        with blaming(f"{file}, line {entry.find(f'bndbox/{name}').sourceline}"):
            return number(written)

    x1, y1, x2, y2 = map(corner, ("xmin", "ymin", "xmax", "ymax"))
    if 0 < max(x1, y1, x2, y2) <= 1 and not (x2.is_integer() and y2.is_integer()):
        raise InputError(f"{place}: Coordinates must be pixels, not fractions of the image.")
    # VOC numbers pixels from 1, and a box includes its last one. Exporters that count from 0 write
    # a box of no area with equal ends.
    (x1, x2), (y1, y2) = ((a - (a < b), b - (b < a)) for a, b in ((x1, x2), (y1, y2)))
    with blaming(place):
        turn = number(entry.findtext(_CVAT_ROTATION) or "0")
    return RawBox(text("name"), (x1, y1, x2, y2), place, turn)


def _image_sets(root: Path, images: Sequence[Path], notes: Notes) -> dict[Path, Subset]:
    """Each ImageSets folder speaks only of the images under the folder that holds it."""
    lists = {
        file: file.parents[depth]
        for file in files_under(root, [".txt"])
        for depth, folders in enumerate(("imagesets", "imagesets/main"), 1)
        if file.parent.as_posix().lower().endswith(f"/{folders}")
        and file.stem.lower() in _IMAGE_SETS
    }
    members = {}
    for file in lists:
        named = by_stem_or_name(image for image in images if image.is_relative_to(lists[file]))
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
