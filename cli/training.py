"""What every command that trains does around its training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import typer
from rich.text import Text

from ..nas.experiment import Experiment
from ..nas.recorder import Recorder, recording
from ..results.records import Run
from ..results.workspace import Workspace
from ..search_spaces.recipe import Metric
from .views.console import stderr
from .views.progress import Progress
from .views.words import count

RUN_FAILED = 1


@contextmanager
def training(
    experiment: Experiment, metric: Metric, *, to_train: int, at_once: int = 1
) -> Iterator[Recorder]:
    """Show progress while the caller trains, then time what is new on the idle device."""
    epochs = experiment.protocol.settings.epochs
    progress = Progress(total=to_train, at_once=at_once, epochs=epochs, metric=metric)
    with recording(experiment, progress.update) as recorder:
        with progress.shown():
            yield recorder
        if graphs := experiment.untimed_graphs():
            stderr.print(f"Timing {count(len(graphs), 'folded graph')}…\n")
            experiment.measure_speed(graphs)


def exit_if_failed(failures: Sequence[Run], workspace: Workspace) -> None:
    for run in failures:
        log = workspace.log(run.id)
        message = f"{run.architecture}, seed {run.seed}: {run.cause}. See {log}"
        stderr.print(Text.assemble(("Failed: ", "bold red"), message), soft_wrap=True)
    if failures:
        raise typer.Exit(RUN_FAILED)
