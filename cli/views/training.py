"""How `train`, `ablate` and `search` end."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.text import Text

from ...nas.execution.plan import DryRun
from ...nas.execution.recorder import Failures
from ...nas.train import TrainResult
from ...results.store.files import write
from ..render.console import FAILED, stderr
from ..render.formats import Format, emit
from ..render.words import out_of_time
from .leaderboard import print_leaderboard
from .plan import dry_run_table
from .runs import scores_table, scores_view

if TYPE_CHECKING:  # `fmsd train` must work without Optuna.
    from ...nas.ablate import AblateResult
    from ...nas.search.request import SearchResult


def print_train(result: TrainResult | DryRun, output: Format) -> None:
    if isinstance(result, DryRun):
        emit(dry_run_table(result), output)
        return
    run, protocol, weights, failures = result
    if run.val and run.test:
        stderr.print(f"Weights: {weights}\n", soft_wrap=True)
        emit(scores_table(run, protocol), output, scores_view(run, run.val, run.test, protocol))
    elif output is not Format.TABLE:
        emit(scores_table(run, protocol), output)
    _exit_if_failed(failures)


def print_ablate(
    result: "AblateResult | DryRun", output: Format, *, effects_only: bool, figures: Path | None
) -> None:
    from .ablation import print_ablations  # Its statistics take a second to import.

    if isinstance(result, DryRun):
        emit(dry_run_table(result), output)
        return
    print_ablations(result.ablations, output, effects_only=effects_only)
    if figures:
        from ..report.paper_figures import ablation_figures

        for name, content in chain(*map(ablation_figures, result.ablations)):
            write(figures / name, content)
        stderr.print(f"The figures are in {figures}", soft_wrap=True)
    if result.runs_left:
        stderr.print(out_of_time(result.runs_left))
    _exit_if_failed(result.failures)


def print_search(result: "SearchResult | DryRun", output: Format) -> None:
    from .outcome import search_ending

    if isinstance(result, DryRun):
        emit(dry_run_table(result), output)
        return
    print_leaderboard(result.leaderboard, None, output, search_ending(result))
    _exit_if_failed(result.failures)


def _exit_if_failed(failures: Failures) -> None:
    for run, log, is_old in failures.runs:
        message = f"{run.candidate}, seed {run.seed}: {run.cause}. See {log}"
        known = " (earlier, and it would again)" if is_old else ""
        stderr.print(Text.assemble((f"Failed{known}: ", "bold red"), message), soft_wrap=True)
    if failures.gave_up:
        stderr.print("Run after run failed in the same way, so the rest were not started.")
    if failures.runs:
        raise typer.Exit(FAILED)
