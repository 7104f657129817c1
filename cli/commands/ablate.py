from functools import partial
from typing import Annotated

from typer import Argument, Option

from ...results.records import Side, Study
from ...results.speeds import FpsMethod
from ...search_spaces.grid import load_grids
from ...search_spaces.recipe import Metric
from .. import options
from ..setup import Setup
from ..views.console import stderr
from ..views.formats import Format, emit
from ..views.words import out_of_time


def ablate(
    *,
    target: Annotated[
        str,
        Argument(
            metavar="GRID|FILE|ARCHITECTURE",
            help="A grid from 'fmsd list', 'papers' for all of those, a YAML file, or an "
            "architecture to take apart.",
        ),
    ],
    seeds: Annotated[int, Option(min=1, max=1000, metavar="N", help="Seeds for each row.")] = 3,
    added: Annotated[
        list[str] | None,
        Option("--add", metavar="PART", help="Cross the grid with one more part. Repeatable."),
    ] = None,
    test: Annotated[
        bool, Option("--test", help="Report on the test split, as the papers' grids always do.")
    ] = False,
    effects_only: Annotated[
        bool, Option("--effects", help="Print the effects without the table of rows.")
    ] = False,
    fps: options.Fps = FpsMethod.NETWORK,
    metric: options.AccuracyMetric = Metric.MAP50,
    setup: Setup,
    runs_per_gpu: options.RunsPerGpu = 1,
    address: options.Address = None,
    allowed: options.TimeAllowed = None,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Train a grid over several seeds, and say which of its parts really help.

    Runs in the ledger are reused: raising --seeds trains only the new ones.
    """
    from ...nas.deadline import Deadline

    deadline = Deadline.after(allowed)
    grids, folder = load_grids(target, added or ()), setup.workspace

    from ...nas.tuning.grids import plan_grids
    from ...results.ablation import Ablation
    from ..training import exit_if_failed, training
    from ..views.ablation import print_ablations
    from ..views.plan import dry_run_table, print_grid_plan

    plugins = setup.load_plugins()
    prepare = partial(setup.prepare, plugins, runs_per_gpu=runs_per_gpu, address=address, fps=fps)
    plans = plan_grids(grids, seeds, prepare)
    setup.hold_workspace()
    for plan in plans:
        print_grid_plan(plan, allowed)
    if setup.dry_run:
        emit(dry_run_table([(plan.experiment, plan.wanted()) for plan in plans]), output)
        return
    recorders, ablations = [], []
    closing = deadline.sooner(sum(plan.ending_seconds(metric) for plan in plans))
    for plan in plans:
        studies = [
            Study(
                grid=grid, seeds=seeds, side=Side.TEST if test or grid.is_papers_own else Side.VAL
            )
            for grid in plan.grids
        ]
        with training(plan.experiment, metric, at_once=plan.experiment.devices.slots) as recorder:
            for study in studies:
                folder.ledger.save_study(plan.experiment.protocol.key, study)
            plan.carry_out(recorder, closing)
        recorders.append(recorder)
        protocol, speeds = plan.experiment.protocol, plan.experiment.speeds()
        ablations += [Ablation.of(study, folder, protocol, speeds, metric) for study in studies]
    print_ablations(ablations, output, effects_only=effects_only)
    left = sum(r.left_of(len(plan.missing())) for plan, r in zip(plans, recorders, strict=True))
    if allowed and left:
        stderr.print(out_of_time(left))
    failed = [run for plan in plans for run in plan.experiment.failed(plan.wanted())]
    exit_if_failed(failed, *recorders)
