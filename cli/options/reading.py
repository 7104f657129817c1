"""The options of every command that only reads, and what it does with them first."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...results.analysis.selection import find_trained
from ...results.analysis.trained import Trained
from ...results.store.records import Protocol
from ...results.store.workspace import FIRST_STEP, Workspace
from ...search_spaces.settings import Metric
from .. import options
from ..render.console import stderr
from ..render.formats import Format, emit
from ..render.table import Column, Table, note
from ..render.words import describe


@dataclass(frozen=True, kw_only=True)
class Reading:
    named_metric: options.OptionalMetric = None
    protocol_key: options.ProtocolKey = None
    root: options.WorkspacePath = options.DEFAULT_WORKSPACE

    @property
    def metric(self) -> Metric:
        return self.named_metric or Metric.MAP50

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root)

    def choose_protocol(self) -> Protocol | None:
        """The protocol to show. Says which that is, and which others there are."""
        if protocol := self.workspace.protocol(self.protocol_key):
            why = "" if self.protocol_key else ", the one used last"
            stderr.print(note(f"Protocol {protocol.key}{why}."))
            if others := [p for p in self.workspace.ledger.protocols() if p.key != protocol.key]:
                stderr.print(note("Choose another with --protocol:"))
                for other in others:
                    stderr.print(note(f"  {other.key}  {describe(other)}"))
        return protocol

    def choose_model(self, model: str) -> Trained:
        """The run to use. Says which that is, and why."""
        trained = find_trained(self.workspace, model, self.protocol_key, self.named_metric)
        run = trained.run
        stderr.print(f"{run.candidate}, seed {run.seed}: {trained.reason_chosen}.", soft_wrap=True)
        stderr.print(
            note(f"Run {run.id}, on {describe(trained.protocol, run.candidate)}.\n"), soft_wrap=True
        )
        return trained

    def choose_model_or_file(self, model: str) -> Trained | Path:
        return Path(model) if model.lower().endswith(".onnx") else self.choose_model(model)

    def print_no_runs(self, columns: Sequence[Column], output: Format) -> None:
        title = f"There are no runs in {self.workspace.root}"
        emit(Table(title=title, columns=columns, rows=[], notes=[FIRST_STEP]), output)
