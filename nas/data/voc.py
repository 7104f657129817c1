"""Pascal VOC: one XML file for each image, with the same stem."""

from collections import defaultdict
from itertools import product
from os.path import commonpath
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from ...results.records import Side
from ...search_spaces.errors import InputError
from ...search_spaces.files import blaming
from .dataset import Box, Dataset, Notes, Sample, tidy
from .images import IMAGE_SUFFIXES, Picture, files_under
from .text import number, numbered_lines

_SIDE_FOLDERS = {
    "train": Side.TRAIN,
    "training": Side.TRAIN,
    "val": Side.VAL,
    "valid": Side.VAL,
    "validation": Side.VAL,
    "test": Side.TEST,
}
# Where an image is in several lists, the last of these wins.
_IMAGE_SETS = {"trainval": Side.TRAIN, "test": Side.TEST, "val": Side.VAL, "train": Side.TRAIN}
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")

# A class name, and the left, top, right and bottom of its box.
NamedBox = tuple[str, float, float, float, float]


def read_voc(folder: Path, annotations: list[Path]) -> Dataset:
    notes = Notes()
    images = [f for f in files_under(folder, IMAGE_SUFFIXES) if f.parent.name not in _MASK_FOLDERS]
    pictures = {image: Picture.from_file(image) for image in images}
    annotation_of = _pair(images, annotations, notes)
    found = {image: _read_boxes(xml, pictures[image]) for image, xml in annotation_of.items()}
    classes = sorted({name for boxes in found.values() for name, *_ in boxes})
    listed = _image_sets(folder, images, notes)
    samples = []
    for image, picture in pictures.items():
        if image not in found:
            notes.add("Images with no label file, taken as defect-free", image.name)
        boxes = (Box(classes.index(name), *corners) for name, *corners in found.get(image, ()))
        named = (_SIDE_FOLDERS.get(part.lower()) for part in image.relative_to(folder).parts)
        side = listed.get(image) or next(filter(None, named), None)
        samples.append(Sample(picture, tidy(boxes, picture, notes, image.name), side))
    return Dataset(
        name=folder.name,
        source=str(folder),
        classes=tuple(classes),
        samples=tuple(samples),
        notes=notes.lines(),
    )


def _pair(images: list[Path], annotations: list[Path], notes: Notes) -> dict[Path, Path]:
    """Each annotation belongs to the nearest image of its stem. <filename> is too often wrong."""
    by_stem = defaultdict(list)
    for image in images:
        by_stem[image.stem].append(image)
    paired: dict[Path, Path] = {}
    for xml in annotations:
        closeness = {image: _closeness(image, xml) for image in by_stem[xml.stem]}
        nearest = [image for image in closeness if closeness[image] == max(closeness.values())]
        if not nearest:
            notes.add("Label files with no image, ignored", xml.name)
        elif len(nearest) > 1:
            raise InputError(f"{xml} could describe {nearest[0]} or {nearest[1]}. Remove one.")
        elif (first := paired.setdefault(nearest[0], xml)) != xml:
            raise InputError(f"Both {first} and {xml} describe {nearest[0]}. Remove one.")
    return paired


def _closeness(image: Path, xml: Path) -> tuple[int, int]:
    return len(Path(commonpath([image, xml])).parts), len(set(image.parts) & set(xml.parts))


def _read_boxes(xml: Path, picture: Picture) -> list[NamedBox]:
    with blaming(xml):
        try:
            root = ElementTree.parse(xml).getroot()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"{error}. It must be well-formed XML in UTF-8.") from None
        stated = [number(root.findtext(f"size/{side}") or "0") for side in ("width", "height")]
        if all(stated) and stated != [picture.width, picture.height]:
            raise InputError(
                f"It gives the size as {stated[0]:g}×{stated[1]:g}, but the image is "
                f"{picture.width}×{picture.height}, so its boxes could mean either. Correct it."
            )
        return [_read_box(entry) for entry in root.iterfind("object")]


def _read_box(entry: ElementTree.Element) -> NamedBox:
    def field(path: str) -> str:
        if not (text := entry.findtext(path, "").strip()):
            raise InputError(f"An <object> has no <{path}>.")
        return text

    x1, y1, x2, y2 = (number(field(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax"))
    # VOC numbers pixels from 1, and a box includes its last one.
    return field("name"), x1 - 1, y1 - 1, x2, y2


def _image_sets(folder: Path, images: list[Path], notes: Notes) -> dict[Path, Side]:
    """Each ImageSets folder speaks only of the images under the folder that holds it."""
    texts = files_under(folder, [".txt"])
    sides: dict[Path, Side] = {}
    for (name, side), lists in product(_IMAGE_SETS.items(), ("ImageSets", "ImageSets/Main")):
        for file in (text for text in texts if text.match(f"{lists}/{name}.txt")):
            root = file.parents[len(Path(lists).parts)]
            named = defaultdict(list)
            for image in (image for image in images if image.is_relative_to(root)):
                named[image.stem].append(image)
                named[image.name].append(image)
            entries = [PureWindowsPath(line).name for _, line in numbered_lines(file)]
            if entries and named.keys().isdisjoint(entries):
                raise InputError(f"{file} names no image under {root}. Correct or remove it.")
            for entry in entries:
                if not named[entry]:
                    notes.add("Listed images that are not there, ignored", entry)
                sides |= dict.fromkeys(named[entry], side)
    return sides
