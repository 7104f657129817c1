"""Sharing images out among the sides: kin together, and each kind of image in proportion."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ...results.records import Side
from .dataset import Sample
from .kinship import Kin, Tie

SEED = 0
# Likeness alone makes no group larger than both of these, or a chain of it could swallow a class.
SMALL_GROUP, SHARE_OF_KIND = 12, 0.1
SCENE_SHARE = 0.25  # of its class, up to which the shots of one defect stay whole all the same
_GOOD = -1  # the label of a defect-free image

Group = list[int]


def families(count: int, kin: Iterable[Kin], weakest: Tie) -> list[Group]:
    """What ties of this strength or more join, directly or through others."""
    groups = DisjointSet(range(count))
    for first, second, tie in kin:
        if tie >= weakest:
            groups.merge(first, second)
    return sorted(sorted(group) for group in groups.subsets())


def grouped(samples: Sequence[Sample], kin: Sequence[Kin]) -> list[Group]:
    kinds = [_stratum(sample)[:1] for sample in samples]
    sizes, groups = Counter(kinds), DisjointSet(range(len(samples)))
    scenes = families(len(samples), kin, Tie.DEFECTS)
    whole = [each for each in scenes if len(each) <= SCENE_SHARE * sizes[kinds[each[0]]]]
    for first, *others in (*families(len(samples), kin, Tie.NAME), *whole):
        for other in others:
            groups.merge(first, other)
    for first, second, _ in kin:
        most = max(SMALL_GROUP, SHARE_OF_KIND * min(sizes[kinds[first]], sizes[kinds[second]]))
        if groups.subset_size(first) + groups.subset_size(second) <= most:
            groups.merge(first, second)
    return sorted(sorted(group) for group in groups.subsets())


def deal(
    samples: Sequence[Sample],
    groups: Sequence[Group],
    shares: Mapping[Side, int],
    held: Counter[Side],
) -> dict[int, Side]:
    """Line the groups up by stratum, and give each in turn to the side furthest behind its share.

    Every stretch of the line is then shared out in proportion, and so is the whole, with the images
    that the sides have `held` from before.
    """
    shuffled = [groups[index] for index in np.random.default_rng(SEED).permutation(len(groups))]
    line = sorted(shuffled, key=lambda group: max(_stratum(samples[index]) for index in group))
    count, whole = sum(map(len, groups)), sum(shares.values())
    final = count + sum(held[side] for side in shares)
    wanted = {side: max(share * final - whole * held[side], 0) for side, share in shares.items()}
    whole = sum(wanted.values())
    owed, sides = dict.fromkeys(shares, 0), []
    for group in line:
        owed = {side: owed[side] + share * len(group) for side, share in wanted.items()}
        sides.append(max(owed, key=owed.__getitem__))
        owed[sides[-1]] -= whole * len(group)
    if not held:
        _cover_every_class(
            samples, line, sides, [side for side in shares if side is not Side.TRAIN]
        )
    return {index: side for group, side in zip(line, sides, strict=True) for index in group}


def _cover_every_class(
    samples: Sequence[Sample], groups: Sequence[Group], sides: list[Side], held_out: Sequence[Side]
) -> None:
    """A side that lacks a class gets the smallest group of it, if training has three or more."""
    labels = [
        {label for index in group for label in _stratum(samples[index]) or [_GOOD]}
        for group in groups
    ]
    for label in sorted(set().union(*labels)):
        holders = sorted(
            (i for i, own in enumerate(labels) if label in own), key=lambda i: len(groups[i])
        )
        if all(sides[i] is not Side.TRAIN for i in holders):
            sides[holders[-1]] = Side.TRAIN
        for side in held_out:
            spare = [i for i in holders if sides[i] is Side.TRAIN]
            if len(spare) > 2 and all(sides[i] is not side for i in holders):
                sides[spare[0]] = side


def _stratum(sample: Sample) -> tuple[int, ...]:
    """The image's classes, by the area that they cover. Defect-free images are a stratum too."""
    areas: Counter[int] = Counter()
    for box in sample.boxes:
        areas[box.label] += round(box.width * box.height)
    return tuple(label for label, _ in areas.most_common())
