"""Runs that have learnt nothing. They have scores, but nothing may be concluded from them."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from ..store.records import Run, Status, Subset

MIN_MAP50 = 5.0  # On validation. Boxes placed by chance stay below this.
REMEDY = "Train for more epochs or at a larger imgsz, or check the labels with 'fmsd data --sheet'."


def learnt_nothing(*runs: Run) -> bool:
    """For finished runs of one candidate, on average."""
    return fmean(run.scores_on(Subset.VAL).map50 for run in runs) < MIN_MAP50


def learning_warnings(runs: Iterable[Run]) -> list[str]:
    done = [run for run in runs if run.status is Status.DONE]
    if not (idle := list(filter(learnt_nothing, done))):
        return []
    cause = f"validation mAP50 is below {MIN_MAP50:g}"
    return [f"{_subject(idle, len(done))} learnt nothing: {cause}. {REMEDY}"]


def _subject(idle: Sequence[Run], runs: int) -> str:
    if len(idle) == 1:
        return f"Run {idle[0].id} of {idle[0].candidate}"
    return f"All {runs:,} runs" if len(idle) == runs else f"{len(idle):,} of {runs:,} runs"
