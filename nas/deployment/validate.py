"""A model's scores on labelled data other than its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ...results.analysis.trained import Trained
from ...results.analysis.warnings import learning_warnings
from ...results.metrics.average_precision import score
from ...results.metrics.inspection import TradeOff
from ...results.metrics.thresholds import NO_AIM, Aim, Threshold
from ...results.store.records import PixelRange, Scores, Subset
from ...search_spaces.errors import InputError
from ..data.dataset import Dataset
from ..data.good import with_good
from ..data.load import read_dataset
from ..data.parallel import Track, threads_for_each
from .good_parts import GoodParts
from .onnx_file import ExportedFile
from .overlap import Overlap, relabelled
from .scoring import Scorer, fused_network, matched


class Model(NamedTuple):
    run_id: str
    architecture: str | None  # A file of release 0.1 does not say.
    seed: int | None
    classes: Sequence[str]
    warnings: Sequence[str]
    file: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Validation:
    model: Model
    dataset: Dataset
    images: int  # that were scored
    trained_on: int  # These are left out.
    chose_by: int  # These chose the epoch and the threshold, so they are left out too.
    look_alikes: int  # of training images, scored
    unseen_originals: int  # training images not at hand, whose copies only the same bytes betray
    unknown_classes: list[str]
    scores: Scores | None  # where there is a box of a known class
    trade_off: TradeOff


def validate(
    model: Trained | Path,
    source: str | None,
    good: Sequence[str],
    aim: Aim,
    device: str,
    track: Track,
) -> Validation:
    if isinstance(model, Trained):
        return _of_run(model, source, good, aim, device, track)
    if aim != NO_AIM:
        raise InputError(
            f"An exported file has its threshold. For {aim.options[0]}, export the model again."
        )
    return _of_file(ExportedFile.read(model), source, good, device, track)


def _of_run(
    trained: Trained, source: str | None, good: Sequence[str], aim: Aim, device: str, track: Track
) -> Validation:
    """Good parts are scored. Where the aim needs some, half of them set the threshold instead."""
    classes, warnings = trained.protocol.classes, learning_warnings([trained.run])
    dataset = _read(source, good, classes, trained.protocol.pixel_range, track)
    scorer = Scorer.in_torch(trained, fused_network(trained, device, warnings.append))
    if aim.max_false_rejects is not None:
        trained = GoodParts.of(trained, good, track).added_to(trained, scorer, track)
    threshold = trained.threshold(aim)
    overlap = Overlap.with_run(trained, relabelled(dataset, classes), track)
    model = Model(trained.run.id, str(trained.run.candidate), trained.run.seed, classes, warnings)
    return _validated(model, dataset, overlap, scorer, threshold, track)


def _of_file(
    file: ExportedFile, source: str | None, good: Sequence[str], device: str, track: Track
) -> Validation:
    card = file.card
    dataset = _read(source, good, card.classes, card.pixel_range, track)
    session = file.session(threads_for_each(len(dataset.samples)), device)
    scorer, overlap = Scorer.in_onnx_runtime(session, card), Overlap.with_file(card, dataset)
    unlisted = f"{file.path} does not list the images that it trained on, so none is left out."
    warnings = [*file.warnings, *([] if card.trained_on else [unlisted])]
    model = Model(card.run, card.architecture, card.seed, card.classes, warnings, file.path)
    return _validated(model, dataset, overlap, scorer, card.threshold, track)


def _read(
    source: str | None, good: Sequence[str], known: Sequence[str], scale: PixelRange, track: Track
) -> Dataset:
    if source is not None:
        dataset = read_dataset(source, track, scale, needs_boxes=False)
    elif good:
        name = Path(good[0]).resolve().name
        dataset = Dataset(name=name, source=good[0], classes=(), samples=(), pixel_range=scale)
    else:
        raise InputError("Name labelled images with --data, or good parts with --good, or both.")
    if dataset.classes and not set(dataset.classes) & set(known):
        raise InputError(
            "Classes are matched by name, and the model knows none of "
            f"{', '.join(dataset.classes)}. Its own are {', '.join(known)}."
        )
    return with_good(dataset, good, track)


def _validated(
    model: Model,
    dataset: Dataset,
    overlap: Overlap,
    scorer: Scorer,
    threshold: Threshold,
    track: Track,
) -> Validation:
    known = model.classes
    samples = [s for i, s in enumerate(relabelled(dataset, known)) if i not in overlap.used]
    if not samples:
        raise InputError(
            f"The model has trained or been validated on every image in {dataset.source}."
        )
    found = scorer.with_room_for(dataset.most_boxes).detect(samples, track)
    of_known = matched(
        [replace(s, boxes=tuple(b for b in s.boxes if b.label < len(known))) for s in samples],
        found,
    )
    uses = Counter(overlap.used.values())
    return Validation(
        model=model,
        dataset=dataset,
        images=len(samples),
        trained_on=uses[Subset.TRAIN],
        chose_by=uses[Subset.VAL],
        look_alikes=len(overlap.alike - overlap.used.keys()),
        unseen_originals=overlap.unseen_originals,
        unknown_classes=[name for name in dataset.classes if name not in known],
        scores=score(of_known, len(known)) if len(of_known.truth_label) else None,
        # A part with a defect of an unknown class is still defective.
        trade_off=TradeOff.of(matched(samples, found), threshold, scorer.predictor.settings.conf),
    )
