from typing import Annotated

from typer import Option

from ...results.front import Axis
from ...results.standings import standings
from ...results.workspace import Workspace
from ...search_spaces.recipe import Metric
from .. import options
from ..reading import choose_protocol, print_no_runs
from ..views.formats import Format
from ..views.front import front_columns
from ..views.published import print_published
from ..views.standings import print_standings


def pareto(
    against: Annotated[
        Axis | None, Option(help="One cost to take the front on. Default: params and fps together.")
    ] = None,
    published: Annotated[
        bool, Option("--published", help="Draw the papers' own comparison tables instead.")
    ] = False,
    metric: options.AccuracyMetric = Metric.MAP50,
    protocol_key: options.ProtocolKey = None,
    workspace: options.WorkspacePath = options.DEFAULT_WORKSPACE,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Print the Pareto front of every finished run: accuracy against size and speed."""
    folder = Workspace(workspace)
    if published:
        print_published(metric, against, output)
    elif protocol := choose_protocol(folder, protocol_key):
        print_standings(standings(folder.ledger, protocol, metric), against, output)
    else:
        print_no_runs(folder, front_columns(metric), output)
