from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...nas.execution.deadline import Deadline
from ...results.store.outputs import check_output
from ...search_spaces.grid import load_grids
from ...search_spaces.settings import MOST_FOLDS, Metric
from .. import options
from ..options.history import COMMAND_LINE
from ..options.setup import Setup
from ..render.formats import Format


def ablate(
    *,
    target: Annotated[
        str,
        Argument(
            metavar="GRID|FILE|CANDIDATE",
            help="A grid from 'fmsd list', 'papers' for all of those, a grid file, or a "
            "candidate to take apart, such as mine.yaml+lscd.",
        ),
    ],
    seeds: Annotated[
        int | None,
        Option(
            min=1, max=1000, metavar="N", help="Seeds for each row. Default: 3, or 1 for each fold."
        ),
    ] = None,
    folds: Annotated[
        int | None,
        Option(
            min=2,
            max=MOST_FOLDS,
            metavar="K",
            help="Cross-validate on all but the test images. For small datasets.",
        ),
    ] = None,
    added: Annotated[
        list[str] | None,
        Option("--add", metavar="PART", help="Cross the grid with one more part. Repeatable."),
    ] = None,
    test: Annotated[
        bool,
        Option("--test", help="Report on the test split, as the papers' grids do without --folds."),
    ] = False,
    effects_only: Annotated[
        bool, Option("--effects", help="Print the effects without the table of rows.")
    ] = False,
    figures: Annotated[
        Path | None,
        Option(
            file_okay=False,
            metavar="FOLDER",
            help="Save the forest plot and the fronts there, as PDF and SVG for one column.",
        ),
    ] = None,
    fps: options.Fps = None,
    metric: options.AccuracyMetric = Metric.MAP50,
    setup: Setup,
    runs_per_gpu: options.RunsPerGpu = None,
    address: options.Address = None,
    allowed: options.TimeAllowed = None,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Train a grid over several seeds, and say which of its parts really help.

    Runs in the ledger are reused: raising --seeds trains only the new ones.
    """
    deadline = Deadline.after(allowed)
    setup.load_plugins()
    grids = load_grids(target, added or ())

    from ...nas.ablate import run_ablate
    from ..views.progress import Progress
    from ..views.training import print_ablate

    experiment = setup.prepare(metric, runs_per_gpu=runs_per_gpu, address=address, fps=fps)
    experiment = experiment.with_settings(folds=folds) if folds else experiment
    if figures:
        check_output(figures / "figure.pdf", workspace=experiment.workspace)
    with Progress(metric, allowed).shown() as progress:
        result = run_ablate(
            experiment,
            grids,
            seeds=seeds,
            on_test=test,
            metric=metric,
            deadline=deadline,
            dry_run=setup.dry_run,
            callback=progress,
            command=COMMAND_LINE.get(),
        )
    print_ablate(result, output, effects_only=effects_only, figures=figures)
