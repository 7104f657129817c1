"""YOLO: one text file for each image, with a data.yaml, with list files, or with neither."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ....results.store.records import Subset
from ....search_spaces.errors import InputError
from ....search_spaces.files import as_list, blaming, read_yaml, validate
from ..files import (
    IMAGE_SUFFIXES,
    SUBSET_WORDS,
    Images,
    existing,
    files_under,
    own_copy,
    parts_of,
    subset_of_file,
    subset_of_folder,
)
from ..names import loosely
from ..notes import NOT_THERE, Notes
from ..paths import common_folder
from .pairing import by_stem_or_name, pair, subsets_by_list
from .raw_labels import Found, Labelled, numbered_lines
from .yolo_files import label_files, labels_of
from .yolo_labels import (
    ClassList,
    class_ids_in,
    nearest_class_lists,
    read_boxes,
)

YAML_SUFFIXES = (".yaml", ".yml")
_MOVED = "Paths that lead nowhere, looked for beside the YAML file"
_OTHER_KEYS = {Subset.VAL: ("eval", "dev"), Subset.TEST: ("holdout",)}
_NOTHING = ("", "~", "null", "None")


def _by_id(names: Any) -> Any:
    return names if isinstance(names, dict) else dict(enumerate(as_list(names)))


def _sources(given: Any) -> Any:
    return [each for each in as_list(given) if each not in _NOTHING]


Sources = Annotated[tuple[str, ...], BeforeValidator(_sources)]


class _Description(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    names: Annotated[dict[int, str], BeforeValidator(_by_id)] = {}
    path: Annotated[Sources, Field(max_length=1)] = ()
    train: Sources = ()
    val: Sources = ()
    test: Sources = ()
    kpt_shape: Any = None


def description_in(folder: Path) -> Path | None:
    """Its data.yaml, under any name, or that of the only folder in it."""
    visible = list(folder.glob("[!._]*"))
    inner = [each for each in visible if each.is_dir() and not each.is_symlink()]
    yamls = sorted(file for file in visible if file.suffix.lower() in YAML_SUFFIXES)
    found = [file for file in yamls if file.stem.lower() == "data"] or [
        file for file in yamls if b"names" in file.read_bytes() and "names" in read_yaml(file)
    ]
    if len(found) > 1:
        names = ", ".join(file.name for file in found)
        raise InputError(f"{folder} holds several datasets: {names}. Give the path of one.")
    is_wrapper = len(inner) == 1 and not any(f.suffix.lower() in IMAGE_SUFFIXES for f in visible)
    return found[0] if found else description_in(inner[0]) if is_wrapper else None


def _load(file: Path) -> _Description:
    content = {key.lower(): value for key, value in read_yaml(file, as_text=True).items()}
    for subset, words in SUBSET_WORDS.items():
        keys = (*words, *_OTHER_KEYS.get(subset, ()))
        content[subset] = next(filter(None, map(content.get, keys)), [])
    with blaming(file):
        return validate(_Description, content)


def _described_classes(folder: Path) -> ClassList | None:
    """Where several exports lie in one folder, each has its own order."""
    file = folder / "data.yaml"
    return ClassList(f"`names` in {file}", _load(file).names) if file.is_file() else None


def read_described(file: Path, folder: Images, notes: Notes) -> Found | None:
    """None if it leads to no label. Its folder may then hold those of another format."""
    description = _load(file)
    roots, subsets = _roots(file, description, notes), []
    declared = ClassList(f"`names` in {file}", description.names) if description.names else None
    for subset in Subset:
        for source in getattr(description, subset):
            with blaming(f"{file}: {subset}"):
                subsets += [(image, subset) for image in _images_in(source, subset, roots, notes)]
    if not any(getattr(description, subset) for subset in Subset):
        return read_bare(folder, notes, declared)
    masks = set(folder.ending_in(*IMAGE_SUFFIXES)) - set(folder.all)
    subsets = [(image, subset) for image, subset in subsets if image not in masks]
    reached = dict.fromkeys(image for image, _ in subsets)
    unreached = [image for image in folder.all if image not in reached]
    # An export names every subset, even if it has only one.
    has_train = any(subset is Subset.TRAIN for _, subset in subsets)
    if description.train and not has_train and unreached:
        raise InputError(
            f"{file}: train: There is no image at {description.train[0]} in {roots[0]}. "
            "Correct the path."
        )
    if not (label_of := labels_of(list(reached), unreached, folder, notes)):
        return None
    labels = [label for own in label_of.values() for label in own]
    root = common_folder([file, *labels]) or common_folder(labels) or file.parent
    lists = _overruled(nearest_class_lists(labels, root), labels, declared)
    if all(each.is_relative_to(file.parent) for each in {image.parent for image in reached}):
        for image in (each for each in unreached if each.is_relative_to(file.parent)):
            notes.add("Images that the YAML file does not lead to, ignored", image)
    return _found(subsets, label_of, lists, notes, has_keypoints=bool(description.kpt_shape))


def read_bare(folder: Images, notes: Notes, declared: ClassList | None = None) -> Found | None:
    stems = by_stem_or_name(folder.all)
    lists = {
        file: subset
        for file in folder.ending_in(".txt")
        if loosely(file.stem) not in stems
        and (subset := subset_of_file(file))
        and _lists_images(file)
    }
    if not (folder.all and (labels := [f for f in label_files(folder) if f not in lists])):
        return None
    named = {
        file: _listed(file, subset, [folder.root], folder, notes) for file, subset in lists.items()
    }
    listed = subsets_by_list(named, notes)
    label_of = pair(folder.all, labels, folder, notes, class_ids_in)
    subsets = [(image, listed.get(image) or folder.subset_of(image)) for image in folder.all]
    labels = [label for own in label_of.values() for label in own]
    lists_of = nearest_class_lists(labels, folder.root, _described_classes)
    return _found(subsets, label_of, _overruled(lists_of, labels, declared), notes)


def _overruled(
    lists: dict[Path, ClassList], labels: Sequence[Path], declared: ClassList | None
) -> dict[Path, ClassList]:
    """The YAML file's names hold for all its labels."""
    if not declared:
        return lists
    for other in set(lists.values()):
        declared.check_agrees_with(other)
    return dict.fromkeys(labels, declared)


