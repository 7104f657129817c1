import time
from typing import Annotated

from typer import Option

from ...results.costs.bench_file import BenchFile
from ...results.costs.frame_rates import FpsMethod, Runtime
from ...results.costs.limits import Limits
from ...search_spaces.errors import InputError
from ...search_spaces.settings import AUTO, Metric
from ...search_spaces.space import Space
from .. import options
from ..options import amounts
from ..options.history import COMMAND_LINE
from ..options.setup import Setup
from ..render.formats import Format

_LIMITS = "Limits"


def search(
    *,
    space_name: options.SpaceName = AUTO,
    trials: Annotated[
        int | None,
        Option(
            min=0,
            max=10_000,
            metavar="N",
            help="How many candidates to try, besides the papers'. Default: 20; for auto, by time.",
        ),
    ] = None,
    papers: Annotated[bool, Option(help="Train the papers' configurations first.")] = True,
    confirm: Annotated[
        int,
        Option(min=0, max=100, metavar="N", help="Fresh seeds for the finalists; 0 for no pick."),
    ] = 3,
    early_stop: Annotated[
        bool, Option(help="Try candidates in short runs first, or else train them all at length.")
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
    fps: options.Fps = None,
    runtime: Annotated[
        Runtime | None,
        Option(help="Time whole images in this. Default for auto: onnx on a CPU, torch on a GPU."),
    ] = None,
    target_file: options.TargetFile = None,
    metric: options.AccuracyMetric = Metric.MAP50,
    setup: Setup,
    runs_per_gpu: options.RunsPerGpu = None,
    address: options.Address = None,
    allowed: options.TimeAllowed = None,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Find the best detector for your images within a time and limits, and print the Pareto front.

    Nothing trains twice: repeat the command to resume it, or raise --time or --trials to extend it.
    """
    started = time.monotonic()
    if [bool(target_file), bool(runtime), fps not in (None, FpsMethod.NETWORK)].count(True) > 1:
        raise InputError("--target, --runtime and --fps each say how FPS is measured. Keep one.")
    if target_file and space_name == AUTO:
        raise InputError("--target needs the --space that 'fmsd bench' timed. Name it.")
    setup.load_plugins()
    space = None if space_name == AUTO else Space.load(space_name, also=[AUTO])
    target = BenchFile.load(target_file) if target_file else None

    from ...nas.search.auto import run_auto
    from ...nas.search.request import Request
    from ...nas.search.runner import run_search
    from ..views.progress import Progress
    from ..views.training import print_search

    request = Request(
        trials=trials,
        fresh_seeds=confirm,
        limits=Limits(params=max_params, gflops=max_gflops, fps=min_fps),
        metric=metric,
        target=target,
        with_papers=papers,
        uses_ladder=early_stop,
        allowed=allowed,
        started=started,
        is_timing_given=bool(fps or runtime),
        dry_run=setup.dry_run,
        command=COMMAND_LINE.get(),
    )
    experiment = setup.prepare(
        metric, runs_per_gpu=runs_per_gpu, address=address, fps=fps, runtime=runtime
    )
    with Progress(metric, allowed).shown() as progress:
        if space:
            result = run_search(experiment, space, request, progress)
        else:
            result = run_auto(experiment, request, progress)
    print_search(result, output)
