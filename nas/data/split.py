"""Which images train, which choose and which test.

Sides go by an image's content, so copies of one image never land on two of them.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ...results.ledger import Ledger
from ...results.records import Side, Split, fingerprint
from ...search_spaces.errors import InputError
from .dataset import Dataset, Sample

SHARES = {Side.TRAIN: 8, Side.VAL: 1, Side.TEST: 1}
SEED = 0


def split_key(dataset: Dataset) -> str:
    """Names the split in the ledger, by all that it was made from."""
    return fingerprint([dataset.fingerprint, _given_sides(dataset)])


def stored_or_new_split(dataset: Dataset, ledger: Ledger) -> Split:
    """A stored split stands for good, even if a later release would have made another."""
    return ledger.split(split_key(dataset)) or make_split(dataset)


def make_split(dataset: Dataset) -> Split:
    """Keep the sides that the data gives, and carve any missing one out of training."""
    split = _given_sides(dataset)
    shares = {side: SHARES[side] for side in (Side.TRAIN, *_missing_sides(split))}
    pool = [s for s in dataset.samples if split.get(s.picture.digest, Side.TRAIN) == Side.TRAIN]
    split |= _deal(pool, shares)
    for side in Side:
        if not any(sample.boxes for sample in on_side(dataset, split, side)):
            raise InputError(
                f"The {side} split of {dataset.name} has no labelled defect. Label its images, or "
                "leave it out of the data: fmsd makes its own from ten labelled images or more."
            )
    return split


def on_side(dataset: Dataset, split: Split, side: Side) -> list[Sample]:
    return [sample for sample in dataset.samples if split[sample.picture.digest] == side]


def split_notes(dataset: Dataset, split: Split) -> list[str]:
    """Where the split differs from the one that the data gives, and what it cannot score."""
    given = _given_sides(dataset)
    notes = []
    if not given:
        notes.append(f"The data has no split, so fmsd made one: 8:1:1 by class, with seed {SEED}")
    elif missing := _missing_sides(given):
        notes.append(f"The data has no {' or '.join(missing)} split of its own: taken from train")
    if given and (unlisted := sum(s.picture.digest not in given for s in dataset.samples)):
        notes.append(f"Images in none of the given splits, added to train: {unlisted:,}")
    moved = [s for s in dataset.samples if s.given_side not in (None, given.get(s.picture.digest))]
    if moved:
        notes.append(f"Held-out copies of an image on an earlier side, moved to it: {len(moved):,}")
    for side in (Side.VAL, Side.TEST):
        boxes = dataset.boxes_per_class(on_side(dataset, split, side))
        if absent := [name for name in dataset.classes if not boxes[name]]:
            notes.append(f"Classes with no box in {side}, left out of its mAP: {', '.join(absent)}")
    return notes


def _given_sides(dataset: Dataset) -> dict[str, Side]:
    """Copies of one image go to the first of their sides."""
    return {
        sample.picture.digest: side
        for side in reversed(Side)
        for sample in dataset.samples
        if sample.given_side == side
    }


def _missing_sides(given: Split) -> list[Side]:
    return [side for side in (Side.VAL, Side.TEST) if side not in given.values()]


def _deal(samples: Sequence[Sample], shares: Mapping[Side, int]) -> dict[str, Side]:
    """Line the images up by stratum, and give each in turn to the side furthest behind its share.

    Every stretch of the line is then shared out in proportion, and so is the whole.
    """
    copies = defaultdict(list)
    for sample in samples:
        copies[sample.picture.digest].append(sample)
    digests = list(copies)
    shuffled = [digests[index] for index in np.random.default_rng(SEED).permutation(len(digests))]
    whole = sum(shares.values())
    owed = dict.fromkeys(shares, 0)
    sides = {}
    for digest in sorted(shuffled, key=lambda digest: _stratum(copies[digest][0])):
        size = len(copies[digest])
        owed = {side: owed[side] + share * size for side, share in shares.items()}
        sides[digest] = max(owed, key=owed.__getitem__)
        owed[sides[digest]] -= whole * size
    return sides


def _stratum(sample: Sample) -> tuple[int, ...]:
    """The image's classes, by the area that they cover. Defect-free images are a stratum too."""
    areas: Counter[int] = Counter()
    for box in sample.boxes:
        areas[box.label] += round(box.width * box.height)
    return tuple(label for label, _ in areas.most_common())
