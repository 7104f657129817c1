"""What `auto` saw in the data, and what it will try."""

from collections.abc import Iterator

from ...nas.execution.plan import AutoPlan
from ...search_spaces.rules import DataProfile
from ..render.words import count, duration, listed


def auto_starts(plan: AutoPlan) -> Iterator[str]:
    for base in plan.space.bases:
        if address := plan.experiment.pretrained.pending_download(base):
            yield f"The weights for {base} will be downloaded from {address}"
    if lacking := plan.bases_without_weights:
        yield (
            f"The weights of {listed(lacking)} could not be downloaded, so it does without. From "
            "scratch, a network needs about three times as long for the same accuracy. "
            f"'fmsd train {lacking[0]}' says how to get them"
        )


def auto_work(plan: AutoPlan) -> Iterator[tuple[str, str]]:
    chosen = ", since no --time was given" if plan.is_time_chosen else ""
    yield "Defects", _defects(plan.experiment.profile)
    yield "Space", _space(plan)
    yield "Time", f"{duration(plan.allowed)}{chosen}"
    for number, line in enumerate(_runs(plan)):
        yield "" if number else "Runs", line


def _defects(data: DataProfile) -> str:
    shares = data.small_defect, data.median_defect, data.large_defect
    small, usual, large = (round(each * data.long_side) for each in shares)
    return (
        f"{data.training_boxes:,} to learn from, in images about {data.long_side:,.0f} px long. "
        f"Small ones are {small} px across, usual ones {usual} px long, and large ones {large} px"
    )


def _space(plan: AutoPlan) -> str:
    options, usual = plan.space.options, plan.experiment.protocol.settings.imgsz
    sizes = sorted(int(each or usual) for each in options.get("imgsz", [""]))
    return (
        f"{listed(plan.space.bases)}, at {listed(map(str, sizes))} px. Levels, width, some of the "
        "papers' blocks and some settings vary too"
    )


def _runs(plan: AutoPlan) -> Iterator[str]:
    ladder = plan.ladder
    if not ladder.rungs:
        length = count(ladder.first_epochs, "epoch")
        yield f"up to {ladder.trials} of {length}, then the best of them for the rest of the time"
    for rung in ladder.rungs:
        yield f"{len(rung.runs)} of {count(rung.epochs, 'epoch')}, as chosen before"
    if ladder.folds:
        yield (
            "The validation split is too small to choose on, so the folds choose. Their winner "
            "trains on the usual split"
        )
    if plan.lacks_papers:
        yield (
            "FMSD-YOLO12 and SCD-YOLO are left out, as they would take too long. More --time adds "
            "them, unless --weights has none for them"
        )
