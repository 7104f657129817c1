"""Which images train, which choose and which test."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from ....results.store.keys import fingerprint
from ....results.store.records import Split, Subset
from ....search_spaces.errors import InputError
from ..dataset import Dataset, Sample
from ..notes import Notes
from ..parallel import Track, unseen
from ..readers.raw_labels import precedence
from .near_duplicates import Likeness, NearDuplicate, find_near_duplicates, named_groups
from .split_file import read_split_file
from .stratified import SEED, Group, families, grouped, stratified_split

SHARES = {Subset.TRAIN: 8, Subset.VAL: 1, Subset.TEST: 1}
AFRESH, GIVEN = "new", "given"
_HELD_OUT = (Subset.VAL, Subset.TEST)


# For a stored split and some samples, the subset that each of them had in it.
Recognise = Callable[[Split, Sequence[Sample]], dict[int, Subset]]


def by_bytes(split: Split, samples: Sequence[Sample]) -> dict[int, Subset]:
    return {
        i: split.subsets[each.key] for i, each in enumerate(samples) if each.key in split.subsets
    }


def choose_split(
    dataset: Dataset,
    stored: Sequence[Split] = (),
    *,
    file: str | None = None,
    group_by: str | None = None,
    recognise: Recognise = by_bytes,
    track: Track = unseen,
) -> Split:
    """The file's, or else the stored one of these images, extended to any new ones, or a new one.

    A stored split stands for good, even if a later release would have made another.
    """
    samples, basis = dataset.samples, _basis(dataset)
    if named := next((split for split in stored if split.key == file), None):
        return named
    possible = [] if file else [split for split in stored if group_by in (None, split.group_by)]
    if same := next((split for split in possible if split.basis == basis), None):
        return same
    matches = ((split, recognise(split, samples)) for split in possible)
    earlier, old = max(matches, key=lambda match: len(match[1]), default=(None, {}))
    if earlier and 2 * len(old) < min(len(earlier.subsets), len(samples)):
        earlier = None  # its options were for other data, which merely shares some images
    from_file = file not in (None, AFRESH, GIVEN) or bool(earlier and earlier.from_file)
    given = {i: sample.given_subset for i, sample in enumerate(samples) if sample.given_subset}
    ignores_given = bool(given and (file == AFRESH or (earlier and earlier.ignores_given)))
    if file == GIVEN and not given:
        raise InputError(f"{dataset.name} has no split of its own. Leave --split {GIVEN} out.")
    if from_file:
        given = read_split_file(Path(file), samples) if file else old
    elif ignores_given:
        given = {}
    pattern = (earlier.group_by if earlier else "") if group_by is None else group_by
    duplicates = [
        *(named_groups(samples, pattern) if pattern else ()),
        *find_near_duplicates(samples, track),
    ]
    groups, notes = grouped(samples, duplicates), Notes(dataset.folder)
    if not from_file:
        for index, subset in _with_their_sources(samples, duplicates, given, old).items():
            notes.add(
                f"Turned or cropped copies, moved to their source in {subset}",
                samples[index].picture.name,
            )
            given[index] = subset
    shares_rest = from_file and not file
    spare = {i for i, each in enumerate(samples) if not each.boxes and i not in given}
    if shares_rest or not given:
        spare = set()
    subsets = _subsets(samples, _without(spare, groups), given, old, shares_rest=shares_rest)
    subsets |= _subsets_of_spare(samples, spare, groups, duplicates, subsets | old)
    story = [
        *_origin(given, from_file=from_file, ignores_given=ignores_given),
        *_additions(samples, given, old, spare, stored),
        *_grouping(groups, given, pattern),
    ]
    for index in _repeats(subsets, duplicates):
        subset = subsets.pop(index)
        notes.add(f"Repeats of a seen image, left out of {subset}", samples[index].picture.name)
    for index in _with_duplicates_in_training(subsets, duplicates):
        notes.add("Held-out images with a look-alike in train, kept", samples[index].picture.name)
    split = Split(
        subsets={samples[index].key: subset for index, subset in sorted(subsets.items())},
        basis=basis,
        group_by=pattern,
        from_file=from_file,
        ignores_given=ignores_given,
        groups=[[samples[index].key for index in group] for group in groups if len(group) > 1],
        story=tuple(story),
        leaks=dict(notes.places),
    )
    _check(dataset, split)
    return split


def unscored_classes(dataset: Dataset, split: Split) -> Iterator[str]:
    for subset in Subset:
        boxes = dataset.boxes_per_class(dataset.on(split, subset))
        if absent := [name for name in dataset.classes if not boxes[name]]:
            fate = "so never learnt" if subset is Subset.TRAIN else "left out of its mAP"
            yield f"Classes with no box in {subset}, {fate}: {', '.join(absent)}"


def _basis(dataset: Dataset) -> str:
    return fingerprint([dataset.fingerprint, [sample.given_subset for sample in dataset.samples]])


def _without(left_out: Collection[int], groups: Sequence[Group]) -> list[Group]:
    rests = ([index for index in group if index not in left_out] for group in groups)
    return list(filter(None, rests))


def _subsets(
    samples: Sequence[Sample],
    groups: Sequence[Group],
    given: Mapping[int, Subset],
    old: Mapping[int, Subset],
    *,
    shares_rest: bool,
) -> dict[int, Subset]:
    """Given subsets stand, and those that they lack are carved out of training."""
    carved = [subset for subset in _HELD_OUT if shares_rest or subset not in given.values()]
    shares = {subset: SHARES[subset] for subset in (Subset.TRAIN, *carved)}
    subsets = {index: subset for index, subset in old.items() if subset in shares}
    subsets |= {index: subset for index, subset in given.items() if subset is not Subset.TRAIN}
    free = []
    for group in groups:
        settled = {subsets[index] for index in group if index in subsets}
        if not settled:
            free.append(group)
        for index in (index for index in group if settled and index not in subsets):
            # It follows its near-duplicates, but joins no subset that the data itself has filled.
            subsets[index] = next((subset for subset in shares if subset in settled), Subset.TRAIN)
    in_groups = {index for group in groups for index in group}
    held = {
        index: subset
        for index, subset in subsets.items()
        if subset in shares and index in in_groups
    }
    return subsets | stratified_split(samples, free, shares, held)


def _subsets_of_spare(
    samples: Sequence[Sample],
    spare: Collection[int],
    groups: Sequence[Group],
    duplicates: Sequence[NearDuplicate],
    placed: Mapping[int, Subset],
) -> dict[int, Subset]:
    """Good images that a given split leaves out follow their closest twin, or are shared out.

    If they all trained, false rejects could not be measured.
    """
    subsets = {index: placed[index] for index in spare if index in placed}
    settled = dict(subsets)
    for pair in sorted(duplicates, key=lambda pair: pair.link < Likeness.NAME):
        for own, twin in (pair[:2], pair[1::-1]):
            if own in spare and twin not in spare:
                subsets.setdefault(own, placed[twin])
    free = []
    for group in groups:
        rest = [index for index in group if index in spare and index not in subsets]
        taken = [subset for index in group if (subset := subsets.get(index) or placed.get(index))]
        if taken:
            subsets |= dict.fromkeys(rest, min(taken, key=precedence))
        elif rest:
            free.append(rest)
    return subsets | stratified_split(samples, free, SHARES, settled)


def _with_their_sources(
    samples: Sequence[Sample],
    duplicates: Sequence[NearDuplicate],
    given: Mapping[int, Subset],
    old: Mapping[int, Subset],
) -> dict[int, Subset]:
    """The copies that a given split has parted from their source, with the subsets to move them to.

    The source has the shortest name. Exact copies are left out of scoring instead.
    """
    exact = {frozenset(pair[:2]) for pair in duplicates if pair.link is Likeness.COPY}
    derived = [
        p for p in duplicates if p.link is Likeness.DERIVED and frozenset(p[:2]) not in exact
    ]
    placed, moved = {**given, **old}, dict[int, Subset]()
    for family in families(len(samples), derived, Likeness.DERIVED) if given and derived else ():
        if members := [index for index in family if index in given]:
            stems = {index: Path(samples[index].picture.name).stem for index in members}
            source = min(members, key=lambda index: (len(stems[index]), stems[index]))
            moved |= {index: old.get(index, placed[source]) for index in members if members[1:]}
    return {index: subset for index, subset in moved.items() if subset != given[index]}


def _repeats(subsets: Mapping[int, Subset], duplicates: Sequence[NearDuplicate]) -> list[int]:
    """Held-out copies of an image that trains, and in test also of one that chooses."""
    found = []
    for family in families(len(subsets), duplicates, Likeness.COPY):
        first = min((subsets[index] for index in family), key=precedence)
        found += [index for index in family if subsets[index] is not first]
    return found


def _with_duplicates_in_training(
    subsets: Mapping[int, Subset], duplicates: Sequence[NearDuplicate]
) -> list[int]:
    pairs = (pair for first, second, _ in duplicates for pair in ((first, second), (second, first)))
    return sorted(
        {a for a, b in pairs if subsets.get(a) in _HELD_OUT and subsets.get(b) is Subset.TRAIN}
    )


def _origin(given: Mapping[int, Subset], *, from_file: bool, ignores_given: bool) -> Iterator[str]:
    source = "--split file" if from_file else "data"
    missing = [subset for subset in _HELD_OUT if subset not in given.values()]
    made = f"fmsd made one: 8:1:1 by class, with seed {SEED}"
    if ignores_given:
        yield f"The data's own split is set aside (--split {GIVEN} returns to it), and {made}"
    elif not given:
        yield f"The data has no split, so {made}"
    elif missing:
        yield f"The {source} has no {' or '.join(missing)} split of its own: taken from train"
    elif from_file:
        yield "The split is that of a --split file"


def _additions(
    samples: Sequence[Sample],
    given: Collection[int],
    old: Collection[int],
    spare: Collection[int],
    stored: Sequence[Split],
) -> Iterator[str]:
    keys = set().union(*(split.subsets for split in stored))
    if copies := sum(samples[index].key not in keys for index in old):
        yield f"Images saved again since the stored split, known by their looks: {copies:,}"
    if old and (new := len(samples) - len(old)):
        yield f"New images: {new:,}. The others keep their subsets where they can"
    elif given and (unlisted := len(samples) - len(given) - len(spare)):
        yield f"Labelled images in none of the given splits, added to train: {unlisted:,}"
    if spare:
        yield f"Good images in no given split, put with a twin or shared out: {len(spare):,}"


def _grouping(groups: Sequence[Group], given: Mapping[int, Subset], pattern: str) -> Iterator[str]:
    is_made = not set(given.values()).issuperset(_HELD_OUT)
    if is_made and (kept := [group for group in groups if len(group) > 1]):
        rule = f"by '{pattern}', or as" if pattern else "as"
        yield (
            f"Images kept together {rule} copies or near-identical shots: "
            f"{len(list(chain(*kept))):,}, in groups of up to {max(map(len, kept)):,}"
        )


def _check(dataset: Dataset, split: Split) -> None:
    for subset in Subset:
        if not any(sample.boxes for sample in dataset.on(split, subset)):
            cause = "".join(f" {kind}: {len(places):,}." for kind, places in split.leaks.items())
            groups = f" '{split.group_by}' may leave too few groups." if split.group_by else ""
            raise InputError(
                f"The {subset} split of {dataset.name} has no labelled defect.{cause}{groups} "
                f"Label its images, use --split {AFRESH}, or leave it out of the data. fmsd makes "
                "its own from ten different labelled images or more."
            )
