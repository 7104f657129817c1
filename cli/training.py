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

RUN_FAILED = 1


@contextmanager
def training(experiment: Experiment, metric: Metric, *, at_once: int = 1) -> Iterator[Recorder]:
    """Hold the workspace, and show progress."""
    progress = Progress(at_once=at_once, epochs=experiment.protocol.settings.epochs, metric=metric)
    with recording(experiment, progress) as recorder, progress.shown():
        yield recorder


def exit_if_failed(failures: Sequence[Run], workspace: Workspace) -> None:
    for run in failures:
        log = workspace.log(run.id)
        message = f"{run.architecture}, seed {run.seed}: {run.cause}. See {log}"
        stderr.print(Text.assemble(("Failed: ", "bold red"), message), soft_wrap=True)
    if failures:
        raise typer.Exit(RUN_FAILED)
