"""YOLO: one text file for each image, with a data.yaml, with list files, or with neither."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ....results.store.records import Subset
from ....search_spaces.errors import InputError
from ....search_spaces.files import as_list, blaming, read_yaml, validate
from ..files import (
    IMAGE_SUFFIXES,
    Images,
    existing,
    files_under,
    loosely,
    own_copy,
    parts_of,
    subset_of_file,
    subset_of_folder,
)
from ..notes import NOT_THERE, Notes
from ..paths import common_folder
from .pairing import by_stem_or_name, pair, subsets_by_list
from .raw_labels import Found, Labelled, numbered_lines
from .yolo_labels import ClassList, is_class_list, nearest_class_lists, read_boxes

YAML_SUFFIXES = (".yaml", ".yml")
_MOVED = "Paths that lead nowhere, looked for beside the YAML file"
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
    content.setdefault("val", content.get("valid") or content.get("validation") or [])
    with blaming(file):
        return validate(_Description, content)


def _described_classes(folder: Path) -> ClassList | None:
    """Where several exports lie in one folder, each has its own order."""
    file = folder / "data.yaml"
    return ClassList(f"`names` in {file}", _load(file).names) if file.is_file() else None


def read_described(file: Path, notes: Notes) -> Found:
    description = _load(file)
    roots, subsets = _roots(file, description, notes), []
    for subset in Subset:
        for source in getattr(description, subset):
            with blaming(f"{file}: {subset}"):
                subsets += [(image, subset) for image in _images_in(source, subset, roots, notes)]
    if not subsets:
        raise InputError(f"{file} leads to no image. Give their folder, as in `train: images`.")
    label_of = _beside(list(dict.fromkeys(image for image, _ in subsets)), notes)
    labels = list(label_of.values())
    root = common_folder([file, *labels]) or common_folder(labels) or file.parent
    lists = nearest_class_lists(labels, root)
    if description.names:
        declared = ClassList(f"`names` in {file}", description.names)
        for other in set(lists.values()):
            declared.check_agrees_with(other)
        lists = dict.fromkeys(label_of.values(), declared)
    reached = {image for image, _ in subsets}
    if all(image.is_relative_to(file.parent) for image in reached):
        for image in sorted(set(Images(file.parent).all) - reached):
            notes.add("Images that the YAML file does not lead to, ignored", image)
    return _found(subsets, label_of, lists, notes, has_keypoints=bool(description.kpt_shape))


def read_bare(folder: Images, notes: Notes) -> Found | None:
    texts = [file for file in files_under(folder.root, [".txt"]) if not is_class_list(file)]
    stems = by_stem_or_name(folder.all)
    folders = {file.parent for file in texts if loosely(file.stem) in stems}
    if not folders:
        return None
    others = [file for file in texts if loosely(file.stem) not in stems]
    lists = {
        file: subset for file in others if (subset := subset_of_file(file)) and _lists_images(file)
    }
    named = {
        file: _listed(file, subset, [folder.root], folder, notes) for file, subset in lists.items()
    }
    listed = subsets_by_list(named, notes)
    labels = [file for file in texts if file.parent in folders and file not in lists]
    label_of = pair(folder.all, labels, folder, notes)
    subsets = [(image, listed.get(image) or folder.subset_of(image)) for image in folder.all]
    classes = nearest_class_lists(label_of.values(), folder.root, _described_classes)
    return _found(subsets, label_of, classes, notes)


def _found(
    subsets: Sequence[tuple[Path, Subset | None]],
    label_of: Mapping[Path, Path],
    lists: Mapping[Path, ClassList],
    notes: Notes,
    *,
    has_keypoints: bool = False,
) -> Found:
    raw_boxes, classes = read_boxes(
        dict.fromkeys(label_of.values()), lists, notes, has_keypoints=has_keypoints
    )
    images = [
        Labelled(
            image=image,
            raw_boxes=raw_boxes[label_of[image]] if image in label_of else None,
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
    spellings = (source.replace("\\", "/").removeprefix("../"), source)
    place = next(filter(None, (existing(r, each) for r in roots for each in spellings)), None)
    if not place and (place := next(_moved(source, roots), None)):
        notes.add(_MOVED, source)
    if not place:
        if subset is Subset.TRAIN:
            raise InputError(f"There is no {source} in {roots[0]}. Correct the path.")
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


def _beside(images: Sequence[Path], notes: Notes) -> dict[Path, Path]:
    """Labels lie where the path leads with its last images/ made labels/, or else by the image."""

    @cache
    def texts_for(folder: Path) -> dict[str, Path]:
        places = [folder]
        for above in (folder, *folder.parents):
            if above.name.lower() in ("images", "jpegimages"):
                mirrored = existing(above.parent, str("labels" / folder.relative_to(above)))
                places += [mirrored] if mirrored else []
                break
        texts = [f for place in places for f in place.iterdir() if f.suffix.lower() == ".txt"]
        texts = [file for file in texts if not (file.name.startswith(".") or is_class_list(file))]
        return {loosely(file.stem): file for file in texts} | {f"/{f.stem}": f for f in texts}

    image_of: dict[Path, Path] = {}
    for image in images:
        texts = texts_for(image.parent)
        label = texts.get(f"/{image.stem}") or texts.get(loosely(image.stem))
        if label and (first := image_of.setdefault(label, image)) != image:
            raise InputError(f"{label} could describe {first} or {image}. Remove one.")
    folders = {image.parent for image in images}
    present = {file for folder in folders for file in texts_for(folder).values()}
    for file in sorted(present - image_of.keys()):
        notes.add("Label files with no image in any split, ignored", file)
    return {image: label for label, image in image_of.items()}
