"""Which label file describes which image, and which list gives its subset, by their names alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from ....results.store.records import Subset
from ....search_spaces.errors import InputError
from ....search_spaces.files import blaming
from ..files import Images, parts_of, shared_start, subset_of_file, the_best
from ..names import IMAGE_FOLDERS, ends_of, loosely, words_of
from ..notes import NOT_THERE, Notes
from .raw_labels import Annotation, Labelled, precedence


class Listed(NamedTuple):
    name: str  # of an image, as it is written
    place: str
    labelled: Labelled  # whose image is yet to be found


def pair(
    images: Sequence[Path],
    label_files: Sequence[Path],
    folder: Images,
    notes: Notes,
    classes_in: Callable[[Path], Set[object]],
    image_named_in: Callable[[Path], str] = lambda _: "",
) -> dict[Path, list[Path]]:
    """The label file of each image that has one: the nearest with its stem, in the same subset.

    An image has several if each holds other classes.
    """
    by_name = by_stem_or_name(images)
    claims: dict[Path, dict[Path, tuple[int, ...]]] = defaultdict(dict)
    for file in label_files:
        # The name inside a file is too often wrong to come first.
        named = loosely("".join(parts_of(image_named_in(file))[-1:]))
        stem = loosely(file.stem)
        fits: dict[Path, tuple[int, ...]] = {
            image: (*closeness(image, file), loosely(image.name) == named)
            for image in by_name.get(stem) or by_name.get(named, [])
            if _share_a_subset(image, file, folder)
        }
        nearest = the_best(fits)
        if nearest[1:] and len({each.read_bytes() for each in nearest}) > 1:
            raise InputError(f"{file} could describe {nearest[0]} or {nearest[1]}. Remove one.")
        for image in nearest[:1]:
            claims[image][file] = (stem in by_name, *fits[image])
    # A label that has lost its image must not pass to a namesake further off than its neighbours'.
    usual: dict[Path, tuple[int, ...]] = defaultdict(tuple)
    for file, fit in (claim for fits in claims.values() for claim in fits.items()):
        usual[file.parent] = max(usual[file.parent], fit[1:3])
    paired = {}
    for image, claimed in claims.items():
        if not (fits := {f: fit for f, fit in claimed.items() if fit[1:3] == usual[f.parent]}):
            continue
        paired[image] = own = the_best(fits)
        for first, second in combinations(own, 2):
            if classes_in(first) & classes_in(second):
                raise InputError(f"Both {first} and {second} describe {image}. Remove one.")
    taken = {file for own in paired.values() for file in own}
    left = [file for file in label_files if file not in taken]
    bare = [image for image in images if image not in paired]
    return paired | pair_leftovers(bare, left, folder, notes, classes_in)


def pair_leftovers(
    images: Sequence[Path],
    label_files: Sequence[Path],
    folder: Images,
    notes: Notes,
    classes_in: Callable[[Path], Set[object]],
    *,
    takes_several: bool = False,
) -> dict[Path, list[Path]]:
    """Images with no label file, and label files with no image. A tool may have changed a name.

    If some of both are still left, a defective part could pass for a good one. `part_2` is no
    label of `part`, unless an image `takes_several` files.
    """
    images = [image for image in images if not folder.is_called_good(image)] if label_files else []
    whole, by_end = defaultdict(list), defaultdict(list)
    for image in images:
        whole[words := words_of(image.stem)].append(image)
        for end in set(ends_of(words)):
            by_end[end].append(image)
    paired: dict[Path, list[Path]] = {}
    left = []
    for file in label_files:
        words = words_of(file.stem)
        numbered = words[:-1] if words and words[-1].isdigit() and not takes_several else None
        ends = (whole[end] for end in ends_of(words) if end != numbered)
        options = [whole[words], *ends, by_end[words]]
        fitting = ([i for i in own if _share_a_subset(i, file, folder)] for own in options)
        nearest = the_best({i: closeness(i, file) for i in next(filter(None, fitting), [])})
        if len(nearest) > 1:
            raise InputError(f"{file} could describe {nearest[0]} or {nearest[1]}. Rename it.")
        if not nearest:
            left.append(file)
        elif (own := paired.setdefault(nearest[0], [])) and not takes_several:
            raise InputError(f"Both {own[0]} and {file} could describe {nearest[0]}. Remove one.")
        else:
            own.append(file)
            notes.add("Label files whose names differ from their images', matched", file)
    bare = {folder.subset_of(image): image for image in reversed(images) if image not in paired}
    for file in left:
        beside = [image for image in bare.values() if _share_a_subset(image, file, folder)]
        if beside and classes_in(file):
            raise InputError(
                f"{file} has no image, and {beside[0]} has no label file. If they belong together, "
                "give them one name. If not, remove the label file."
            )
        notes.add("Label files with no image, ignored", file)
    return paired


def note_unlisted(labelled: Iterable[Labelled], folder: Images, notes: Notes) -> None:
    for image in sorted(set(folder.all) - {each.image for each in labelled}):
        notes.add("Images that are not listed, ignored", image)


def listed_images(
    entries: Sequence[Listed],
    file: Path,
    folder: Images,
    notes: Notes,
    lose: Callable[[Listed], None] = lambda _: None,
) -> Iterator[Labelled]:
    """For a format whose one file names all its images."""
    found = 0
    for name, place, labelled in entries:
        subset = labelled.subset or subset_of_file(file) or folder.subset_of(file)
        with blaming(place):
            image = folder.find(name, [file.parent, folder.root], subset)
        if image is None:
            notes.add(NOT_THERE, f"{place}: {name}")
            lose(Listed(name, place, labelled))
        else:
            found += 1
            yield replace(labelled, image=image, subset=subset or folder.subset_of(image))
    if entries and not found:
        raise InputError(
            f"No image of {file}, such as '{entries[0].name}', is under {folder.root}. "
            "Put them there, or give the folder that holds both."
        )


def _share_a_subset(image: Path, file: Path, folder: Images) -> bool:
    return len({folder.subset_of(image), folder.subset_of(file)} - {None}) < 2


def by_stem_or_name(images: Iterable[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for image in images:
        found[loosely(image.stem)].append(image)
        found[loosely(image.name)].append(image)
    return found


def closeness(image: Path, file: Path) -> tuple[int, int, bool, bool]:
    """The folders above both; those of one name; a folder of images; and the same case."""
    return *_folders_shared(image.parent, file.parent), image.stem == file.stem


@lru_cache(maxsize=4096)
def _folders_shared(of_image: Path, of_file: Path) -> tuple[int, int, bool]:
    ours, theirs = (list(map(loosely, each.parts)) for each in (of_image, of_file))
    above = shared_start(of_image.parts, of_file.parts)
    return above, len({*ours} & {*theirs}), not {*ours[above:]}.isdisjoint(IMAGE_FOLDERS)


def per_image(
    annotations: Mapping[Path, Annotation], folder: Images, notes: Notes
) -> list[Labelled]:
    """For a format with a file for each image."""
    paired = pair(
        folder.all,
        list(annotations),
        folder,
        notes,
        lambda file: {raw.name for raw in annotations[file].raw_boxes},
        lambda file: annotations[file].filename,
    )
    return [
        Labelled(
            image=image,
            raw_boxes=[raw for f in own for raw in annotations[f].raw_boxes] if own else None,
            size=annotations[own[0]].size if own else None,
            subset=folder.subset_of(image) or folder.subset_of(own[0] if own else image),
        )
        for image in folder.all
        for own in [paired.get(image, [])]
    ]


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
