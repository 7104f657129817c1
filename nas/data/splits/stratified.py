"""A stratified split that keeps near-duplicates together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ....results.metrics.matching import Ints
from ....results.store.records import Subset
from ..dataset import Sample
from .near_duplicates import Likeness, NearDuplicate

SEED = 0
# Likeness alone makes no group larger than both of these, or a chain of it could swallow a class.
SMALL_GROUP, SHARE_OF_KIND = 12, 0.1
SCENE_SHARE = 0.25  # of its class, up to which the shots of one defect stay whole all the same
_GOOD = -1  # the label of a defect-free image

Group = list[int]


def families(count: int, duplicates: Iterable[NearDuplicate], weakest: Likeness) -> list[Group]:
    """What ties of this strength or more join, directly or through others."""
    groups = DisjointSet(range(count))
    for first, second, link in duplicates:
        if link >= weakest:
            groups.merge(first, second)
    return sorted(sorted(group) for group in groups.subsets())


def grouped(samples: Sequence[Sample], duplicates: Sequence[NearDuplicate]) -> list[Group]:
    kinds = list(map(_kind, samples))
    sizes, groups = Counter(kinds), DisjointSet(range(len(samples)))
    scenes = families(len(samples), duplicates, Likeness.DEFECTS)
    whole = [each for each in scenes if len(each) <= SCENE_SHARE * sizes[kinds[each[0]]]]
    for first, *others in (*families(len(samples), duplicates, Likeness.NAME), *whole):
        for other in others:
            groups.merge(first, other)
    for first, second, _ in duplicates:
        most = max(SMALL_GROUP, SHARE_OF_KIND * min(sizes[kinds[first]], sizes[kinds[second]]))
        if groups.subset_size(first) + groups.subset_size(second) <= most:
            groups.merge(first, second)
    return sorted(sorted(group) for group in groups.subsets())


def stratified_split(
    samples: Sequence[Sample],
    groups: Sequence[Group],
    shares: Mapping[Subset, int],
    settled: Mapping[int, Subset],
) -> dict[int, Subset]:
    """Give each group in turn to the subset that is furthest behind its share of such images.

    Large groups go first, so that they are shared out too and single images can even out the rest.
    The images that are `settled` already count towards their subsets.
    """
    shuffled = [groups[index] for index in np.random.default_rng(SEED).permutation(len(groups))]
    line = sorted(shuffled, key=lambda g: (-len(g), max(_stratum(samples[i]) for i in g)))
    options, parts = list(shares), np.array(list(shares.values()))
    whole = parts.sum()
    # What each subset lacks of each kind of image, and can still take. One image counts as `whole`.
    owed: defaultdict[tuple[int, ...], Ints] = defaultdict(lambda: np.zeros_like(parts))
    room = parts * (len(settled) + sum(map(len, groups)))

    def give(images: Sequence[int], subset: Subset) -> None:
        for index in images:
            owed[_kind(samples[index])] += parts - whole * np.equal(options, subset)
            room[options.index(subset)] -= whole

    for index, subset in settled.items():
        give([index], subset)
    subsets = []
    for group in (group for group in line if len(group) > 1):
        of_its_kinds = np.mean([owed[_kind(samples[index])] for index in group], axis=0)
        need = of_its_kinds + sum(owed.values()) + len(group) * parts
        fits = 2 * room >= whole * len(group)
        subsets.append(options[np.where(fits, need, -np.inf).argmax()])
        give(group, subsets[-1])
    # Each kind passes its rounding on to the next, so the totals come out right too.
    kinds = [_kind(samples[index]) for (index,) in line[len(subsets) :]]
    behind = sum((owed[kind] for kind in owed.keys() - kinds), np.zeros_like(parts))
    begun = set()
    for kind in kinds:
        if kind not in begun:
            begun.add(kind)
            behind = behind.clip(-whole, whole) + owed[kind]
        behind += parts
        subsets.append(options[behind.argmax()])
        behind[behind.argmax()] -= whole
    if not settled and Subset.TRAIN in shares:
        _cover_every_class(
            samples, line, subsets, [subset for subset in shares if subset is not Subset.TRAIN]
        )
    return {index: subset for group, subset in zip(line, subsets, strict=True) for index in group}


def _cover_every_class(
    samples: Sequence[Sample],
    groups: Sequence[Group],
    subsets: list[Subset],
    held_out: Sequence[Subset],
) -> None:
    """A subset that lacks a class gets the smallest group of it, if training has three or more."""
    labels = [
        {label for index in group for label in _stratum(samples[index]) or [_GOOD]}
        for group in groups
    ]
    for label in sorted(set().union(*labels)):
        holders = sorted(
            (i for i, own in enumerate(labels) if label in own), key=lambda i: len(groups[i])
        )
        if all(subsets[i] is not Subset.TRAIN for i in holders):
            subsets[holders[-1]] = Subset.TRAIN
        for subset in held_out:
            spare = [i for i in holders if subsets[i] is Subset.TRAIN]
            if len(spare) > 2 and all(subsets[i] is not subset for i in holders):
                subsets[spare[0]] = subset


def _kind(sample: Sample) -> tuple[int, ...]:
    return _stratum(sample)[:1]


def _stratum(sample: Sample) -> tuple[int, ...]:
    """The image's classes, by the area that they cover. Defect-free images are a stratum too."""
    areas: Counter[int] = Counter()
    for box in sample.boxes:
        areas[box.label] += round(box.width * box.height)
    return tuple(label for label, _ in areas.most_common())
