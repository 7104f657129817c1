from .. import options
from ..options.reading import Reading
from ..render.formats import Format, emit
from ..views.runs import run_columns, runs_table


def runs(
    *,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """List the runs in the ledger, finished or not."""
    if protocol := reading.choose_protocol():
        listed = reading.workspace.ledger.runs(protocol.key)
        emit(runs_table(listed, protocol, reading.metric), output)
    else:
        reading.print_no_runs(run_columns(reading.metric), output)
