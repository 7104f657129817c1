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
from ..data.dealing import families
from ..data.kinship import Tie, find_kin
from ..data.progress import Track
from ..data.readers import read_dataset
from .held_out import training_data
from .runner import Runner


@dataclass(frozen=True, kw_only=True)
class Validation:
    dataset: Dataset
    images: int  # that were scored
    trained_on: int  # and so left out
    chose_by: int  # scored, though the best epoch and the threshold were chosen on them
    saw_training_data: bool  # without which only copies with the same bytes are found
    unknown_classes: list[str]
    scores: Scores
    inspection: Inspection


def validate(
    trained: Trained, source: str, *, min_recall: float | None, device: torch.device, track: Track
) -> Validation:
    runner, threshold = Runner.of(trained, device), trained.threshold(min_recall)
    dataset, known = read_dataset(source, track, runner.white_levels), runner.classes
    unknown = [name for name in dataset.classes if name not in known]
    if len(unknown) == len(dataset.classes):
        raise InputError(
            f"Classes are matched by name, and the model knows none of {', '.join(unknown)}. "
            f"Its own are {', '.join(known)}."
        )
    seen, originals = trained.workspace.images_trained_on(trained.run), []
    with suppress(InputError):
        own = training_data(trained.protocol, None, track)
        originals = [each for each in _relabelled(own, known) if each.picture.digest in seen]
    samples = [each for each in _relabelled(dataset, known) if each.picture.digest not in seen]
    samples = _without_copies(samples, originals, track)
    if not any(box.label < len(known) for sample in samples for box in sample.boxes):
        raise InputError(f"Every image of the model's classes in {source} was trained on.")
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
        saw_training_data=bool(originals),
        unknown_classes=unknown,
        scores=score(of_known, len(known)),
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


def _without_copies(samples: list[Sample], originals: list[Sample], track: Track) -> list[Sample]:
    """Exporting a dataset again often saves its images again, with other bytes."""
    if not (samples and originals):
        return samples
    together = samples + originals
    copies = families(len(together), find_kin(together, track), Tie.COPY)
    unseen = (group for group in copies if max(group) < len(samples))
    return [samples[index] for group in unseen for index in group]
