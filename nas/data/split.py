"""Which images train, which choose and which test."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from ...results.records import Side, Split, fingerprint
from ...search_spaces.errors import InputError
from .dataset import Dataset, Sample
from .dealing import SEED, Group, deal, families, grouped
from .kinship import Kin, Tie, find_kin, named_groups
from .labels import precedence
from .notes import Notes
from .progress import Track, unseen
from .split_file import read_split_file

SHARES = {Side.TRAIN: 8, Side.VAL: 1, Side.TEST: 1}
AFRESH = "new"
_HELD_OUT = (Side.VAL, Side.TEST)


def choose_split(
    dataset: Dataset,
    stored: Sequence[Split] = (),
    *,
    file: str | None = None,
    group_by: str | None = None,
    track: Track = unseen,
) -> Split:
    """The file's, or else the stored one of these images, extended to any new ones, or a new one.

    A stored split stands for good, even if a later release would have made another.
    """
    samples, basis = dataset.samples, _basis(dataset)
    given = {i: sample.given_side for i, sample in enumerate(samples) if sample.given_side}
    earlier = None if file else _earlier(samples, basis, stored, group_by)
    if earlier and earlier.basis == basis:
        return earlier
    kept = earlier.sides if earlier else {}
    old = {index: kept[each.key] for index, each in enumerate(samples) if each.key in kept}
    if 2 * len(old) < min(len(kept), len(samples)):
        earlier = None  # its options were for other data, which merely shares some images
    from_file = file not in (None, AFRESH) or bool(earlier and earlier.from_file)
    if from_file:
        given = read_split_file(Path(file), samples) if file else old
    pattern = (earlier.group_by if earlier else "") if group_by is None else group_by
    kin = [*(named_groups(samples, pattern) if pattern else ()), *find_kin(samples, track)]
    groups, notes = grouped(samples, kin), Notes(_folder_of(dataset))
    sides = _sides(samples, groups, given, old, deals_rest=from_file and not file)
    for index in _repeats(sides, kin):
        side = sides.pop(index)
        notes.add(f"Repeats of a seen image, left out of {side}", samples[index].picture.name)
    for index in _with_kin_in_training(sides, kin):
        notes.add("Held-out images with a look-alike in train, kept", samples[index].picture.name)
    split = Split(
        sides={samples[index].key: side for index, side in sorted(sides.items())},
        basis=basis,
        group_by=pattern,
        from_file=from_file,
        story=tuple(_story(len(samples), groups, given, old, pattern, from_file=from_file)),
        leaks=dict(notes.places),
    )
    _check(dataset, split)
    return split


def unscored_classes(dataset: Dataset, split: Split) -> Iterator[str]:
    for side in Side:
        boxes = dataset.boxes_per_class(dataset.on(split, side))
        if absent := [name for name in dataset.classes if not boxes[name]]:
            fate = "so never learnt" if side is Side.TRAIN else "left out of its mAP"
            yield f"Classes with no box in {side}, {fate}: {', '.join(absent)}"


def _basis(dataset: Dataset) -> str:
    return fingerprint([dataset.fingerprint, [sample.given_side for sample in dataset.samples]])


def _folder_of(dataset: Dataset) -> Path:
    source = Path(dataset.source)
    return source.parent if source.is_file() else source


def _earlier(
    samples: Sequence[Sample], basis: str, stored: Sequence[Split], group_by: str | None
) -> Split | None:
    """The latest that was made for this very data, or else that which holds most of it."""
    keys = {sample.key for sample in samples}
    possible = [
        s for s in stored if group_by in (None, s.group_by) and not keys.isdisjoint(s.sides)
    ]
    return max(possible, key=lambda s: (s.basis == basis, len(keys & s.sides.keys())), default=None)


def _sides(
    samples: Sequence[Sample],
    groups: Sequence[Group],
    given: Mapping[int, Side],
    old: Mapping[int, Side],
    *,
    deals_rest: bool,
) -> dict[int, Side]:
    """Given sides stand, and those that they lack are carved out of training."""
    carved = [side for side in _HELD_OUT if deals_rest or side not in given.values()]
    shares = {side: SHARES[side] for side in (Side.TRAIN, *carved)}
    sides = {index: side for index, side in old.items() if side in shares}
    sides |= {index: side for index, side in given.items() if side is not Side.TRAIN}
    free = []
    for group in groups:
        settled = {sides[index] for index in group if index in sides}
        if not settled:
            free.append(group)
        for index in (index for index in group if settled and index not in sides):
            # It follows its kin, but joins no side that the data itself has filled.
            sides[index] = next((side for side in shares if side in settled), Side.TRAIN)
    held = Counter(side for index, side in sides.items() if index in old)
    return sides | deal(samples, free, shares, held)


def _repeats(sides: Mapping[int, Side], kin: Sequence[Kin]) -> list[int]:
    """Held-out copies of an image that trains, and in test also of one that chooses."""
    found = []
    for family in families(len(sides), kin, Tie.COPY):
        first = min((sides[index] for index in family), key=precedence)
        found += [index for index in family if sides[index] is not first]
    return found


def _with_kin_in_training(sides: Mapping[int, Side], kin: Sequence[Kin]) -> list[int]:
    pairs = (pair for first, second, _ in kin for pair in ((first, second), (second, first)))
    return sorted({a for a, b in pairs if sides.get(a) in _HELD_OUT and sides.get(b) is Side.TRAIN})


def _story(
    images: int,
    groups: Sequence[Group],
    given: Mapping[int, Side],
    old: Collection[int],
    pattern: str,
    *,
    from_file: bool,
) -> Iterator[str]:
    source = "--split file" if from_file else "data"
    missing = [side for side in _HELD_OUT if side not in given.values()]
    if not given:
        yield f"The data has no split, so fmsd made one: 8:1:1 by class, with seed {SEED}"
    elif missing:
        yield f"The {source} has no {' or '.join(missing)} split of its own: taken from train"
    elif from_file:
        yield "The split is that of a --split file"
    if old and len(old) < images:
        yield f"New images: {images - len(old):,}. The others keep their sides where they can"
    elif given and len(given) < images:
        yield f"Images in none of the given splits, added to train: {images - len(given):,}"
    if missing and (kept := [group for group in groups if len(group) > 1]):
        rule = f"by '{pattern}', or as" if pattern else "as"
        yield (
            f"Images kept together {rule} copies or near-identical shots: "
            f"{len(list(chain(*kept))):,}, in groups of up to {max(map(len, kept)):,}"
        )


def _check(dataset: Dataset, split: Split) -> None:
    for side in Side:
        if not any(sample.boxes for sample in dataset.on(split, side)):
            cause = "".join(f" {kind}: {len(places):,}." for kind, places in split.leaks.items())
            groups = f" '{split.group_by}' may leave too few groups." if split.group_by else ""
            raise InputError(
                f"The {side} split of {dataset.name} has no labelled defect.{cause}{groups} Label "
                "its images, or leave it out of the data: fmsd makes its own from ten different "
                "labelled images or more."
            )
