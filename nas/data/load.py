"""From `--data` to a Dataset, through the reader that its files call for."""

import re
from pathlib import Path

from ...results.store.records import SYNTHETIC, PixelRange
from ...search_spaces.errors import InputError
from . import synthetic
from .dataset import Dataset
from .files import Images, files_under
from .notes import Notes, summary
from .parallel import Track, unseen
from .readers import coco, voc, yolo
from .readers.raw_labels import Found
from .readers.yolo_labels import is_class_list
from .repair.assemble import assemble

_CHOICES = (
    "Give a folder in YOLO, Pascal VOC or COCO form, its data.yaml or JSON file, "
    f"or the word '{SYNTHETIC}'."
)


def read_dataset(
    source: str,
    track: Track = unseen,
    scale: PixelRange | None = None,
    *,
    needs_boxes: bool = True,
) -> Dataset:
    """`scale` is that of a trained model, which other images must then be scaled by."""
    if source == SYNTHETIC:
        return synthetic.generate()
    path = Path(source).expanduser()
    if not source or not path.exists():
        raise InputError(f"There is no dataset at '{source}'. {_CHOICES}")
    path = path.resolve()
    root = _root_of(path)
    notes = Notes(root)
    if not (found := _read(path, Images(root), notes)):
        raise InputError(f"{path} holds no labels that fmsd can read. {_CHOICES}")
    _check_one_format(found, root)
    is_named = path.suffix.lower() in yolo.YAML_SUFFIXES and path.stem not in ("data", "dataset")
    dataset = assemble(found, path.stem if is_named else root.name, path, notes, track, scale)
    if not (dataset.classes if needs_boxes else dataset.samples):
        raise InputError(
            f"Found {len(dataset.samples):,} images in {source}, as {found.format}, but no box on "
            "any of them. Give the folder that holds both the images and their labels."
            + "".join(f"\n{line}" for line in summary(dataset.repairs))
        )
    return dataset


def unmoved(source: str) -> str:
    """A source that was read before, if it is still there."""
    if source != SYNTHETIC and not Path(source).exists():
        raise InputError(f"This workspace's data is no longer at {source}. Name it with --data.")
    return source


def _root_of(path: Path) -> Path:
    folder = path if path.is_dir() else path.parent
    is_only_labels = folder != path and folder.name.lower() in ("annotations", "labels")
    return folder.parent if is_only_labels else folder


def _read(path: Path, images: Images, notes: Notes) -> Found | None:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in yolo.YAML_SUFFIXES:
        return yolo.read_described(path, notes)
    if suffix == ".json":
        return coco.read([path], images, notes)
    if not path.is_dir():
        return yolo.read_bare(images, notes) if is_class_list(path) else None
    if description := yolo.description_in(path):
        return yolo.read_described(description, notes)
    return (
        coco.read(files_under(path, [".json"]), images, notes)
        or voc.read(images, notes)
        or yolo.read_bare(images, notes)
    )


def _check_one_format(found: Found, root: Path) -> None:
    """One click in LabelImg changes the format, and half the defects would pass for background."""
    stems = {each.image.stem: each.image for each in found.images if each.raw_boxes is None}
    for each in (each for each in found.images if each.raw_boxes is not None):
        stems.pop(each.image.stem, None)
    suffix, box = (".xml", rb"<object") if found.format == "YOLO" else (".txt", rb"\d \d*\.\d+ ")
    for file in files_under(root, [suffix]) if stems else ():
        if file.stem in stems and re.search(box, file.read_bytes()):
            raise InputError(
                f"The other labels are in {found.format} form, but {stems[file.stem]} has only "
                f"{file}. Save them all in one format."
            )
