"""What else a user should know of a pick. It all rests on validation."""

from collections.abc import Iterator
from typing import NamedTuple

from ...search_spaces.rules import DataProfile
from ..metrics.defect_sizes import recall_by_size
from ..metrics.label_errors import suspects
from ..metrics.thresholds import FEWEST_GOOD, Threshold
from ..store.records import Protocol, Run, Subset
from ..store.workspace import Workspace
from .front import DEFAULT_AXES
from .leaderboard import Leaderboard, Measured
from .trained import Trained

POOR = 60  # mAP50, or AP50 for a class
SAVINGS = (2, 1.2)  # An alternative is so many times smaller or faster: the first, if any is.
USEFUL_SHARE = 0.5  # of the best score beside it, which an alternative must reach
STILL_GAINING = 1  # points of mAP50, between a run's last two validations
VISIBLE_DEFECT = 12  # pixels
MANY_FALSE_REJECTS = 10  # percent
WEAK_CLASS = 5  # points of AP50 below the mean


class Alternative(NamedTuple):
    entry: Measured
    run: Run


def alternative_to(picked: Measured, board: Leaderboard) -> Measured | None:
    """The most accurate that is clearly smaller or faster."""

    def saves(entry: Measured, times: float) -> bool:
        figures = ((entry.on(axis), picked.on(axis), axis.sign) for axis in DEFAULT_AXES)
        return any(own and its and (own / its) ** sign >= times for own, its, sign in figures)

    usable = [each for each in board.entries if not (each.over or each.learnt_nothing)]
    useful = [each for each in usable if each.accuracy >= USEFUL_SHARE * usable[0].accuracy]
    return next((each for times in SAVINGS for each in useful if saves(each, times)), None)


def advice(workspace: Workspace, protocol: Protocol, run: Run, data: DataProfile) -> list[str]:
    """Empty unless the result is poor."""
    score = run.scores_on(Subset.VAL).map50
    if score >= POOR:
        return []
    remedies = "; ".join(_remedies(workspace, protocol, run, data))
    return [
        f"This is a poor detector: its validation mAP50 is {score:.1f}. What may help: {remedies}."
    ]


def _remedies(
    workspace: Workspace, protocol: Protocol, run: Run, data: DataProfile
) -> Iterator[str]:
    if _is_still_learning(workspace, run):
        yield "more --time, since it was still learning"
    if weak := [each for each in _weakest(protocol, run) if each[0] < POOR]:
        yield "more images of " + ", ".join(f"{name} (AP50 {ap:.0f})" for ap, name in weak[:3])
    imgsz = protocol.settings_for(run.candidate).imgsz
    if (pixels := data.small_defect * imgsz) < VISIBLE_DEFECT and imgsz < data.long_side:
        yield f"an imgsz above {imgsz}, where small defects are only {pixels:.0f} px across"
    yield "checking the labels with 'fmsd data --sheet'"


def next_steps(trained: Trained, threshold: Threshold) -> Iterator[str]:
    """What would help a line, the most useful first."""
    run, validation = trained.run, trained.with_more_good(Subset.VAL)
    outcome = trained.trade_off(Subset.VAL, threshold).chosen
    if not (rejects := outcome.false_rejects) or rejects.images < FEWEST_GOOD:
        yield "Add images of good parts with --good PATH. The threshold then allows for them."
    elif rejects.percent > MANY_FALSE_REJECTS or threshold.is_raised:
        yield "Train with more good parts (--good PATH), since it takes some of them for defective."
    smallest, *others = recall_by_size(validation, trained.box_threshold)
    if others and smallest.recall.high < max(each.recall.low for each in others):
        yield (
            f"Show small defects with more pixels, by a larger imgsz or a closer camera. Of those "
            f"up to {smallest.largest} px across, it finds only {smallest.recall.percent:.0f}%."
        )
    (ap, name), *better = _weakest(trained.protocol, run)
    if better and run.scores_on(Subset.VAL).map50 - ap >= WEAK_CLASS:
        yield f"Add labelled images of {name}, its weakest class (validation AP50 {ap:.0f})."
    if _is_still_learning(trained.workspace, run):
        yield "Search with more --time, since it was still learning when it stopped."
    if doubtful := suspects(validation):
        yield f"Check the labels: the model doubts {len(doubtful):,} validation boxes."
    yield "Add labelled images that show parts and lighting unlike those that you have."


def _is_still_learning(workspace: Workspace, run: Run) -> bool:
    scores = [each.val.map50 for each in workspace.ledger.curve(run.id) if each.val]
    return len(scores) < 2 or scores[-1] - scores[-2] >= STILL_GAINING


def _weakest(protocol: Protocol, run: Run) -> list[tuple[float, str]]:
    """Each class's validation AP50 and its name, the lowest first."""
    by_class = zip(protocol.classes, run.scores_on(Subset.VAL).ap50, strict=True)
    return sorted((ap, name) for name, ap in by_class if ap is not None)
