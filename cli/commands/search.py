from typing import Annotated

from typer import Option

from ...results.standings import standings
from ...results.workspace import Workspace
from ...search_spaces.recipe import Metric
from ...search_spaces.space import Space
from .. import options
from ..views.formats import Format, emit
from ..views.standings import print_standings


def search(
    space_name: Annotated[
        str, Option("--space", metavar="NAME|FILE", help="What to search; see 'fmsd list'.")
    ],
    trials: Annotated[
        int,
        Option(min=0, metavar="N", help="How many architectures to have, besides the papers'."),
    ] = 20,
    papers: Annotated[bool, Option(help="Train the papers' configurations first.")] = True,
    metric: options.AccuracyMetric = Metric.MAP50,
    data: options.DataSource = None,
    recipe: options.RecipeName = None,
    changes: options.Changes = None,
    device: options.DeviceName = "auto",
    dry_run: options.DryRun = False,
    workspace: options.WorkspacePath = options.DEFAULT_WORKSPACE,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Train architectures from a space, and print their Pareto front.

    Nothing trains twice: repeat the command to resume it, or raise --trials to extend it.
    """
    space = Space.load(space_name)

    from ...nas.experiment import Experiment
    from ...nas.tuning.search import Search
    from ..training import exit_if_failed, training
    from ..views.plan import describe_search, dry_run_table, print_plan

    experiment = Experiment.prepare(
        Workspace(workspace), data=data, recipe=recipe, changes=changes or (), device=device
    )
    hunt = Search(
        experiment=experiment, space=space, trials=trials, metric=metric, with_papers=papers
    )
    plan = hunt.plan()
    at_once = experiment.devices.slots
    print_plan(experiment, describe_search(plan), to_train=plan.to_train, at_once=at_once)
    if dry_run:
        emit(dry_run_table([(experiment, plan.known_runs)], plan.to_propose), output)
        return
    with training(experiment, metric, to_train=plan.to_train, at_once=at_once) as recorder:
        hunt.carry_out(plan, recorder)
    ledger, protocol = experiment.workspace.ledger, experiment.protocol
    found = standings(ledger, protocol, metric, include=hunt.covers, bench=experiment.bench)
    print_standings(found, None, output)
    exit_if_failed(recorder.failures, experiment.workspace)
