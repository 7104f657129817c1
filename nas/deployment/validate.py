"""A model's scores on labelled data other than its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ...results.analysis.selection import Trained
from ...results.metrics.average_precision import score
from ...results.metrics.matching import Evaluation, Floats
from ...results.metrics.thresholds import Inspection
from ...results.store.records import Scores, Subset
from ...search_spaces.errors import InputError
from ..data.dataset import Dataset, Sample
from ..data.load import read_dataset
from ..data.parallel import Track
from ..data.splits.known_images import KnownImages
from ..data.splits.near_duplicates import Likeness, find_near_duplicates
from .model import DeployedModel

_SEEN = {Likeness.COPY, Likeness.DEFECTS}


@dataclass(frozen=True, kw_only=True)
class Validation:
    dataset: Dataset
    images: int  # that were scored
    trained_on: int  # and so left out
    chose_by: int  # left out too, as the best epoch and the threshold were chosen on them
    look_alikes: int  # of training images, scored
    unseen_originals: int  # training images not at hand, whose copies only the same bytes betray
    unknown_classes: list[str]
    scores: Scores | None  # where there is a box of a known class
    inspection: Inspection


def validate(
    trained: Trained, source: str, *, min_recall: float | None, device: str, track: Track
) -> Validation:
    dataset = read_dataset(source, track, trained.protocol.pixel_range, needs_boxes=False)
    model = DeployedModel.of(trained, device, min_recall)
    known = model.classes
    unknown = [name for name in dataset.classes if name not in known]
    if unknown and len(unknown) == len(dataset.classes):
        raise InputError(
            f"Classes are matched by name, and the model knows none of {', '.join(unknown)}. "
            f"Its own are {', '.join(known)}."
        )
    given = _relabelled(dataset, known)
    overlap = _Overlap.of(trained, given, track)
    samples = [each for index, each in enumerate(given) if index not in overlap.used]
    if not samples:
        raise InputError(f"The model has trained or been validated on every image in {source}.")
    digests = [sample.picture.digest for sample in samples]
    truths: list[Floats] = [np.array(sample.boxes, float).reshape(-1, 5) for sample in samples]
    found = model.for_scoring([sample.picture for sample in samples], dataset.most_boxes, track)
    of_known = Evaluation.match(digests, [rows[rows[:, 0] < len(known)] for rows in truths], found)
    uses = Counter(overlap.used.values())
    return Validation(
        dataset=dataset,
        images=len(samples),
        trained_on=uses[Subset.TRAIN],
        chose_by=uses[Subset.VAL],
        look_alikes=len(overlap.alike - overlap.used.keys()),
        unseen_originals=overlap.unseen_originals,
        unknown_classes=unknown,
        scores=score(of_known, len(known)) if len(of_known.truth_label) else None,
        # A part with a defect of an unknown class is still defective.
        inspection=Inspection.of(Evaluation.match(digests, truths, found), model.threshold),
    )


@dataclass
class _Overlap:
    """What some samples have in common with the images that made a model."""

    used: dict[int, Subset] = field(default_factory=dict)
    alike: set[int] = field(default_factory=set)
    unseen_originals: int = 0

    @classmethod
    def of(cls, trained: Trained, samples: list[Sample], track: Track) -> Self:
        workspace, overlap = trained.workspace, cls()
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
                for each in (_relabelled(recalled, trained.protocol.classes) if recalled else ())
                if split.subsets.get(each.key) in protocol.trains_on
            ]
            learnt = set().union(*map(split.digests, protocol.trains_on))
            overlap.unseen_originals += len(learnt - {each.picture.digest for each in originals})
            for index, ties in enumerate(_links_to(samples, originals, track)):
                if ties & _SEEN:
                    overlap.used[index] = Subset.TRAIN
                elif ties:
                    overlap.alike.add(index)
        return overlap


def _relabelled(dataset: Dataset, known: Sequence[str]) -> list[Sample]:
    """With the model's labels, and one more for all the classes that it does not know."""
    labels = [known.index(name) if name in known else len(known) for name in dataset.classes]
    return [
        replace(each, boxes=tuple(sorted(b._replace(label=labels[b.label]) for b in each.boxes)))
        for each in dataset.samples
    ]


def _links_to(samples: list[Sample], originals: list[Sample], track: Track) -> list[set[Likeness]]:
    """Exporting a dataset again often saves its images again, with other bytes."""
    ties: list[set[Likeness]] = [set() for _ in samples]
    for *pair, link in (
        find_near_duplicates(samples + originals, track) if samples and originals else ()
    ):
        if min(pair) < len(samples) <= max(pair):
            ties[min(pair)].add(Likeness(link))
    return ties
