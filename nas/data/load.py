"""From `--data` to a Dataset, through the reader that its files call for."""

from pathlib import Path

from ...results.store.records import SYNTHETIC, PixelRange
from ...search_spaces.errors import InputError
from . import synthetic
from .dataset import Dataset
from .files import Images
from .notes import Notes, summary
from .parallel import Track, unseen
from .readers.formats import read_labels
from .readers.refusals import CHOICES, nothing_read
from .readers.yolo import YAML_SUFFIXES
from .repair.assemble import assemble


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
        raise InputError(f"There is no dataset at '{source}'. {CHOICES}")
    path = path.resolve()
    folder, notes = Images(root := _root_of(path)), Notes(root)
    if not (found := read_labels(path, folder, notes, track)):
        raise nothing_read(path, folder)
    is_named = path.suffix.lower() in YAML_SUFFIXES and path.stem not in ("data", "dataset")
    dataset = assemble(
        found, path.stem if is_named else root.name, path, folder, notes, track, scale
    )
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
