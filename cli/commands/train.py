from typing import Annotated

from typer import Option

from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from .. import options
from ..options.history import COMMAND_LINE
from ..options.setup import Setup
from ..render.formats import Format


def train(
    *,
    name: options.CandidateName,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="Decides initial weights and batches.")
    ] = 0,
    metric: options.AccuracyMetric = Metric.MAP50,
    setup: Setup,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Train one candidate in this process, and print its scores."""
    setup.load_plugins()
    candidate = Candidate.parse(name).check()

    from ...nas.train import run_train
    from ..views.progress import Progress
    from ..views.training import print_train

    experiment = setup.prepare(metric, in_process=True)
    with Progress(metric).shown() as progress:
        result = run_train(
            experiment,
            candidate,
            seed,
            dry_run=setup.dry_run,
            callback=progress,
            command=COMMAND_LINE.get(),
        )
    print_train(result, output)
