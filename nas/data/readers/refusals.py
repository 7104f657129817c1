"""What to say of a path in which no reader found labels."""

from collections import Counter
from pathlib import Path

from ....results.store.records import SYNTHETIC
from ....search_spaces.errors import InputError
from ..files import Images
from .raw_labels import start_of
from .yolo_labels import is_class_list

CHOICES = (
    "Give a folder of images with labels in YOLO, Pascal VOC, COCO, LabelMe, CVAT, Label Studio, "
    f"DOTA or CSV form, or with masks; or the word '{SYNTHETIC}'."
)
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_TEXTS = (".txt", ".json", ".jsonl", ".xml", ".csv", ".tsv", ".ann", ".gt")
_OTHER_LABELS = (".xlsx", ".xls", ".ods", ".mat", ".npy", ".parquet", ".tfrecord")


def nothing_read(path: Path, folder: Images) -> InputError:
    files = folder.files if path.is_dir() or path.suffix.lower() in (".yaml", ".yml") else [path]
    archives = [file for file in files if file.suffix.lower() in _ARCHIVES]
    labels = [
        f for f in files if f.suffix.lower() in (*_TEXTS, *_OTHER_LABELS) and not _is_prose(f)
    ]
    if archives and not (labels and folder.all):
        return InputError(f"{archives[0]} is an archive. Unpack it, and give the folder.")
    if not labels:
        found = f"{len(folder.all):,} images, but " if path.is_dir() and folder.all else ""
        return InputError(f"{path} holds {found}no labels that fmsd can read. {CHOICES}")
    (usual, _), *_ = Counter((each.parent, each.suffix) for each in labels).most_common()
    own = [each for each in labels if (each.parent, each.suffix) == usual]
    example = next((each for each in own if each.stat().st_size), own[0])
    if not folder.all:
        return InputError(
            f"{folder.root} holds labels, such as {example}, but no image. Give the folder that "
            "holds both. Images can be JPEG, PNG, BMP, TIFF or WebP."
        )
    start = (
        " ".join(start_of(example).split("\n", 1)[0].split())
        if example.suffix.lower() in _TEXTS
        else ""
    )
    if len(start) < 10:  # Such as the first bracket of a JSON file.
        start = " ".join(start_of(example).split()) if start else ""
    shown = f", which starts with {start[:100]!r}" if start else ""
    return InputError(f"fmsd does not know the format of {example}{shown}. {CHOICES}")


def _is_prose(file: Path) -> bool:
    return is_class_list(file) or file.stem.lower().startswith(("readme", "license", "licence"))
