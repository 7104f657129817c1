"""What a training command is about to do."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from rich.table import Table as RichTable

from ...nas.data.split import on_side, split_notes
from ...nas.experiment import Experiment
from ...results.departures import departures
from ...results.published import paper_name
from ...results.records import SYNTHETIC, Side, Status
from ...search_spaces.architecture import Architecture
from .console import stderr
from .table import Column, Table
from .words import count, describe, duration, listed

if TYPE_CHECKING:  # `fmsd train` must work without Optuna
    from ...nas.tuning.grids import GridRuns
    from ...nas.tuning.search import SearchPlan


def print_plan(
    experiment: Experiment,
    runs: str,
    *,
    to_train: int,
    at_once: int = 1,
    remarks: Sequence[tuple[str, str]] = (),
) -> None:
    dataset, protocol, gpus = experiment.dataset, experiment.protocol, experiment.devices.gpus
    settings = protocol.settings
    sides = " / ".join(f"{len(on_side(dataset, experiment.split, s)):,} {s}" for s in Side)
    generated = " (generated; use --data for your own)" if dataset.source == SYNTHETIC else ""
    where = f"GPU {', '.join(map(str, gpus[:at_once]))}" if gpus else count(at_once, "CPU core")
    lines = [
        ("Data", f"{dataset.name}{generated}: {count(len(dataset.classes), 'class', 'classes')}"),
        ("", f"{sides} images"),
        *(("", line) for line in (*dataset.notes, *split_notes(dataset, experiment.split))),
        (
            "Recipe",
            f"{protocol.recipe_name}: {settings.imgsz} px, {count(settings.epochs, 'epoch')}, "
            f"batch {settings.batch}, {settings.optimizer}, from scratch",
        ),
        ("Device", f"{where}, {protocol.precision}"),
        ("Workspace", f"{experiment.workspace.root}, protocol {protocol.key}"),
        *remarks,
        ("Runs", runs),
        *([("Time", _time(experiment, math.ceil(to_train / at_once)))] if to_train else []),
    ]
    grid = RichTable.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row(*line)
    stderr.print(grid, "")


def print_grid_plan(plan: "GridRuns") -> None:
    experiment, wanted, missing = plan.experiment, len(plan.wanted()), len(plan.missing())
    sizes = (f"{grid.name} ({count(len(grid.architectures), 'network')})" for grid in plan.grids)
    sources = filter(None, (grid.published for grid in plan.grids))
    differences = (line for each in sources for line in departures(each, experiment.protocol))
    print_plan(
        experiment,
        f"{missing} to train, {wanted - missing} to reuse",
        to_train=missing,
        at_once=experiment.devices.slots,
        remarks=[
            ("Grid", f"{listed(sizes)}, with {count(plan.seeds, 'seed')}"),
            *(("", line) for line in dict.fromkeys(differences)),
        ],
    )


def describe_search(plan: "SearchPlan") -> str:
    proposed = f" (Optuna proposes {plan.to_propose} of them)" if plan.to_propose else ""
    exhausted = "; the space holds no more" if plan.exhausts_space else ""
    return f"{plan.to_train} to train{proposed}, {len(plan.reused)} to reuse{exhausted}"


def dry_run_table(
    plans: Sequence[tuple[Experiment, Sequence[tuple[Architecture, int]]]], to_propose: int = 0
) -> Table:
    """Each plan is an experiment with its runs, as (architecture, seed)."""
    first = plans[0][0].protocol
    unnamed = f"Optuna will propose {to_propose} more as results come in."
    return Table(
        title=f"Planned runs on {listed(describe(each.protocol) for each, _ in plans)}",
        columns=[
            Column("architecture", "architecture"),
            Column("seed", "seed", str),
            Column("cached", "cached"),
        ],
        rows=[
            {
                "architecture": str(architecture),
                "paper": paper_name(architecture),
                "seed": seed,
                "cached": experiment.is_done(architecture, seed),
                "protocol": experiment.protocol.key,
            }
            for experiment, runs in plans
            for architecture, seed in runs
        ],
        notes=[unnamed] if to_propose else [],
        facts={"to_propose": to_propose}
        | ({"settings": first.settings.model_dump()} if len(plans) == 1 else {}),
    )


def _time(experiment: Experiment, rounds: int) -> str:
    earlier = [run.seconds for run in experiment.runs() if run.status is Status.DONE]
    if not earlier:
        return "estimated once the first epoch has run"
    return f"about {duration(rounds * fmean(earlier))}, going by earlier runs"
