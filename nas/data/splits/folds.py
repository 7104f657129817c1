"""Cross-validation: each image that does not test validates in one fold, and trains in the rest."""

from collections.abc import Sequence
from dataclasses import replace

from ....results.store.records import Split, Subset
from ....search_spaces.errors import InputError
from ..dataset import Dataset, Sample
from .stratified import Group, stratified_split


def folds_of(dataset: Dataset, split: Split, count: int) -> list[Split]:
    """They keep the split's groups whole and its test images apart, and are stratified as it is."""
    samples, left = dataset.samples, _groups(dataset, split, Subset.TRAIN, Subset.VAL)
    training = {samples[index].key: Subset.TRAIN for group in left for index in group}
    folds = []
    for later in reversed(range(count)):
        own = left
        if later:
            dealt = stratified_split(samples, left, {Subset.TRAIN: later, Subset.VAL: 1}, {})
            own = [group for group in left if dealt[group[0]] is Subset.VAL]
            left = [group for group in left if dealt[group[0]] is Subset.TRAIN]
        if not any(_is_defective(samples, group) for group in own):
            parts = defective_parts(dataset, split, Subset.TRAIN, Subset.VAL)
            raise InputError(
                f"One of {count} folds would have no labelled defect: outside its test split, "
                f"{dataset.name} shows only {parts} different defective parts. Use fewer folds."
            )
        validating = {samples[index].key: Subset.VAL for group in own for index in group}
        folds.append(replace(split, subsets={**split.subsets, **training, **validating}))
    return folds


def defective_parts(dataset: Dataset, split: Split, *subsets: Subset) -> int:
    """All the shots of one part count as one."""
    return sum(_is_defective(dataset.samples, each) for each in _groups(dataset, split, *subsets))


def _groups(dataset: Dataset, split: Split, *subsets: Subset) -> list[Group]:
    found: dict[str, Group] = {}
    for index, sample in enumerate(dataset.samples):
        if split.subsets.get(sample.key) in subsets:
            found.setdefault(split.group_of(sample.key), []).append(index)
    return list(found.values())


def _is_defective(samples: Sequence[Sample], group: Group) -> bool:
    return any(samples[index].boxes for index in group)
