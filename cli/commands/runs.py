from ...results.workspace import Workspace
from ...search_spaces.recipe import Metric
from .. import options
from ..reading import choose_protocol, print_no_runs
from ..views.formats import Format, emit
from ..views.runs import run_columns, runs_table


def runs(
    metric: options.AccuracyMetric = Metric.MAP50,
    protocol_key: options.ProtocolKey = None,
    workspace: options.WorkspacePath = options.DEFAULT_WORKSPACE,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """List the runs in the ledger, finished or not."""
    folder = Workspace(workspace)
    if protocol := choose_protocol(folder, protocol_key):
        emit(runs_table(folder.ledger.runs(protocol.key), protocol, metric), output)
    else:
        print_no_runs(folder, run_columns(metric), output)
