"""What a training command is about to do."""

from collections.abc import Iterator

from rich import filesize
from rich.table import Table as RichTable

from ...nas.devices import Devices, hardware_name
from ...nas.execution.plan import AutoPlan, DryRun, GridPlan, Plan, SearchPlan
from ...nas.experiment import Experiment
from ...results.published.departures import departures, start_unlike_the_paper
from ...results.published.tables import paper_name
from ...results.store.records import SYNTHETIC, Subset
from ...search_spaces.bases import inspected
from ...search_spaces.candidate import Candidate
from ..render.console import stderr
from ..render.table import Column, Table
from ..render.words import (
    count,
    describe,
    describe_input,
    describe_recipe,
    describe_repeats,
    duration,
    listed,
)
from .auto_plan import auto_starts, auto_work
from .data import data_notes

Line = tuple[str, str]  # a heading, which may be empty, and its text


def print_plan(plan: Plan, allowed: float | None) -> None:
    """`allowed` is the time that the user gave."""
    experiment = plan.experiment
    dataset, protocol = experiment.dataset, experiment.protocol
    subsets = " / ".join(f"{len(experiment.on(s)):,} {s}" for s in Subset)
    good = " / ".join(f"{sum(not each.boxes for each in experiment.on(s)):,} {s}" for s in Subset)
    generated = " (generated; use --data for your own)" if dataset.source == SYNTHETIC else ""
    lines = [
        ("Data", f"{dataset.name}{generated}: {count(len(dataset.classes), 'class', 'classes')}"),
        ("", f"{subsets} images"),
        *([("", f"Good parts among them: {good}")] if dataset.good else []),
        *(("", line) for line in data_notes(dataset, experiment.split)),
        *(("", line) for line in _folds(experiment)),
        ("Recipe", describe_recipe(protocol)),
        ("", describe_input(protocol.settings)),
        *(("", line) for line in (*_tiling(plan), *_starts(plan))),
        ("Device", f"{_where(experiment.devices, plan.at_once)}, {protocol.precision}"),
        *(("", line) for line in experiment.devices.notes),
        ("Workspace", f"{experiment.workspace.root}, protocol {protocol.key}"),
        *_work(plan),
        *_time_and_disk(plan, allowed),
    ]
    grid = RichTable.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row(*line)
    stderr.print(grid, "")


def dry_run_table(dry_run: DryRun) -> Table:
    plans, to_propose = dry_run
    unnamed = f"Optuna will propose {to_propose} more as results come in."
    settings = {"settings": plans[0].experiment.protocol.settings.model_dump()}
    return Table(
        title=f"Planned runs on {listed(describe(plan.experiment.protocol) for plan in plans)}",
        columns=[
            Column("architecture", "architecture"),
            Column("seed", "seed", str),
            Column("cached", "cached"),
        ],
        rows=[
            {
                "architecture": str(candidate),
                "paper": paper_name(candidate),
                "seed": seed,
                "cached": (candidate, seed) not in plan.missing,
                "protocol": plan.experiment.protocol.key,
            }
            for plan in plans
            for candidate, seed in plan.wanted
        ],
        notes=[unnamed] if to_propose else [],
        facts={"to_propose": to_propose} | (settings if len(plans) == 1 else {}),
    )


def _folds(experiment: Experiment) -> Iterator[str]:
    if folds := experiment.folds:
        sizes = (f"{len(experiment.dataset.on(each, Subset.VAL)):,}" for each in folds)
        yield (
            f"Train and val are divided into folds of {listed(sizes)} images. A run validates on "
            "one, and trains on the others"
        )


