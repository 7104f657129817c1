"""COCO: one JSON file for all the images, or one for each split."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from ....search_spaces.errors import InputError
from ....search_spaces.files import blaming, validate
from ..files import Images, subset_of_file
from ..notes import Notes
from .pairing import Listed, is_trainval, listed_images, note_unlisted
from .raw_labels import Corners, Entry, Found, Labelled, RawBox, StatedSize, around, read_json


class _Image(Entry):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(Entry):
    id: str
    name: str


class _Attributes(Entry):
    rotation: float = 0  # CVAT's


class _Annotation(Entry):
    image_id: str
    category_id: str
    bbox: Annotated[
        tuple[float, float, float, float] | None, BeforeValidator(lambda b: b or None)
    ] = None
    segmentation: Any = None
    iscrowd: bool | None = False
    attributes: _Attributes | list[Any] | None = None


class _Outline(Entry):
    segmentation: list[list[float]]


class _File(Entry):
    images: list[_Image]
    categories: list[_Category]
    annotations: tuple[_Annotation, ...] = ()


def read(folder: Images, notes: Notes, files: Sequence[Path] = ()) -> Found | None:
    files = files or folder.ending_in(".json")
    contents = {file: content for file in files if (content := _parse(file))}
    if not contents:
        return None
    labelled: list[Labelled] = []
    subsets = {file: subset_of_file(file) or folder.subset_of(file) for file in contents}
    # Files of several subsets often lie beside those that they were split into, so go last.
    for file in sorted(contents, key=lambda file: (subsets[file] is None, is_trainval(file))):
        is_of_several = subsets[file] is None or is_trainval(file)
        placed = {each.image for each in labelled if each.subset and is_of_several}
        own = listed_images(list(_entries(file, contents[file], notes)), file, folder, notes)
        labelled += (each for each in own if each.image not in placed)
    note_unlisted(labelled, folder, notes)
    classes = [each.name for content in contents.values() for each in content.categories]
    return Found("COCO", labelled, classes)


def _parse(file: Path) -> _File | None:
    content = read_json(file, b'"images"')
    if not (isinstance(content, dict) and {"images", "categories"} <= content.keys()):
        return None
    with blaming(file):
        parsed = validate(_File, content)
        for kind, entries in (("images", parsed.images), ("categories", parsed.categories)):
            for id_, count in Counter(each.id for each in entries).most_common(1):
                if count > 1:
                    raise InputError(f"{count} {kind} have the id {id_}. Give each its own.")
    return parsed


def _entries(file: Path, content: _File, notes: Notes) -> Iterator[Listed]:
    raw_boxes = _marks(file, content, notes)
    for index, image in enumerate(content.images):
        size = StatedSize(image.width or 0, image.height or 0, place := f"{file}, images[{index}]")
        labelled = Labelled(raw_boxes=raw_boxes.pop(image.id, []), size=size)
        yield Listed(image.file_name, place, labelled)
    for raw in (raw for own in raw_boxes.values() for raw in own):
        notes.add("Boxes of an image that is not listed, dropped", raw.place)


def _marks(file: Path, content: _File, notes: Notes) -> dict[str, list[RawBox]]:
    names = {category.id: category.name for category in content.categories}
    raw_boxes = defaultdict(list)
    for index, annotation in enumerate(content.annotations):
        place = f"{file}, annotations[{index}]"
        with blaming(place):
            if annotation.category_id not in names:
                raise InputError(f"Category {annotation.category_id} is not under `categories`.")
            if not names[annotation.category_id]:
                raise InputError(f"Category {annotation.category_id} has no name. Give it one.")
            raw_boxes[annotation.image_id].append(
                RawBox(
                    names[annotation.category_id],
                    _corners(annotation),
                    place,
                    getattr(annotation.attributes, "rotation", 0),
                )
            )
        if annotation.iscrowd:
            notes.add("Crowd regions, taken as ordinary boxes", place)
    if 0 < max((max(a.bbox) for a in content.annotations if a.bbox), default=0) <= 1:
        raise InputError(f"{file}: Each bbox must be in pixels, not fractions of the image.")
    return raw_boxes


def _corners(annotation: _Annotation) -> Corners:
    if annotation.bbox:
        left, top, width, height = annotation.bbox
        return left, top, left + width, top + height
    if isinstance(annotation.segmentation, list):
        polygons = validate(_Outline, vars(annotation)).segmentation
        if len(points := [value for polygon in polygons for value in polygon]) > 1:
            return around(points[0::2], points[1::2])
    raise InputError("It has neither a bbox nor a polygon.")
