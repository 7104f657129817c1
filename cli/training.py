"""What every command that trains does around its training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import typer
from rich.text import Text

from ..nas.experiment import Experiment
from ..nas.recorder import Recorder, recording
from ..results.records import Run
from ..search_spaces.recipe import Metric
from .history import COMMAND_LINE
from .views.console import FAILED, stderr
from .views.progress import Progress


@contextmanager
def training(experiment: Experiment, metric: Metric, *, at_once: int = 1) -> Iterator[Recorder]:
    """Hold the workspace, and show progress."""
    progress = Progress(at_once=at_once, epochs=experiment.protocol.settings.epochs, metric=metric)
    with recording(experiment, progress) as recorder, progress.shown():
        experiment.workspace.ledger.save_command(experiment.protocol.key, COMMAND_LINE.get())
        yield recorder


def exit_if_failed(failures: Sequence[Run], *recorders: Recorder) -> None:
    workspace = recorders[0].experiment.workspace
    started = {run_id for recorder in recorders for run_id in recorder.runs}
    for run in failures:
        message = f"{run.architecture}, seed {run.seed}: {run.cause}. See {workspace.log(run.id)}"
        is_old = run.fails_again and run.id not in started
        known = " (earlier, and it would again)" if is_old else ""
        stderr.print(Text.assemble((f"Failed{known}: ", "bold red"), message), soft_wrap=True)
    if any(recorder.gave_up for recorder in recorders):
        stderr.print("Run after run failed in the same way, so the rest were not started.")
    if failures:
        raise typer.Exit(FAILED)
