"""Which label file describes which image, where only their names say so."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ...search_spaces.errors import InputError
from .files import Images, loosely, parts_of, shared_start, the_best
from .notes import Notes


def pair(
    images: Sequence[Path],
    label_files: Sequence[Path],
    folder: Images,
    notes: Notes,
    image_named_in: Callable[[Path], str] = lambda _: "",
) -> dict[Path, Path]:
    """The label file of each image that has one: the nearest with its stem, on the same side."""
    by_name = defaultdict(list)
    for image in images:
        by_name[loosely(image.stem)].append(image)
        by_name[loosely(image.name)].append(image)
    claims: dict[Path, dict[Path, tuple[int, ...]]] = defaultdict(dict)
    for file in label_files:
        # The name inside a file is too often wrong to come first.
        named = loosely("".join(parts_of(image_named_in(file))[-1:]))
        fits: dict[Path, tuple[int, ...]] = {
            image: (*_closeness(image, file), loosely(image.name) == named)
            for image in by_name.get(loosely(file.stem)) or by_name.get(named, [])
            if len({folder.side_of(image), folder.side_of(file)} - {None}) < 2
        }
        nearest = the_best(fits)
        if len(nearest) > 1:
            raise InputError(f"{file} could describe {nearest[0]} or {nearest[1]}. Remove one.")
        for image in nearest:
            claims[image][file] = (loosely(file.stem) in by_name, *fits[image])
    paired = {}
    for image, fits in claims.items():
        paired[image], *rivals = the_best(fits)
        if rivals:
            raise InputError(f"Both {paired[image]} and {rivals[0]} describe {image}. Remove one.")
    for file in sorted(set(label_files) - set(paired.values())):
        notes.add("Label files with no image, ignored", file)
    return paired


def _closeness(image: Path, file: Path) -> tuple[int, int, bool]:
    """The folders above both; those with the same name; and whether the case is the same."""
    above = shared_start(image.parent.parts, file.parent.parts)
    alike = set(map(loosely, image.parent.parts)) & set(map(loosely, file.parent.parts))
    return above, len(alike), image.stem == file.stem
