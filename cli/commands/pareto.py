from typing import Annotated

from typer import Option

from ...results.analysis.front import Axis
from ...results.analysis.pareto import read_pareto
from ...results.costs.bench_file import BenchFile
from .. import options
from ..options.reading import Reading
from ..render.formats import Format
from ..views.front import front_columns
from ..views.leaderboard import print_pareto
from ..views.published import print_published


def pareto(
    *,
    against: Annotated[
        Axis | None, Option(help="One cost to take the front on. Default: params and fps together.")
    ] = None,
    published: Annotated[
        bool, Option("--published", help="Draw the papers' own comparison tables instead.")
    ] = False,
    target_file: options.TargetFile = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Print the Pareto front of every finished run: accuracy against size and speed."""
    metric = reading.metric
    if published:
        print_published(metric, against, output)
    elif protocol := reading.choose_protocol():
        target = BenchFile.load(target_file) if target_file else None
        print_pareto(
            read_pareto(reading.workspace.ledger, protocol, metric, target), against, output
        )
    else:
        reading.print_no_runs(front_columns(metric), output)
