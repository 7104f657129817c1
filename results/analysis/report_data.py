"""All that a report tells, gathered from a workspace. It needs no model, and takes no lock."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.settings import Metric
from ..published.tables import FINAL_MODELS
from ..stats.intervals import Interval, t_interval
from ..store.records import Protocol, Run, Status, Subset
from ..store.workspace import Workspace
from .ablation import Ablation
from .confirmation import last_pick
from .leaderboard import Leaderboard, Measured, comparable, leaderboard
from .observations import observe
from .outcome import Outcome, judge
from .selection import find_best, find_trained
from .trained import Trained

MOST_COMPARED = 4
MOST_RESAMPLED = 20  # candidates; each takes about half a second


@dataclass(frozen=True, kw_only=True)
class ReportData:
    workspace: Workspace
    protocol: Protocol
    leaderboard: Leaderboard
    best: Trained | None  # what `best` means under this protocol
    outcome: Outcome | None  # of the last search, if its pick is still the best

    @classmethod
    def of(cls, workspace: Workspace, protocol: Protocol, metric: Metric | None) -> Self:
        board, best = leaderboard(workspace.ledger, protocol, metric or Metric.MAP50), None
        with suppress(InputError):  # No run has finished, or none is within the last limits.
            best = find_best(workspace, protocol.key, metric)
        picked = last_pick(workspace.ledger, protocol)
        is_best = picked and best and picked.run.id == best.run.id
        return cls(
            workspace=workspace,
            protocol=protocol,
            leaderboard=board,
            best=best,
            outcome=judge(workspace, protocol, picked) if picked and is_best else None,
        )

    @property
    def metric(self) -> Metric:
        return self.leaderboard.metric

    @cached_property
    def runs(self) -> list[Run]:
        return self.workspace.ledger.current_runs(self.protocol)

    @cached_property
    def entries(self) -> dict[Candidate, Measured]:
        return {entry.candidate: entry for entry in self.leaderboard.entries}

    @property
    def rivals(self) -> list[Candidate]:
        """The best one's baseline, and the papers' final models, where they have been trained."""
        if self.best is None:
            return []
        best = self.best.run.candidate
        base = (self.outcome and self.outcome.confirmation.baseline) or Candidate(best.base)
        wanted = dict.fromkeys([base, *FINAL_MODELS])
        return [each for each in wanted if each in self.entries and each != best]

    def compared(self, names: Sequence[str] = ()) -> list[Trained]:
        """By default the best and its baseline, or another rival where it is the baseline."""
        if len(names) > MOST_COMPARED:
            raise InputError(f"--compare takes at most {MOST_COMPARED}, to stand side by side.")
        if not names:
            first = [self.best] if self.best else []
            taken = [each.run.candidate for each in first]
            others = dict.fromkeys(c for c in (*self.rivals, *self.entries) if c not in taken)
            models = [*first, *map(self._trained, map(str, list(others)[: 2 - len(first)]))]
        else:
            models = list(map(self._trained, names))
        if self.protocol.settings.folds:
            models = self._on_one_fold(models)
        return list({model.run.id: model for model in models}.values())

    def _on_one_fold(self, models: Sequence[Trained]) -> list[Trained]:
        """Models that stand side by side must have been scored on the same images."""
        done = {(r.candidate, r.seed): r for r in self.runs if r.status is Status.DONE}
        for seed in (*(each.run.seed for each in models), *(seed for _, seed in done)):
            if all((each.run.candidate, seed) in done for each in models):
                return [replace(each, run=done[each.run.candidate, seed]) for each in models]
        if models:
            raise InputError("These models share no finished fold. Name others with --compare.")
        return []

    def _trained(self, name: str) -> Trained:
        model = find_trained(self.workspace, name, self.protocol.key, self.metric)
        if not (own := next((run for run in self.runs if run.id == model.run.id), None)):
            if model.protocol.key == self.protocol.key:
                return model
            raise InputError(f"Run {model.run.id} is of --protocol {model.protocol.key}, not this.")
        return replace(model, protocol=self.protocol, run=own)

    def ablations(self) -> list[Ablation]:
        return [
            Ablation.of(
                record, self.workspace, self.protocol, self.leaderboard.frame_rates, self.metric
            )
            for record in self.workspace.ledger.grid_records(self.protocol.key)
        ]

    def intervals(self, entries: Sequence[Measured]) -> dict[Candidate, Interval]:
        """At 95%: from the seeds' noise, or until that is known, from resampling the images."""
        if noise := self.leaderboard.noise:
            return {e.candidate: noise.interval(e.accuracy, e.seeds).of_score() for e in entries}
        wanted = {entry.candidate for entry in entries[:MOST_RESAMPLED]}
        runs = [r for r in comparable(self.runs, self.protocol.settings) if r.candidate in wanted]
        if not runs or (self.protocol.settings.folds and len(runs) > len(wanted)):
            return {}
        observed = observe(self.workspace, runs, Subset.VAL, self.metric)
        variances = observed.resampled.var(axis=0)
        return {
            cell: t_interval(score, variance, max(observed.images - 1, 1)).of_score()
            for cell, score, variance in zip(
                observed.cells, observed.scores, variances, strict=True
            )
        }
