"""What a search is asked for, and what it gives."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from ...results.analysis.advice import Alternative, advice, alternative_to
from ...results.analysis.confirmation import best_seed, pick
from ...results.analysis.leaderboard import Leaderboard, comparable
from ...results.analysis.outcome import Outcome, judge
from ...results.analysis.selection import find_best
from ...results.analysis.trained import Trained
from ...results.costs.bench_file import BenchFile
from ...results.costs.frame_rates import FpsMethod
from ...results.costs.goal import Goal
from ...results.costs.limits import Limits
from ...results.store.records import Confirmation
from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.settings import Metric
from ..execution.deadline import Deadline
from ..execution.recorder import Failures
from ..experiment import Experiment


@dataclass(frozen=True, kw_only=True)
class Request:
    trials: int | None
    fresh_seeds: int
    limits: Limits
    metric: Metric
    target: BenchFile | None
    with_papers: bool
    uses_ladder: bool
    allowed: float | None  # seconds
    started: float  # on the monotonic clock
    is_timing_given: bool = False  # whether the user has said how FPS is measured
    dry_run: bool = False
    command: str = ""

    @property
    def deadline(self) -> Deadline:
        return Deadline() if self.allowed is None else Deadline(self.started + self.allowed)

    def check(self, experiment: Experiment) -> None:
        if experiment.settings.folds:
            raise InputError(
                "A search takes no folds: auto uses them by itself where it needs them. To "
                "cross-validate named candidates, use 'fmsd ablate --folds'."
            )
        if experiment.settings.stop_after:
            raise InputError("A search takes no stop_after. For shorter runs, set epochs.")

    def goal(self, experiment: Experiment) -> Goal:
        return Goal(
            metric=self.metric,
            limits=self.limits,
            setup=None if self.target else experiment.timing_setup,
            target=self.target,
            end_to_end=experiment.fps is FpsMethod.END_TO_END,
        )


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    leaderboard: Leaderboard  # the front to show
    finalists: Leaderboard  # that of the last rung, which can be the same
    outcome: Outcome | None
    alternative: Alternative | None
    advice: Sequence[str]
    best: Trained | None  # what `best` means now, which can be a run from outside this search
    fresh_seeds: int
    runs_left: int  # that there was no time for
    failures: Failures

    @classmethod
    def of(
        cls,
        last_rung: Experiment,
        confirmation: Confirmation | None,
        *,
        leaderboard: Leaderboard,
        finalists: Leaderboard,
        fresh_seeds: int,
        runs_left: int,
        failures: Failures,
    ) -> Self:
        workspace, protocol, best = last_rung.workspace, last_rung.protocol, None
        picked = pick(confirmation, last_rung.runs()) if confirmation else None
        with suppress(InputError):  # No run has finished, or none is within the limits.
            best = find_best(workspace)
        return cls(
            leaderboard=leaderboard,
            finalists=finalists,
            outcome=judge(workspace, protocol, picked) if picked else None,
            alternative=picked
            and _alternative(last_rung, picked.candidate, finalists, leaderboard),
            advice=advice(workspace, protocol, picked.run, last_rung.profile) if picked else (),
            best=best,
            fresh_seeds=fresh_seeds,
            runs_left=runs_left,
            failures=failures,
        )


def _alternative(
    experiment: Experiment, picked: Candidate, *boards: Leaderboard
) -> Alternative | None:
    """From the first of the boards that has one."""
    own = next(each for each in boards[0].entries if each.candidate == picked)
    for board in boards:
        if entry := alternative_to(own, board):
            runs = experiment.workspace.ledger.current_runs(board.protocol)
            seeds = (
                r
                for r in comparable(runs, board.protocol.settings)
                if r.candidate == entry.candidate
            )
            return Alternative(entry, best_seed(seeds, board.metric))
    return None
