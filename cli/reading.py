"""What every command that only reads does first."""

from collections.abc import Sequence

from ..results.records import Protocol
from ..results.trained import Trained, find_trained
from ..results.workspace import Workspace
from ..search_spaces.recipe import Metric
from .views.console import stderr
from .views.formats import Format, emit
from .views.table import Column, Table, note
from .views.words import describe


def choose_protocol(workspace: Workspace, key: str | None) -> Protocol | None:
    """The protocol to show. Says which that is, and which others there are."""
    protocol = workspace.protocol(key)
    if protocol:
        stderr.print(note(f"Protocol {protocol.key}{'' if key else ', the one used last'}."))
        if others := [each for each in workspace.ledger.protocols() if each.key != protocol.key]:
            stderr.print(note("Choose another with --protocol:"))
            for other in others:
                stderr.print(note(f"  {other.key}  {describe(other)}"))
    return protocol


def choose_model(workspace: Workspace, model: str, key: str | None, metric: Metric) -> Trained:
    """The run to use. Says which that is, and why."""
    trained = find_trained(workspace, model, key, metric)
    run = trained.run
    stderr.print(f"{run.architecture}, seed {run.seed}: {trained.why}.", soft_wrap=True)
    stderr.print(note(f"Run {run.id}, on {describe(trained.protocol)}.\n"), soft_wrap=True)
    return trained


def print_no_runs(workspace: Workspace, columns: Sequence[Column], output: Format) -> None:
    hint = "Start with 'fmsd search --space den', or name another --workspace."
    title = f"There are no runs in {workspace.root}"
    emit(Table(title=title, columns=columns, rows=[], notes=[hint]), output)
