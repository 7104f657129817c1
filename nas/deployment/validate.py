"""A model's scores on labelled data other than its own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...results.evaluation import Evaluation, Floats
from ...results.inspection import Inspection
from ...results.metrics import score
from ...results.records import Scores, Side
from ...results.trained import Trained
from ...search_spaces.errors import InputError
from ..data.dataset import Dataset, Sample
from ..data.kinship import Tie, find_kin
from ..data.progress import Track
from ..data.readers import read_dataset
from .held_out import training_data
from .runner import Runner

_SEEN = {Tie.COPY, Tie.DEFECTS}


@dataclass(frozen=True, kw_only=True)
class Validation:
    dataset: Dataset
    images: int  # that were scored
    trained_on: int  # and so left out
    chose_by: int  # scored, though the best epoch and the threshold were chosen on them
    look_alikes: int  # of training images, scored
    unseen_originals: int  # training images not at hand, whose copies only the same bytes betray
    unknown_classes: list[str]
    scores: Scores | None  # where there is a box of a known class
    inspection: Inspection


def validate(
    trained: Trained, source: str, *, min_recall: float | None, device: torch.device, track: Track
) -> Validation:
    runner, threshold = Runner.of(trained, device), trained.threshold(min_recall)
    dataset = read_dataset(source, track, runner.white_levels, needs_boxes=False)
    known = runner.classes
    unknown = [name for name in dataset.classes if name not in known]
    if unknown and len(unknown) == len(dataset.classes):
        raise InputError(
            f"Classes are matched by name, and the model knows none of {', '.join(unknown)}. "
            f"Its own are {', '.join(known)}."
        )
    seen, given = trained.workspace.images_trained_on(trained.run), _relabelled(dataset, known)
    at_hand = list(given)
    with suppress(InputError):
        at_hand += _relabelled(training_data(trained.protocol, None, track), known)
    originals = {each.picture.digest: each for each in at_hand if each.picture.digest in seen}
    others = [each for each in given if each.picture.digest not in seen]
    ties = _ties_to(others, list(originals.values()), track)
    samples = [each for each, own in zip(others, ties, strict=True) if not own & _SEEN]
    if not samples:
        raise InputError(f"The model has trained on every image in {source}.")
    digests = [sample.picture.digest for sample in samples]
    truths: list[Floats] = [np.array(sample.boxes, float).reshape(-1, 5) for sample in samples]
    found = list(runner.for_scoring([sample.picture for sample in samples], track))
    of_known = Evaluation.match(digests, [rows[rows[:, 0] < len(known)] for rows in truths], found)
    chosen_on = trained.workspace.ledger.split_of(trained.protocol).digests(Side.VAL)
    return Validation(
        dataset=dataset,
        images=len(samples),
        trained_on=len(dataset.samples) - len(samples),
        chose_by=sum(digest in chosen_on for digest in digests),
        look_alikes=sum(bool(own) and not own & _SEEN for own in ties),
        unseen_originals=len(seen) - len(originals),
        unknown_classes=unknown,
        scores=score(of_known, len(known)) if len(of_known.truth_label) else None,
        # A part with a defect of an unknown class is still defective.
        inspection=Inspection.of(Evaluation.match(digests, truths, found), threshold),
    )


def _relabelled(dataset: Dataset, known: Sequence[str]) -> list[Sample]:
    """With the model's labels, and one more for all the classes that it does not know."""
    labels = [known.index(name) if name in known else len(known) for name in dataset.classes]
    return [
        replace(each, boxes=tuple(sorted(b._replace(label=labels[b.label]) for b in each.boxes)))
        for each in dataset.samples
    ]


def _ties_to(samples: list[Sample], originals: list[Sample], track: Track) -> list[set[Tie]]:
    """Exporting a dataset again often saves its images again, with other bytes."""
    ties: list[set[Tie]] = [set() for _ in samples]
    for *pair, tie in find_kin(samples + originals, track) if samples and originals else ():
        if min(pair) < len(samples) <= max(pair):
            ties[min(pair)].add(Tie(tie))
    return ties
