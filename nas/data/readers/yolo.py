"""YOLO: one text file for each image, with a data.yaml, with list files, or with neither."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from os.path import commonpath
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ....results.records import Side
from ....search_spaces.errors import InputError
from ....search_spaces.files import as_list, blaming, read_yaml, validate
from ..files import (
    IMAGE_SUFFIXES,
    Images,
    existing,
    files_under,
    loosely,
    parts_of,
    side_of_file,
    side_of_folder,
)
from ..labels import Found, Labelled, numbered_lines
from ..notes import Notes
from ..pairing import pair
from .yolo_labels import ClassList, is_class_list, nearest_class_lists, read_marks

YAML_SUFFIXES = (".yaml", ".yml")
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


def description_in(folder: Path) -> Path | None:
    """Its data.yaml, under any name, or that of the only folder in it."""
    visible = [each for each in folder.glob("[!._]*") if each.name != "Thumbs.db"]
    if len(visible) == 1 and visible[0].is_dir() and not visible[0].is_symlink():
        return description_in(visible[0])
    yamls = sorted(file for file in visible if file.suffix.lower() in YAML_SUFFIXES)
    found = [file for file in yamls if file.stem.lower() == "data"] or [
        file for file in yamls if b"names" in file.read_bytes() and "names" in read_yaml(file)
    ]
    if len(found) > 1:
        names = ", ".join(file.name for file in found)
        raise InputError(f"{folder} holds several datasets: {names}. Give the path of one.")
    return found[0] if found else None


def read_described(file: Path, notes: Notes) -> Found:
    content = {key.lower(): value for key, value in read_yaml(file, as_text=True).items()}
    content.setdefault("val", content.get("valid") or content.get("validation") or [])
    with blaming(file):
        description = validate(_Description, content)
    roots, sides = _roots(file, description, notes), []
    for side in Side:
        for source in getattr(description, side):
            with blaming(f"{file}: {side}"):
                sides += [(image, side) for image in _images_in(source, side, roots, notes)]
    if not sides:
        raise InputError(f"{file} leads to no image. Give their folder, as in `train: images`.")
    label_of = _beside(list(dict.fromkeys(image for image, _ in sides)), notes)
    lists = nearest_class_lists(label_of.values(), Path(commonpath([file, *label_of.values()])))
    if description.names:
        declared = ClassList(f"`names` in {file}", description.names)
        for other in set(lists.values()):
            declared.check_agrees_with(other)
        lists = dict.fromkeys(label_of.values(), declared)
    return _found(sides, label_of, lists, notes)


def read_bare(folder: Images, notes: Notes) -> Found | None:
    texts = [file for file in files_under(folder.root, [".txt"]) if not is_class_list(file)]
    stems = {loosely(name) for image in folder.all for name in (image.stem, image.name)}
    folders = {file.parent for file in texts if loosely(file.stem) in stems}
    if not folders:
        return None
    others = [file for file in texts if loosely(file.stem) not in stems]
    lists = {file: side for file in others if (side := side_of_file(file)) and _lists_images(file)}
    listed: dict[Path, Side] = {}
    # Where an image is in several lists, the last wins: trainval.txt, test, validation, training.
    for file in sorted(lists, key=lambda f: ("trainval" not in f.stem, -[*Side].index(lists[f]))):
        images = _listed(file, lists[file], [folder.root], folder, notes)
        listed |= dict.fromkeys(images, lists[file])
    labels = [file for file in texts if file.parent in folders and file not in lists]
    label_of = pair(folder.all, labels, folder, notes)
    sides = [(image, listed.get(image) or folder.side_of(image)) for image in folder.all]
    return _found(sides, label_of, nearest_class_lists(label_of.values(), folder.root), notes)


def _found(
    sides: Sequence[tuple[Path, Side | None]],
    label_of: Mapping[Path, Path],
    lists: Mapping[Path, ClassList],
    notes: Notes,
) -> Found:
    marks, classes = read_marks(dict.fromkeys(label_of.values()), lists, notes)
    images = [
        Labelled(
            image=image,
            marks=marks[label_of[image]] if image in label_of else None,
            side=side,
            in_fractions=True,
        )
        for image, side in sides
    ]
    return Found("YOLO", images, classes)


def _roots(file: Path, description: _Description, notes: Notes) -> list[Path]:
    """What paths are relative to: `path`, if it is still there, and then the file's own folder."""
    here = file.parent
    if not description.path:
        return [here]
    (written,) = description.path
    if root := existing(here, written) or next(_moved(written, [here, here.parent]), None):
        if not (root.is_relative_to(here) or here.is_relative_to(root)):
            notes.add("Data outside the YAML file's folder, where its `path` leads", root)
        return [root, here]
    notes.add("Paths that lead nowhere, looked for beside the YAML file", written)
    return [here]


def _images_in(source: str, side: Side, roots: Sequence[Path], notes: Notes) -> list[Path]:
    """A source is a folder of images, or a text file that lists them."""
    # Roboflow writes ../train/images for a folder that lies beside the YAML file.
    spellings = (source.replace("\\", "/").removeprefix("../"), source)
    place = next(filter(None, (existing(r, each) for r in roots for each in spellings)), None)
    if not place and (place := next(_moved(source, roots), None)):
        notes.add("Paths that lead nowhere, looked for beside the YAML file", source)
    if not place:
        if side is not Side.TEST:  # which exporters name even where they wrote none
            raise InputError(f"There is no {source} in {roots[0]}. Correct the path.")
        notes.add("Test splits that are not there, ignored", source)
        return []
    if place.is_dir():
        return files_under(place, IMAGE_SUFFIXES)
    return _listed(place, side, roots, Images(roots[0]), notes)


def _moved(written: str, roots: Sequence[Path]) -> Iterator[Path]:
    """Where the end of a path leads, the longest first. `val/images` is never cut to `images`."""
    parts = parts_of(written)
    shortest = 2 if side_of_folder(parts[-2:-1]) else 1
    for start in range(len(parts) - shortest + 1):
        yield from filter(None, (existing(root, "/".join(parts[start:])) for root in roots))


def _lists_images(file: Path) -> bool:
    return any(line.lower().endswith(IMAGE_SUFFIXES) for _, line in numbered_lines(file)[:1])


def _listed(
    file: Path, side: Side, roots: Sequence[Path], folder: Images, notes: Notes
) -> list[Path]:
    found = {}
    for number, line in numbered_lines(file):
        with blaming(place := f"{file}, line {number}"):
            found[place] = folder.find(line.strip('"'), [file.parent, *roots], side)
    if found and not any(found.values()):
        raise InputError(f"None of the images in {file} is under {folder.root}. Correct the list.")
    for place in (place for place, image in found.items() if image is None):
        notes.add("Listed images that are not there, ignored", place)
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

    label_of = {}
    for image in images:
        texts = texts_for(image.parent)
        if label := texts.get(f"/{image.stem}") or texts.get(loosely(image.stem)):
            label_of[image] = label
    folders = {image.parent for image in images}
    present = {file for folder in folders for file in texts_for(folder).values()}
    for file in sorted(present - set(label_of.values())):
        notes.add("Label files with no image in any split, ignored", file)
    return label_of
