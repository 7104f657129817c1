"""What else a user should know of a pick. It all rests on validation."""

from collections.abc import Iterator
from typing import NamedTuple

from ...search_spaces.rules import DataProfile
from ..store.records import Protocol, Run, Subset
from ..store.workspace import Workspace
from .front import DEFAULT_AXES
from .leaderboard import Leaderboard, Measured

POOR = 60  # mAP50, or AP50 for a class
SAVINGS = (2, 1.2)  # An alternative is so many times smaller or faster: the first, if any is.
USEFUL_SHARE = 0.5  # of the best score beside it, which an alternative must reach
STILL_GAINING = 1  # points of mAP50, between a run's last two validations
VISIBLE_DEFECT = 12  # pixels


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
    scores = [each.val.map50 for each in workspace.ledger.curve(run.id) if each.val]
    if len(scores) < 2 or scores[-1] - scores[-2] >= STILL_GAINING:
        yield "more --time, since it was still learning"
    by_class = zip(protocol.classes, run.scores_on(Subset.VAL).ap50, strict=True)
    weak = sorted((ap, name) for name, ap in by_class if ap is not None and ap < POOR)
    if weak:
        yield "more images of " + ", ".join(f"{name} (AP50 {ap:.0f})" for ap, name in weak[:3])
    imgsz = protocol.settings_for(run.candidate).imgsz
    if (pixels := data.small_defect * imgsz) < VISIBLE_DEFECT and imgsz < data.long_side:
        yield f"an imgsz above {imgsz}, where small defects are only {pixels:.0f} px across"
    yield "checking the labels with 'fmsd data --sheet'"
