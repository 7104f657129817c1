"""Which label file describes which image, and which list gives its subset, by their names alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from ....results.store.records import Subset
from ....search_spaces.errors import InputError
from ..files import Images, loosely, parts_of, shared_start, subset_of_file, the_best
from ..notes import Notes
from .raw_labels import precedence


def pair(
    images: Sequence[Path],
    label_files: Sequence[Path],
    folder: Images,
    notes: Notes,
    image_named_in: Callable[[Path], str] = lambda _: "",
) -> dict[Path, Path]:
    """The label file of each image that has one: the nearest with its stem, in the same subset."""
    by_name = by_stem_or_name(images)
    claims: dict[Path, dict[Path, tuple[int, ...]]] = defaultdict(dict)
    for file in label_files:
        # The name inside a file is too often wrong to come first.
        named = loosely("".join(parts_of(image_named_in(file))[-1:]))
        fits: dict[Path, tuple[int, ...]] = {
            image: (*_closeness(image, file), loosely(image.name) == named)
            for image in by_name.get(loosely(file.stem)) or by_name.get(named, [])
            if len({folder.subset_of(image), folder.subset_of(file)} - {None}) < 2
        }
        nearest = the_best(fits)
        if len(nearest) > 1:
            raise InputError(f"{file} could describe {nearest[0]} or {nearest[1]}. Remove one.")
        for image in nearest:
            claims[image][file] = (loosely(file.stem) in by_name, *fits[image])
    # A label that has lost its image must not pass to a namesake further off than its neighbours'.
    usual: dict[Path, tuple[int, ...]] = defaultdict(tuple)
    for file, fit in (claim for fits in claims.values() for claim in fits.items()):
        usual[file.parent] = max(usual[file.parent], fit[1:3])
    paired = {}
    for image, claimed in claims.items():
        if not (fits := {f: fit for f, fit in claimed.items() if fit[1:3] == usual[f.parent]}):
            continue
        paired[image], *rivals = the_best(fits)
        if rivals:
            raise InputError(f"Both {paired[image]} and {rivals[0]} describe {image}. Remove one.")
    for file in sorted(set(label_files) - set(paired.values())):
        notes.add("Label files with no image, ignored", file)
    return paired


def by_stem_or_name(images: Iterable[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for image in images:
        found[loosely(image.stem)].append(image)
        found[loosely(image.name)].append(image)
    return found


def _closeness(image: Path, file: Path) -> tuple[int, int, bool]:
    """The folders above both; those with the same name; and whether the case is the same."""
    above = shared_start(image.parent.parts, file.parent.parts)
    alike = set(map(loosely, image.parent.parts)) & set(map(loosely, file.parent.parts))
    return above, len(alike), image.stem == file.stem


def subsets_by_list(lists: Mapping[Path, Iterable[Path]], notes: Notes) -> dict[Path, Subset]:
    """An image in several lists stays in the first of their subsets, and trainval comes last."""
    subsets: dict[Path, Subset] = {}
    for file in sorted(
        lists, key=lambda file: (is_trainval(file), precedence(subset_of_file(file)))
    ):
        for image in lists[file]:
            subset = subset_of_file(file) or Subset.TRAIN
            if (first := subsets.setdefault(image, subset)) != subset and not is_trainval(file):
                notes.add(f"Images in both {first} and {subset}, kept in {first}", image)
    return subsets


def is_trainval(file: Path) -> bool:
    return "trainval" in file.stem.lower()
