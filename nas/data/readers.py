"""From `--data` to a Dataset."""

from pathlib import Path

from ...results.records import SYNTHETIC
from ...search_spaces.errors import InputError
from ...search_spaces.files import read_yaml
from . import synthetic
from .dataset import Dataset
from .images import files_under
from .voc import read_voc
from .yolo import read_yolo

_YAML_SUFFIXES = (".yaml", ".yml")
_CHOICES = (
    f"Give a Pascal VOC folder, an Ultralytics data.yaml or its folder, or the word '{SYNTHETIC}'."
)


def read_dataset(source: str) -> Dataset:
    if source == SYNTHETIC:
        return synthetic.generate()
    path = Path(source).expanduser()
    if not source or not path.exists():
        raise InputError(f"There is no dataset at '{source}'. {_CHOICES}")
    dataset = _read(path.resolve())
    if not any(sample.boxes for sample in dataset.samples):
        raise InputError(
            f"Found {len(dataset.samples):,} images in {source}, but no box on any of them. "
            "Check that each label file has its image's name, and lies where the format expects it."
        )
    return dataset


def _read(path: Path) -> Dataset:
    if path.is_dir():
        yamls = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in _YAML_SUFFIXES)
        descriptions = [file for file in yamls if "names" in read_yaml(file)]
        descriptions = [file for file in descriptions if file.stem == "data"] or descriptions
        if len(descriptions) > 1:
            names = ", ".join(file.name for file in descriptions)
            raise InputError(f"{path} holds several datasets: {names}. Give the path of one.")
        if descriptions:
            return read_yolo(descriptions[0])
        if annotations := files_under(path, [".xml"]):
            return read_voc(path, annotations)
    elif path.suffix.lower() in _YAML_SUFFIXES:
        return read_yolo(path)
    raise InputError(f"{path} holds no labels that fmsd can read. {_CHOICES}")