def _work(plan: Plan) -> Iterator[Line]:
    if isinstance(plan, SearchPlan | AutoPlan):
        if plan.goal.limits.given:
            yield "Limits", str(plan.goal.limits)
        yield from _search_work(plan) if isinstance(plan, SearchPlan) else auto_work(plan)
        return
    if isinstance(plan, GridPlan):
        sizes = (f"{grid.name} ({count(len(grid.candidates), 'network')})" for grid in plan.grids)
        repeats = describe_repeats(plan.seeds, plan.experiment.settings.folds)
        yield "Grid", f"{listed(sizes)}, with {repeats}"
        sources = filter(None, (grid.published for grid in plan.grids))
        lines = (line for each in sources for line in departures(each, plan.experiment.protocol))
        yield from (("", line) for line in dict.fromkeys(lines))
    yield "Runs", f"{len(plan.missing)} to train, {len(plan.wanted) - len(plan.missing)} to reuse"


def _search_work(plan: SearchPlan) -> Iterator[Line]:
    limits, target = plan.goal.limits, plan.goal.target
    if target:
        yield "Target", f"{target.runtime} on {target.hardware}"
    proposed = f" (Optuna proposes {plan.to_propose} of them)" if plan.to_propose else ""
    within = " within the limits" if limits.given else ""
    exhausted = f"; the space holds no more{within}" if plan.exhausts_space else ""
    if plan.short_runs:
        length = count(plan.short_epochs, "epoch")
        yield "Short runs", f"{plan.short_runs} of {length}, from which {plan.to_promote} go on"
    yield "Runs", f"{plan.to_screen} to train{proposed}, {len(plan.reused)} to reuse{exhausted}"
    if plan.to_confirm:
        seeds = count(plan.fresh_seeds, "fresh seed")
        yield "", f"then up to {plan.to_confirm} to confirm the finalists, on {seeds}"


def _time_and_disk(plan: Plan, allowed: float | None) -> Iterator[Line]:
    if isinstance(plan, AutoPlan) or not any(plan.phases):
        return
    if plan.estimate is None or (seconds := plan.seconds) is None:
        yield "Time", "estimated once the first epoch has run"
        return
    basis = "a few timed steps" if plan.estimate.from_timed_steps else "earlier runs"
    cut = f"; it will do what fits in {duration(allowed)}" if allowed and allowed < seconds else ""
    yield (
        "Time",
        f"about {duration(seconds)} if every run uses all its epochs, going by {basis}{cut}",
    )
    yield "Disk", f"about {filesize.decimal(int(plan.disk_bytes), precision=1)}"


def _tiling(plan: Plan) -> Iterator[str]:
    workloads = [plan.experiment.protocol.workload(each) for each in plan.candidates]
    if tiled := [each for each in workloads if each.passes > 1]:
        most = max(tiled, key=lambda each: each.passes)
        who = "It sees" if len(set(workloads)) == 1 else "Some networks see"
        yield f"{who} an image as {most.passes:,} overlapping tiles of {most.input} px"


def _starts(plan: Plan) -> Iterator[str]:
    has_yolo = not all(inspected(each.base).backbone for each in plan.candidates)
    if has_yolo and (unlike := start_unlike_the_paper(plan.experiment.protocol)):
        yield unlike
    if isinstance(plan, AutoPlan):
        yield from auto_starts(plan)
        return
    for candidate, start in plan.starts().items():
        if isinstance(start, str):
            yield f"The weights for {candidate} will be downloaded from {start}"
        else:
            source = "" if plan.experiment.pretrained.files else _source_of(candidate)
            yield f"{start:.0%} of {candidate} is loaded{source}"


def _source_of(candidate: Candidate) -> str:
    return f" from {'ImageNet' if inspected(candidate.base).backbone else 'COCO'} weights"


def _where(devices: Devices, at_once: int) -> str:
    if cluster := devices.cluster:
        kind = "GPUs" if devices.trains_on_gpus else "cores"
        return (
            f"{count(at_once, 'run')} at once on the {kind} "
            f"of {count(len(cluster.nodes), 'node')} at {cluster.address}, "
            f"with FPS timed here on {hardware_name(devices.first)}"
        )
    if not devices.gpus:
        return count(at_once, "CPU core")
    sharing = devices.for_runs(at_once).sharing
    shared = f" with {sharing} runs on each" if sharing > 1 else ""
    return f"GPU {', '.join(map(str, devices.gpus[:at_once]))}{shared}"
