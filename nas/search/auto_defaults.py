"""What `auto` chooses where the user has not: its time, its bases, its runtime and its folds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...results.costs.frame_rates import Runtime
from ...results.store.records import SYNTHETIC, Subset
from ...search_spaces.auto import FROM_SCRATCH, USUAL_LEVELS, bases_for
from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.ladder import FOLDS
from ..data.splits.folds import defective_parts, folds_of
from ..experiment import Experiment

CORE_HOURS, LEAST_HOURS, GPU_HOURS, SYNTHETIC_HOURS = 2, 0.5, 1, 4 / 60
LEAST_PARTS, LEAST_PARTS_PER_CLASS = 16, 4  # with a defect, for a validation split to choose on


def with_runtime(experiment: Experiment) -> Experiment:
    """The one that would serve a detector on this machine."""
    return replace(experiment, runtime=Runtime.TORCH if experiment.devices.gpus else Runtime.ONNX)


def screening_folds(experiment: Experiment) -> int:
    """None where validation is large enough, or where the weights may know the training images."""
    dataset, split = experiment.dataset, experiment.split
    enough = max(LEAST_PARTS, LEAST_PARTS_PER_CLASS * len(dataset.classes))
    if experiment.pretrained.files or defective_parts(dataset, split, Subset.VAL) >= enough:
        return 0
    with suppress(InputError):  # There are too few parts even for folds.
        return len(folds_of(dataset, split, FOLDS))
    return 0


def usual_hours(experiment: Experiment) -> float:
    if experiment.dataset.source == SYNTHETIC:
        return SYNTHETIC_HOURS
    if experiment.devices.trains_on_gpus:
        return GPU_HOURS
    return max(CORE_HOURS / experiment.devices.slots, LEAST_HOURS)


def with_bases(
    experiment: Experiment, tell: Callable[[str], None] | None
) -> tuple[Experiment, list[str]]:
    """Those whose weights can be had. With no way to `tell` of a download, none is made."""
    pretrained, bases = experiment.pretrained, bases_for(experiment.protocol.settings)
    if pretrained.files:
        bases = [b for b in bases if pretrained.fits(Candidate.parse(f"{b}+levels:{USUAL_LEVELS}"))]
    elif experiment.dataset.source == SYNTHETIC:
        bases = [each for each in bases if each in FROM_SCRATCH]
    try:
        pretrained = pretrained.with_backbones(bases, tell)
    except InputError:
        pretrained = pretrained.with_backbones(bases, None)
        bases = [each for each in bases if each in FROM_SCRATCH or each in pretrained.backbones]
    if not bases:
        raise InputError(f"{pretrained.name} fits no base of auto. Name a --space for it.")
    return replace(experiment, pretrained=pretrained), bases
