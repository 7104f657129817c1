"""What a training command is about to do."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from rich import filesize
from rich.table import Table as RichTable

from ...nas.devices import Devices, hardware_name
from ...nas.experiment import Experiment
from ...nas.pace import Pace
from ...results.departures import departures, start_unlike_the_paper
from ...results.published import paper_name
from ...results.records import SYNTHETIC, Side
from ...search_spaces.architecture import Architecture
from .console import stderr
from .data import data_notes
from .table import Column, Table
from .words import count, describe, describe_recipe, duration, listed

if TYPE_CHECKING:  # `fmsd train` must work without Optuna
    from ...nas.tuning.campaign import Campaign
    from ...nas.tuning.grids import GridRuns
    from ...nas.tuning.search import SearchPlan

Line = tuple[str, str]  # a heading, which may be empty, and its text


def print_plan(
    experiment: Experiment,
    architectures: Iterable[Architecture],
    work: Iterable[Line],
    *,
    at_once: int = 1,
) -> None:
    dataset, protocol = experiment.dataset, experiment.protocol
    sides = " / ".join(f"{len(experiment.on(s)):,} {s}" for s in Side)
    generated = " (generated; use --data for your own)" if dataset.source == SYNTHETIC else ""
    lines = [
        ("Data", f"{dataset.name}{generated}: {count(len(dataset.classes), 'class', 'classes')}"),
        ("", f"{sides} images"),
        *(("", line) for line in data_notes(dataset, experiment.split)),
        ("Recipe", describe_recipe(protocol)),
        *(("", line) for line in _starts(experiment, architectures)),
        ("Device", f"{_where(experiment.devices, at_once)}, {protocol.precision}"),
        ("Workspace", f"{experiment.workspace.root}, protocol {protocol.key}"),
        *work,
    ]
    grid = RichTable.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row(*line)
    stderr.print(grid, "")


def print_grid_plan(plan: "GridRuns", allowed: float | None) -> None:
    experiment, wanted, missing = plan.experiment, len(plan.wanted()), len(plan.missing())
    sizes = (f"{grid.name} ({count(len(grid.architectures), 'network')})" for grid in plan.grids)
    sources = filter(None, (grid.published for grid in plan.grids))
    differences = (line for each in sources for line in departures(each, experiment.protocol))
    at_once = experiment.devices.slots
    work = [
        ("Grid", f"{listed(sizes)}, with {count(plan.seeds, 'seed')}"),
        *(("", line) for line in dict.fromkeys(differences)),
        ("Runs", f"{missing} to train, {wanted - missing} to reuse"),
        *time_and_disk(plan.pace, [missing], at_once=at_once, allowed=allowed),
    ]
    print_plan(experiment, (cell for cell, _ in plan.wanted()), work, at_once=at_once)


def print_search_plan(campaign: "Campaign", plan: "SearchPlan", allowed: float | None) -> None:
    search, confirming = campaign.search, campaign.confirmation_runs(plan)
    at_once = search.experiment.devices.slots
    proposed = f" (Optuna proposes {plan.to_propose} of them)" if plan.to_propose else ""
    within = " within the limits" if search.limits.given else ""
    exhausted = f"; the space holds no more{within}" if plan.exhausts_space else ""
    work = [("Limits", str(search.limits))] if search.limits.given else []
    if search.speeds.of_target:
        work.append(("Target", f"{search.speeds.bench.runtime} on {search.speeds.bench.hardware}"))
    work.append(
        ("Runs", f"{plan.to_train} to train{proposed}, {len(plan.reused)} to reuse{exhausted}")
    )
    if confirming:
        seeds = count(campaign.confirm, "fresh seed")
        work.append(("", f"then up to {confirming} to confirm the finalists, on {seeds}"))
    work += time_and_disk(
        campaign.pace,
        [plan.to_train, confirming],
        at_once=at_once,
        allowed=allowed,
        may_stop=plan.to_propose // 2 if search.stops_early else 0,
    )
    bases = (Architecture(base=base) for base in search.space.bases)
    print_plan(search.experiment, [*bases, *plan.queued], work, at_once=at_once)


def time_and_disk(
    pace: Pace | None,
    stages: Sequence[int],
    *,
    at_once: int = 1,
    allowed: float | None = None,
    may_stop: int = 0,
) -> list[Line]:
    """`stages` counts the runs of each; `may_stop` those that may be left as checkpoints."""
    if not sum(stages):
        return []
    if pace is None:
        return [("Time", "estimated once the first epoch has run")]
    seconds = sum(pace.seconds_for(runs, at_once) for runs in stages)
    basis = "a few timed steps" if pace.from_timed_steps else "earlier runs"
    time = f"about {duration(seconds)} if every run uses all its epochs, going by {basis}"
    if allowed and allowed < seconds:
        time += f"; it will do what fits in {duration(allowed)}"
    disk = pace.disk_bytes(sum(stages), checkpoints=min(at_once, max(stages)) + may_stop)
    return [("Time", time), ("Disk", f"about {filesize.decimal(int(disk), precision=1)}")]


def dry_run_table(
    plans: Sequence[tuple[Experiment, Sequence[tuple[Architecture, int]]]],
    to_propose: int = 0,
    *,
    for_weights: bool = False,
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
                "cached": not experiment.to_train([(architecture, seed)], for_weights=for_weights),
                "protocol": experiment.protocol.key,
            }
            for experiment, runs in plans
            for architecture, seed in runs
        ],
        notes=[unnamed] if to_propose else [],
        facts={"to_propose": to_propose}
        | ({"settings": first.settings.model_dump()} if len(plans) == 1 else {}),
    )


def _starts(experiment: Experiment, architectures: Iterable[Architecture]) -> Iterator[str]:
    if unlike := start_unlike_the_paper(experiment.protocol):
        yield unlike
    pretrained = experiment.pretrained
    for architecture in dict.fromkeys(architectures) if pretrained.key else ():
        if pretrained.is_at_hand(architecture.base):
            yield f"{pretrained.start_of(architecture)[1]:4.0%} of {architecture} is loaded"
        else:
            yield f"The weights for {architecture} are downloaded when it starts"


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
    shared = f" with {devices.runs_per_gpu} runs on each" if devices.runs_per_gpu > 1 else ""
    return f"GPU {', '.join(map(str, devices.gpus[:at_once]))}{shared}"
