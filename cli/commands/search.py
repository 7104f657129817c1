from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ...results.limits import Limits
from ...results.records import Status
from ...results.speeds import FpsMethod
from ...results.target import Target
from ...results.trained import find_best
from ...search_spaces.errors import InputError
from ...search_spaces.files import blaming
from ...search_spaces.recipe import Metric
from ...search_spaces.space import Space
from .. import amounts, options
from ..setup import Setup
from ..views.console import stderr
from ..views.formats import Format, emit
from ..views.limits import nothing_fits
from ..views.standings import print_standings

if TYPE_CHECKING:
    from ...nas.tuning.search import Search

_LIMITS = "Limits"


def search(
    *,
    space_name: options.SpaceName,
    trials: Annotated[
        int,
        Option(
            min=0,
            max=10_000,
            metavar="N",
            help="How many architectures to have, besides the papers'.",
        ),
    ] = 20,
    papers: Annotated[bool, Option(help="Train the papers' configurations first.")] = True,
    confirm: Annotated[
        int,
        Option(min=0, max=100, metavar="N", help="Fresh seeds for the finalists; 0 for no pick."),
    ] = 3,
    early_stop: Annotated[
        bool, Option(help="Stop candidates that are clearly behind, or else finish them all.")
    ] = True,
    max_params: Annotated[
        int | None,
        Option(parser=amounts.parameters, metavar="N", help="As in 2.5M.", rich_help_panel=_LIMITS),
    ] = None,
    max_gflops: Annotated[
        float | None,
        Option(parser=amounts.positive, metavar="N", help="At 640 px.", rich_help_panel=_LIMITS),
    ] = None,
    min_fps: Annotated[
        float | None,
        Option(
            parser=amounts.positive,
            metavar="N",
            help="At the recipe's image size, on this device or the --target.",
            rich_help_panel=_LIMITS,
        ),
    ] = None,
    fps: options.Fps = FpsMethod.NETWORK,
    target_file: options.TargetFile = None,
    metric: options.AccuracyMetric = Metric.MAP50,
    setup: Setup,
    runs_per_gpu: options.RunsPerGpu = 1,
    address: options.Address = None,
    allowed: options.TimeAllowed = None,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Find the best detector of a space within your limits, and print the Pareto front.

    Nothing trains twice: repeat the command to resume it, or raise --trials to extend it.
    """
    from ...nas.deadline import Deadline

    deadline = Deadline.after(allowed)
    space, target = Space.load(space_name), _read(target_file, fps)

    from ...nas.blocks.registry import check_space
    from ...nas.tuning.campaign import Campaign
    from ...nas.tuning.search import Search
    from ...results.verdict import judge
    from ..training import exit_if_failed, training
    from ..views.outcome import conclusion
    from ..views.plan import dry_run_table, print_search_plan

    plugins = setup.load_plugins()
    with blaming(space_name):
        check_space(space)
    experiment = setup.prepare(plugins, runs_per_gpu=runs_per_gpu, address=address, fps=fps)
    protocol = experiment.protocol
    hunt = Search(
        experiment=experiment,
        space=space,
        trials=trials,
        speeds=target.speeds_at(protocol.settings.imgsz, protocol.plugins)
        if target
        else experiment.speeds(),
        limits=Limits(params=max_params, gflops=max_gflops, fps=min_fps),
        target=target,
        metric=metric,
        with_papers=papers,
        stops_early=early_stop,
    )
    is_timed_here = bool(min_fps and not target)
    _refuse_if_nothing_fits(
        replace(hunt, limits=replace(hunt.limits, fps=None)) if is_timed_here else hunt
    )
    setup.hold_workspace()
    if is_timed_here:
        stderr.print("Timing the space's parts…")
        hunt = hunt.with_timed_parts(deadline, keep=not setup.dry_run)
        if hunt.lacks_timings:
            raise InputError("--time ran out while the parts were being timed. Allow more.")
        _refuse_if_nothing_fits(hunt)
    plan = hunt.plan()
    campaign = Campaign.of(hunt, plan, confirm=confirm, deadline=deadline)
    print_search_plan(campaign, plan, allowed)
    if setup.dry_run:
        emit(dry_run_table([(experiment, campaign.known_runs(plan))], plan.to_propose), output)
        return
    with training(experiment, metric, at_once=experiment.devices.slots) as recorder:
        contest = campaign.carry_out(plan, recorder)
    outcome = judge(experiment.workspace, protocol, contest) if contest else None
    found = campaign.standings(contest)
    best = None
    with suppress(InputError):
        best = find_best(experiment.workspace)
    ending = conclusion(outcome, found, best, confirm=confirm, left=campaign.runs_left(recorder))
    print_standings(found, None, output, ending)
    failed = [run for run in found.unfinished if run.status is Status.FAILED]
    exit_if_failed([run for run in failed if run.id in recorder.runs or run.fails_again], recorder)


def _read(target_file: Path | None, fps: FpsMethod) -> Target | None:
    if target_file and fps is not FpsMethod.NETWORK:
        raise InputError("A --target has its own FPS, set by 'fmsd bench'. Leave --fps out.")
    return Target.load(target_file) if target_file else None


def _refuse_if_nothing_fits(hunt: "Search") -> None:
    if nearest := hunt.nearest_if_none_fits():
        raise nothing_fits(hunt.limits, *nearest)
