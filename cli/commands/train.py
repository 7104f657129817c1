from typing import Annotated

from typer import Option

from ...results.records import Status
from ...search_spaces.architecture import Architecture
from ...search_spaces.recipe import Metric
from .. import options
from ..setup import Setup
from ..views.console import stderr
from ..views.formats import Format, emit
from ..views.runs import scores_table, scores_view


def train(
    *,
    name: options.ArchitectureName,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="Decides initial weights and batches.")
    ] = 0,
    metric: options.AccuracyMetric = Metric.MAP50,
    setup: Setup,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Train one architecture in this process, and print its scores."""
    architecture = Architecture.parse(name)

    from ...nas.blocks.registry import check_architectures
    from ...nas.pace import estimate_pace
    from ..training import exit_if_failed, training
    from ..views.plan import dry_run_table, print_plan, time_and_disk

    plugins = setup.load_plugins()
    check_architectures([architecture])
    experiment = setup.prepare(plugins)
    setup.hold_workspace()
    to_train = len(experiment.to_train([(architecture, seed)], for_weights=True))
    pace = estimate_pace(experiment, [architecture]) if to_train else None
    runs = ("Runs", f"{to_train} to train, {1 - to_train} to reuse")
    print_plan(experiment, [architecture], [runs, *time_and_disk(pace, [to_train])])
    if setup.dry_run:
        emit(dry_run_table([(experiment, [(architecture, seed)])], for_weights=True), output)
        return
    with training(experiment, metric) as recorder:
        if to_train:
            recorder.watcher.begin("Training", 1)
            recorder.train_here(architecture, seed)
        recorder.time_finished()
    protocol = experiment.protocol
    run = next(iter(recorder.runs.values()), None) or experiment.run(architecture, seed)
    assert run is not None
    if run.val and run.test:
        stderr.print(f"Weights: {experiment.workspace.weights(run.id)}\n", soft_wrap=True)
        emit(scores_table(run, protocol), output, scores_view(run, run.val, run.test, protocol))
    elif output is not Format.TABLE:
        emit(scores_table(run, protocol), output)
    exit_if_failed([run] if run.status is Status.FAILED else [], recorder)
