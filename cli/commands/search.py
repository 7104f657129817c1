from typing import Annotated

from typer import Option

from ...nas.execution.deadline import Deadline
from ...results.costs.bench_file import BenchFile
from ...results.costs.frame_rates import FpsMethod
from ...results.costs.limits import Limits
from ...search_spaces.errors import InputError
from ...search_spaces.settings import Metric
from ...search_spaces.space import Space
from .. import options
from ..options import amounts
from ..options.history import COMMAND_LINE
from ..options.setup import Setup
from ..render.formats import Format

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
            help="How many candidates to have, besides the papers'.",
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
            help="At each candidate's image size, on this device or the --target.",
            rich_help_panel=_LIMITS,
        ),
    ] = None,
    fps: options.Fps = FpsMethod.NETWORK,
    target_file: options.TargetFile = None,
    metric: options.AccuracyMetric = Metric.MAP50,
    setup: Setup,
    runs_per_gpu: options.RunsPerGpu = None,
    address: options.Address = None,
    allowed: options.TimeAllowed = None,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Find the best detector of a space within your limits, and print the Pareto front.

    Nothing trains twice: repeat the command to resume it, or raise --trials to extend it.
    """
    deadline = Deadline.after(allowed)
    if target_file and fps is not FpsMethod.NETWORK:
        raise InputError("A --target has its own FPS, set by 'fmsd bench'. Leave --fps out.")
    setup.load_plugins()
    space, target = Space.load(space_name), BenchFile.load(target_file) if target_file else None

    from ...nas.search.runner import run_search
    from ..views.progress import Progress
    from ..views.training import print_search

    experiment = setup.prepare(runs_per_gpu=runs_per_gpu, address=address, fps=fps)
    with Progress(metric, allowed).shown() as progress:
        result = run_search(
            experiment,
            space,
            trials=trials,
            fresh_seeds=confirm,
            limits=Limits(params=max_params, gflops=max_gflops, fps=min_fps),
            metric=metric,
            target=target,
            with_papers=papers,
            stops_early=early_stop,
            deadline=deadline,
            dry_run=setup.dry_run,
            callback=progress,
            command=COMMAND_LINE.get(),
        )
    print_search(result, output)
