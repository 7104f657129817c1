"""The Ultralytics layout: a data.yaml, images/ folders, and labels/ folders beside them."""

from os.path import normpath
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ...results.records import Side
from ...search_spaces.errors import InputError
from ...search_spaces.files import as_list, blaming, read_yaml, validate
from .dataset import Box, Dataset, Notes, Sample, tidy
from .images import IMAGE_SUFFIXES, Picture, files_under
from .text import number, numbered_lines

# Past this, a coordinate is in pixels rather than slightly over the edge.
_LARGEST_FRACTION = 1.5


def _by_id(names: Any) -> Any:
    return dict(enumerate(names)) if isinstance(names, list) else names


Sources = Annotated[tuple[str, ...], BeforeValidator(lambda given: as_list(given or []))]


class _Description(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    names: Annotated[dict[int, str], BeforeValidator(_by_id), Field(min_length=1)]
    path: str | None = None
    train: Annotated[Sources, Field(min_length=1)]
    val: Sources = ()
    test: Sources = ()


def read_yolo(file: Path) -> Dataset:
    content = read_yaml(file)
    with blaming(file):
        description = validate(_Description, content)
        classes = tuple(name for _, name in sorted(description.names.items()))
        if len(set(classes)) < len(classes):
            raise InputError("Two classes have the same name. Rename one.")
    labels = {class_id: classes.index(name) for class_id, name in description.names.items()}
    roots = [file.parent / (description.path or ""), file.parent]
    notes = Notes()
    sides: dict[Path, Side] = {}
    for side in Side:
        for source in getattr(description, side):
            with blaming(f"{file}: {side}"):
                images = _images_in(source, roots)
            for image in images:
                if (first := sides.setdefault(image, side)) != side:
                    notes.add(f"Images in both {first} and {side}, kept in {first}", image.name)
    samples = []
    for image, side in sides.items():
        picture, label_file = Picture.from_file(image), _label_file(image)
        boxes = []
        if label_file.is_file():
            for line_number, line in numbered_lines(label_file):
                with blaming(f"{label_file}, line {line_number}"):
                    boxes.append(_read_box(line, picture, labels))
        else:
            notes.add("Images with no label file, taken as defect-free", image.name)
        samples.append(Sample(picture, tidy(boxes, picture, notes, label_file.name), side))
    for orphan in _orphans(list(sides)):
        notes.add("Label files with no image in any split, ignored", orphan.name)
    return Dataset(
        name=file.parent.name if file.stem in ("data", "dataset") else file.stem,
        source=str(file),
        classes=classes,
        samples=tuple(samples),
        notes=notes.lines(),
    )


def _images_in(source: str, roots: list[Path]) -> list[Path]:
    """A source is a folder of images, or a text file that lists them."""
    place = _find(source, roots)
    if place.is_dir():
        return files_under(place, IMAGE_SUFFIXES)
    return [_find(line, [place.parent, *roots]) for _, line in numbered_lines(place)]


def _find(name: str, roots: list[Path]) -> Path:
    name = name.replace("\\", "/")
    # Roboflow writes ../train/images for a folder that lies beside the YAML.
    spellings = (name, name.removeprefix("../"))
    # Links stay unresolved: the labels lie beside the link, not beside its target.
    places = [Path(normpath(root / spelling)) for root in roots for spelling in spellings]
    if found := next(filter(Path.exists, places), None):
        return found
    raise InputError(f"There is no {places[0]}. Correct the path.")


def _orphans(images: list[Path]) -> list[Path]:
    claimed = set(map(_label_file, images))
    folders = {file.parent for file in claimed}
    present = {file for folder in folders for file in files_under(folder, [".txt"])}
    return sorted(file for file in present - claimed if file.name != "classes.txt")


def _label_file(image: Path) -> Path:
    """The last images/ in the path becomes labels/; without one, the labels lie by the images."""
    for folder in image.parents:
        if folder.name == "images":
            return (folder.with_name("labels") / image.relative_to(folder)).with_suffix(".txt")
    return image.with_suffix(".txt")


def _read_box(line: str, picture: Picture, labels: dict[int, int]) -> Box:
    """`class x y width height`, or `class` and the corners of a polygon, all as fractions."""
    class_id, *values = map(number, line.split())
    if len(values) < 4 or len(values) % 2:
        raise InputError(
            f"Expected a class and 4 numbers, but found {len(values)} after the class."
        )
    if class_id not in labels:
        raise InputError(f"Class {class_id:g} is not under `names` in the YAML file.")
    if max(values) > _LARGEST_FRACTION:
        raise InputError("Coordinates must be fractions of the image, not pixels.")
    xs, ys = values[0::2], values[1::2]
    if len(values) == 4:
        x, y, width, height = values
        xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
    w, h = picture.width, picture.height
    return Box(labels[int(class_id)], min(xs) * w, min(ys) * h, max(xs) * w, max(ys) * h)
