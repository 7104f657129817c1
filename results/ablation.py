"""A grid's runs, read from the workspace: its cells and its effects."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Self

from ..search_spaces.architecture import Architecture
from ..search_spaces.contrasts import Contrast, contrasts
from ..search_spaces.grid import Grid
from ..search_spaces.recipe import Metric
from .effects import Effect, estimate_effects
from .learning import learning_warnings, learnt_nothing
from .observations import observe
from .records import Protocol, Run, Scores, Side, Status, Study
from .speeds import Speeds
from .workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Ablation:
    """Seeds 0 to `seeds - 1` of a grid, scored on one side. Other seeds in the ledger stay out."""

    workspace: Workspace
    protocol: Protocol
    speeds: Speeds | None
    grid: Grid
    seeds: int
    side: Side
    metric: Metric

    @classmethod
    def of(
        cls,
        study: Study,
        workspace: Workspace,
        protocol: Protocol,
        speeds: Speeds | None,
        metric: Metric,
    ) -> Self:
        return cls(
            workspace=workspace, protocol=protocol, speeds=speeds, metric=metric, **vars(study)
        )

    @cached_property
    def runs(self) -> dict[Architecture, list[Run]]:
        """Of every status."""
        runs: dict[Architecture, list[Run]] = {cell: [] for cell in self.grid.architectures}
        for run in self.workspace.ledger.current_runs(self.protocol):
            if run.architecture in runs and run.seed < self.seeds:
                runs[run.architecture].append(run)
        return runs

    def done(self, cell: Architecture) -> list[Run]:
        return [run for run in self.runs[cell] if run.status is Status.DONE]

    def scores(self, cell: Architecture) -> list[Scores]:
        return [run.scores_on(self.side) for run in self.done(cell)]

    def difference(self, cell: Architecture) -> float | None:
        """From the baseline, as the mean over the seeds that both have finished."""
        own, baseline = (
            {run.seed: run.scores_on(self.side).of(self.metric) for run in self.done(each)}
            for each in (cell, self.grid.baseline)
        )
        differences = [own[seed] - baseline[seed] for seed in own if seed in baseline]
        return fmean(differences) if differences else None

    @property
    def warnings(self) -> list[str]:
        return learning_warnings(run for own in self.runs.values() for run in own)

    @cached_property
    def effects(self) -> list[tuple[Contrast, Effect | None]]:
        """Each contrast with the comparisons that failures have left it, and its effect if any."""
        cells = [cell for cell in self.runs if self.done(cell)]
        possible = [contrast.among(cells) for contrast in contrasts(self.grid)]
        weights = {each.term: each.weights() for each in possible if each.comparisons}
        found = {}
        if weights:
            runs = [run for cell in cells for run in self.done(cell)]
            found = estimate_effects(observe(self.workspace, runs, self.side, self.metric), weights)
        for term in found:
            if all(learnt_nothing(*self.done(cell)) for cell in weights[term]):
                found[term] = Effect(estimate=found[term].estimate)
        return [(contrast, found.get(contrast.term)) for contrast in possible]
