"""Some grids, trained over several seeds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from ..results.analysis.ablation import Ablation
from ..results.store.records import GridRecord, Subset
from ..search_spaces.grid import Grid
from ..search_spaces.settings import Metric
from .execution.batch import train_and_time
from .execution.callback import Callback
from .execution.deadline import NEVER, Deadline
from .execution.plan import DryRun, GridPlan
from .execution.recorder import Failures, recording
from .execution.time_estimate import ending_seconds
from .experiment import Experiment

USUAL_SEEDS = 3
MAX_TIMING_SHARE = 0.2  # of the time given


class AblateResult(NamedTuple):
    ablations: list[Ablation]
    runs_left: int  # that there was no time for
    failures: Failures


def run_ablate(
    experiment: Experiment,
    grids: Sequence[Grid],
    *,
    seeds: int | None,
    on_test: bool,
    metric: Metric,
    deadline: Deadline,
    dry_run: bool,
    callback: Callback,
    command: str = "",
) -> AblateResult | DryRun:
    cells = [cell for grid in grids for cell in grid.candidates]
    experiment = experiment.ready_for(cells, dry_run=dry_run, tell=callback.tell)
    with experiment.locked(dry_run=dry_run):
        plans = [_plan(*each, seeds) for each in _by_protocol(experiment, grids)]
        for plan in plans:
            callback.plan(plan)
        if dry_run:
            return DryRun(plans)
        judged = sum(plan.seeds * len(grid.candidates) for plan in plans for grid in plan.grids)
        closing = deadline.sooner(ending_seconds(plans[0].experiment, judged, metric))
        results = [_carry_out(plan, on_test, metric, closing, callback, command) for plan in plans]
    return AblateResult(
        ablations=[ablation for each in results for ablation in each.ablations],
        runs_left=0 if deadline == NEVER else sum(each.runs_left for each in results),
        failures=reduce(Failures.plus, (each.failures for each in results)),
    )


def _by_protocol(
    experiment: Experiment, grids: Sequence[Grid]
) -> list[tuple[Experiment, list[Grid]]]:
    """A grid can have its own default recipes."""
    found: dict[str, tuple[Experiment, list[Grid]]] = {}
    for grid in grids:
        own = replace(experiment, default_recipe=grid.recipe, gpu_recipe=grid.gpu_recipe)
        found.setdefault(own.protocol.key, (own, []))[1].append(
            grid.without(own.protocol.own_choices)
        )
    return list(found.values())


def _plan(experiment: Experiment, grids: list[Grid], asked: int | None) -> GridPlan:
    """Seed by seed, so that an ablation which is cut short is a whole one with fewer seeds."""
    cells = list(dict.fromkeys(cell for grid in grids for cell in grid.candidates))
    experiment, folds = experiment.sharing_gpus(cells), experiment.settings.folds
    seeds = folds * (asked or 1) if folds else asked or USUAL_SEEDS
    wanted = [(cell, seed) for seed in range(seeds) for cell in cells]
    missing = experiment.to_train(wanted)
    return GridPlan(
        experiment=experiment,
        wanted=wanted,
        missing=missing,
        phases=[[cell for cell, _ in missing]],
        at_once=experiment.devices.for_runs(len(missing)).slots,
        grids=grids,
        seeds=seeds,
    )


def _carry_out(
    plan: GridPlan,
    on_test: bool,
    metric: Metric,
    closing: Deadline,
    callback: Callback,
    command: str,
) -> AblateResult:
    experiment, protocol = plan.experiment, plan.experiment.protocol
    records = [
        GridRecord(
            grid=grid,
            seeds=plan.seeds,
            subset=Subset.TEST
            if on_test or (grid.is_papers_own and not experiment.folds)
            else Subset.VAL,
        )
        for grid in plan.grids
    ]
    graphs = {
        protocol.workload(cell) for cell, _ in plan.wanted
    } - experiment.frame_rates().timings.keys()
    timing = plan.estimate.seconds_to_time(len(graphs)) if plan.estimate else 0
    reserved = min(timing, MAX_TIMING_SHARE * closing.left)
    with recording(experiment, callback, command) as recorder:
        for record in records:
            experiment.workspace.ledger.save_grid(protocol.key, record)
        train_and_time(
            recorder, "Training", plan.wanted, deadline=closing, reserved_seconds=lambda: reserved
        )
    frame_rates = experiment.frame_rates()
    return AblateResult(
        ablations=[
            Ablation.of(r, experiment.workspace, protocol, frame_rates, metric) for r in records
        ],
        runs_left=recorder.left_of(len(experiment.to_train(plan.wanted))),
        failures=recorder.failures(experiment.run(*each) for each in plan.wanted),
    )
