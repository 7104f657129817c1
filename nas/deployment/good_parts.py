"""Good parts that a finished run has not seen. Half set its threshold, and half test that."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ...results.analysis.trained import Trained
from ...results.store.records import Subset
from ..data.dataset import Sample
from ..data.good import read_good
from ..data.parallel import Track
from ..data.splits.known_images import KnownImages
from ..data.splits.near_duplicates import across, find_near_duplicates
from ..data.splits.stratified import grouped, stratified_split
from .scoring import Scorer, fused_network

_HALVES = {Subset.VAL: 1, Subset.TEST: 1}


@dataclass(frozen=True)
class GoodParts:
    samples: Mapping[Subset, Sequence[Sample]]
    known: int = 0  # that were in the run's data, and so are not added again

    @classmethod
    def of(cls, trained: Trained, folders: Sequence[str], track: Track) -> Self:
        if not folders:
            return cls({})
        workspace, known = trained.workspace, KnownImages(trained.workspace, track)
        read = read_good(folders, trained.protocol.pixel_range, track)
        given = [sample for _, sample in sorted({s.picture.digest: s for s in read}.items())]
        lineage = {each.split: each for each in workspace.lineage(trained.run)}
        splits = list(map(workspace.ledger.split_of, lineage.values()))
        old = {index for split in splits for index in known.subsets_in(split, given)}
        new = [sample for index, sample in enumerate(given) if index not in old]
        seen = [
            replace(sample, given_subset=split.subsets.get(sample.key))
            for split in (splits if new else ())
            if (recalled := known.recall(split))
            for sample in recalled.samples
        ]
        by_subset = defaultdict(list)
        for index, subset in sorted(_subsets(new, seen, track).items()) if new else ():
            by_subset[subset].append(new[index])
        return cls(dict(by_subset), len(old))

    def added_to(self, trained: Trained, scorer: Scorer, track: Track) -> Trained:
        found = {subset: scorer.evaluate(own, track) for subset, own in self.samples.items()}
        return replace(trained, more_good=found)

    def sentences(self) -> Iterator[str]:
        if self.samples:
            val, test = (len(self.samples.get(subset, ())) for subset in _HALVES)
            yield f"New good parts: {val:,} added to validation, and {test:,} to test."
        if self.known:
            yield f"Good parts that were in the run's data already: {self.known:,}."


def with_good_parts(
    trained: Trained, folders: Sequence[str], track: Track
) -> tuple[Trained, list[str]]:
    """With its detections in them, and what to tell the user. It loads weights only if need be."""
    said = list((parts := GoodParts.of(trained, folders, track)).sentences())
    if parts.samples:
        scorer = Scorer.in_torch(trained, fused_network(trained, "cpu", said.append))
        trained = parts.added_to(trained, scorer, track)
    return trained, said


def _subsets(new: list[Sample], old: list[Sample], track: Track) -> dict[int, Subset]:
    """Folders' names and look-alikes decide. A part tests only if all of these say so."""
    pairs = find_near_duplicates(new + old, track)
    hints = [{sample.given_subset} for sample in new]
    for index, other, _ in across(pairs, len(new)):
        hints[index].add(old[other].given_subset)
    settled, free = dict[int, Subset](), []
    for group in grouped(new, [pair for pair in pairs if max(pair[:2]) < len(new)]):
        if known := set().union(*(hints[index] for index in group)) - {None}:
            settled |= dict.fromkeys(group, Subset.TEST if known == {Subset.TEST} else Subset.VAL)
        else:
            free.append(group)
    return settled | stratified_split(new, free, _HALVES, settled)
