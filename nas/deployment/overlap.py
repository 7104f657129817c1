"""Which of some images a model has seen, so that they would make its score too high."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ...results.analysis.trained import Trained
from ...results.store.records import Subset
from ..data.dataset import Dataset, Sample
from ..data.parallel import Track
from ..data.splits.known_images import KnownImages
from ..data.splits.near_duplicates import Likeness, across, find_near_duplicates
from .onnx_file import Card, short_hash

_SEEN = {Likeness.COPY, Likeness.DEFECTS}


@dataclass
class Overlap:
    """What some samples have in common with the images that made a model."""

    used: dict[int, Subset] = field(default_factory=dict)
    alike: set[int] = field(default_factory=set)
    unseen_originals: int = 0

    @classmethod
    def with_file(cls, card: Card, dataset: Dataset) -> Self:
        uses = dict.fromkeys(card.chose_by, Subset.VAL) | dict.fromkeys(
            card.trained_on, Subset.TRAIN
        )
        found = (uses.get(short_hash(sample.picture.digest)) for sample in dataset.samples)
        return cls({index: subset for index, subset in enumerate(found) if subset})

    @classmethod
    def with_run(cls, trained: Trained, samples: list[Sample], track: Track) -> Self:
        chose_by = set(trained.with_more_good(Subset.VAL).image_digests)
        workspace = trained.workspace
        overlap = cls(
            {i: Subset.VAL for i, s in enumerate(samples) if s.picture.digest in chose_by}
        )
        known = KnownImages(workspace, track)
        lineage = {(p.split, p.trains_on): p for p in workspace.lineage(trained.run)}
        for protocol in lineage.values():
            split = workspace.ledger.split_of(protocol)
            for index, subset in known.subsets_in(split, samples).items():
                if subset in protocol.trains_on:
                    overlap.used[index] = Subset.TRAIN
                elif subset is Subset.VAL and split.key == trained.protocol.split:
                    overlap.used.setdefault(index, subset)
            recalled = known.recall(split)
            originals = [
                each
                for each in (relabelled(recalled, trained.protocol.classes) if recalled else ())
                if split.subsets.get(each.key) in protocol.trains_on
            ]
            learnt = set().union(*map(split.digests, protocol.trains_on))
            overlap.unseen_originals += len(learnt - {each.picture.digest for each in originals})
            rest = [index for index in range(len(samples)) if index not in overlap.used]
            links = _links_to([samples[index] for index in rest], originals, track)
            for index, ties in zip(rest, links, strict=True):
                if ties & _SEEN:
                    overlap.used[index] = Subset.TRAIN
                elif ties:
                    overlap.alike.add(index)
        return overlap


def relabelled(dataset: Dataset, known: Sequence[str]) -> list[Sample]:
    """With the model's labels, and one more for all the classes that it does not know."""
    labels = [known.index(name) if name in known else len(known) for name in dataset.classes]
    return [
        replace(each, boxes=tuple(sorted(b._replace(label=labels[b.label]) for b in each.boxes)))
        for each in dataset.samples
    ]


def _links_to(samples: list[Sample], originals: list[Sample], track: Track) -> list[set[Likeness]]:
    """Exporting a dataset again often saves its images again, with other bytes."""
    ties: list[set[Likeness]] = [set() for _ in samples]
    pairs = find_near_duplicates(samples + originals, track) if samples and originals else ()
    for index, _, link in across(pairs, len(samples)):
        ties[index].add(link)
    return ties