def _found(
    subsets: Sequence[tuple[Path, Subset | None]],
    label_of: Mapping[Path, Sequence[Path]],
    lists: Mapping[Path, ClassList],
    notes: Notes,
    *,
    has_keypoints: bool = False,
) -> Found:
    files = dict.fromkeys(file for own in label_of.values() for file in own)
    raw_boxes, classes = read_boxes(files, lists, notes, has_keypoints=has_keypoints)
    images = [
        Labelled(
            image=image,
            raw_boxes=[raw for f in label_of[image] for raw in raw_boxes[f]]
            if image in label_of
            else None,
            subset=subset,
            in_fractions=True,
        )
        for image, subset in subsets
    ]
    return Found("YOLO", images, classes)


def _roots(file: Path, description: _Description, notes: Notes) -> list[Path]:
    """What paths are relative to: `path`, if it is still there, and then the file's own folder."""
    here = file.parent
    if not description.path:
        return [here]
    (written,) = description.path
    if root := existing(here, written) or next(_moved(written, [here, here.parent]), None):
        return [root, here]
    notes.add(_MOVED, written)
    return [here]


def _images_in(source: str, subset: Subset, roots: Sequence[Path], notes: Notes) -> list[Path]:
    """A source is a folder of images, or a text file that lists them."""
    here = roots[-1]
    # Roboflow writes ../train/images for a folder that lies beside the YAML file.
    spellings = [source.replace("\\", "/").removeprefix("../"), source]
    words = "|".join(SUBSET_WORDS[subset])
    spellings += [re.sub(rf"\b({words})\b", word, spellings[0]) for word in SUBSET_WORDS[subset]]
    place = next(filter(None, (existing(r, each) for r in roots for each in spellings)), None)
    if not place and (place := next(_moved(source, roots), None)):
        notes.add(_MOVED, source)
    if not place:
        notes.add("Splits that are not there, ignored", f"{subset}: {source}")  # exporters name all
        return []
    if not place.is_relative_to(here):
        copy = own_copy(place, here) or existing(here, spellings[0])
        if copy and copy.is_relative_to(here):
            notes.add("Paths into another copy of the data, read beside the YAML file", place)
            place, roots = copy, [here]
    if place.is_dir():
        return files_under(place, IMAGE_SUFFIXES)
    return _listed(place, subset, roots, Images(roots[0]), notes)


def _moved(written: str, roots: Sequence[Path]) -> Iterator[Path]:
    """Where the end of a path leads, the longest first. `val/images` is never cut to `images`."""
    parts = parts_of(written)
    shortest = 2 if subset_of_folder(parts[-2:-1]) else 1
    for start in range(len(parts) - shortest + 1):
        yield from filter(None, (existing(root, "/".join(parts[start:])) for root in roots))


def _lists_images(file: Path) -> bool:
    return any(line.lower().endswith(IMAGE_SUFFIXES) for _, line in numbered_lines(file)[:1])


def _listed(
    file: Path, subset: Subset, roots: Sequence[Path], folder: Images, notes: Notes
) -> list[Path]:
    found = {}
    for number, line in numbered_lines(file):
        with blaming(place := f"{file}, line {number}"):
            found[place] = folder.find(line.strip('"'), [file.parent, *roots], subset)
    if found and not any(found.values()):
        raise InputError(f"None of the images in {file} is under {folder.root}. Correct the list.")
    for place in (place for place, image in found.items() if image is None):
        notes.add(NOT_THERE, place)
    return list(filter(None, found.values()))
