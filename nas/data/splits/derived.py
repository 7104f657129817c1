"""Turned copies, crops and overlapping tiles, which keep their source's name with some suffix.

Names alone cannot tell `part7_1` and `part7_2` from `scratch_1` and `scratch_2`. So a few pairs of
each habit of naming are aligned, and say whether it makes copies. Prefixes are treated likewise.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..alignment import Alignment, align
from ..dataset import Sample
from ..names import Words, words_of
from ..parallel import Track, each_in_parallel, unseen

FIRST_PROBES, PROBES = 6, 16
# Of the probes: from here all such names are copies, and from here each pair is worth aligning.
MOSTLY, OFTEN = 0.5, 0.2
MOST_SHARE = 0.25  # of the images. A larger family could not be held out.
SHORTEST_SOURCE = 3  # letters, if no separator follows them
MOST_BRANCHES = 64  # Past this, words that are followed by a number name a class, and no source.


class _Pair(NamedTuple):
    first: int
    second: int
    has_source: bool  # whether the first has the family's name, with nothing added


class _Family(NamedTuple):
    """Images whose names start with the same words. Its source, if it has one, comes first."""

    members: list[int]
    pairs: list[_Pair]


def find_derived(samples: Sequence[Sample], track: Track) -> Iterator[tuple[int, int]]:
    """Pairs of a source and an image that was made from it, or of two such images."""

    def confirmed(pairs: Sequence[_Pair]) -> list[_Pair]:
        results = each_in_parallel(lambda pair: _is_derived(pair, samples), pairs, "", unseen)
        return [pair for pair, is_derived in zip(pairs, results, strict=True) if is_derived]

    stems = [Path(sample.picture.name).stem for sample in samples]
    names = list(map(words_of, stems))
    sizes = Counter(map(_kind, samples))
    habits = [*_habits(names), *_habits([name[::-1] for name in names]), *_run_on(stems)]
    for families in track(habits, "Looking for copies", len(habits)):
        pairs = [pair for family in families for pair in family.pairs]
        probes = [pairs[n] for n in np.random.default_rng(0).permutation(len(pairs))[:PROBES]]
        if found := confirmed(probes[:FIRST_PROBES]):
            found += confirmed(probes[FIRST_PROBES:])
        if len(found) < OFTEN * len(probes):
            continue
        doubtful = []
        for family in families:
            if len(found) >= MOSTLY * len(probes) and not _fills_a_class(family, samples, sizes):
                yield from ((family.members[0], other) for other in family.members[1:])
            else:
                doubtful += family.pairs
        yield from (pair[:2] for pair in confirmed(doubtful))


def _fills_a_class(family: _Family, samples: Sequence[Sample], sizes: Counter[object]) -> bool:
    """Its name may be that class's, so each of its pairs must be aligned."""
    own = Counter(_kind(samples[index]) for index in family.members)
    kind, count = own.most_common(1)[0]
    return not family.pairs[0].has_source and 2 * count > sizes[kind]


def _kind(sample: Sample) -> object:
    return sample.boxes[0].label if sample.boxes else None


def _habits(names: Sequence[Words]) -> list[list[_Family]]:
    """Families whose shared words have one form, such as a word and a number."""
    counts = Counter(word for name in names for word in name)
    habits: dict[object, list[_Family]] = defaultdict(list)
    waiting = [(0, sorted(range(len(names)), key=lambda n: [(len(w), w) for w in names[n]]))]
    while waiting:
        depth, members = waiting.pop()
        sources = [n for n in members if len(names[n]) == depth]
        rest = groupby(members[len(sources) :], key=lambda n: names[n][depth])
        branches = [list(own) for _, own in rest]
        waiting += ((depth + 1, own) for own in branches if own[1:])
        firsts = [*sources, *(own[0] for own in branches)]
        form = tuple(word.isalpha() for word in names[members[0]][:depth]) if members else ()
        is_class = all(form) and len(branches) > MOST_BRANCHES
        if depth and firsts[1:] and not is_class and len(members) <= MOST_SHARE * len(names):
            for branch in [*([n] for n in sources[1:]), *branches] if sources else ():
                # Each word that a source's name gains is a habit of its own.
                added = "".join(names[branch[0]][depth : depth + 1])
                habit = form, added if added.isalpha() and counts[added] >= FIRST_PROBES else ""
                pair = _Pair(sources[0], branch[0], has_source=True)
                habits[habit].append(_Family([sources[0], *branch], [pair]))
            if not sources:
                pairs = [_Pair(*link, has_source=False) for link in pairwise(firsts)]
                habits[form].append(_Family(members, pairs))
    return list(habits.values())


def _run_on(stems: Sequence[str]) -> list[list[_Family]]:
    """Names that go on from another image's within a word, as `partR` does from `part`."""
    numbers, habits = {stem: n for n, stem in enumerate(stems)}, defaultdict(list)
    for n, stem in enumerate(stems):
        ends = range(len(stem) - 1, SHORTEST_SOURCE - 1, -1)
        end = next((end for end in ends if stem[:end] in numbers), None)
        if end and words_of(stem[:end]) != words_of(stem)[: len(words_of(stem[:end]))]:
            pair = _Pair(numbers[stem[:end]], n, has_source=True)
            habits[stem[end].isdigit()].append(_Family([*pair[:2]], [pair]))
    return list(habits.values())


def _is_derived(pair: _Pair, samples: Sequence[Sample]) -> bool:
    """Two parts of one design align too, but have other defects, or lie just alike."""
    first, second = samples[pair.first], samples[pair.second]
    if (alignment := align(first.picture, second.picture)) is None:
        return False
    if alignment.is_same_view(first.picture, second.picture):
        is_labelled = bool(first.boxes and second.boxes)
        return pair.has_source and is_labelled and _keeps_defects(first, second, alignment)
    return _keeps_defects(first, second, alignment)


def _keeps_defects(first: Sample, second: Sample, alignment: Alignment) -> bool:
    """Of the first's defects that lie well inside the second, at least half are labelled there."""
    ours, theirs = (np.array([b[1:] for b in s.boxes]).reshape(-1, 2, 2) for s in (first, second))
    centres, size = (
        alignment.moved(ours.mean(axis=1)),
        (second.picture.width, second.picture.height),
    )
    inside = centres[(abs(centres / size - 0.5) < 0.45).all(axis=1), None]
    is_within = (theirs[:, 0] <= inside) & (inside <= theirs[:, 1])
    is_boxed = np.any(is_within.all(axis=2), axis=1)
    return bool(2 * is_boxed.sum() >= len(inside))
