"""A grid's runs, read from the workspace: its cells and its effects."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import NamedTuple, Self

from ...search_spaces.candidate import Candidate
from ...search_spaces.contrasts import Contrast, contrasts
from ...search_spaces.grid import Grid
from ...search_spaces.settings import Metric
from ..costs.frame_rates import FrameRates
from ..stats.effects import Effect, estimate_effects, estimate_over_folds
from ..store.records import GridRecord, Protocol, Run, Scores, Status, Subset
from ..store.workspace import Workspace
from .observations import observe
from .warnings import learning_warnings, learnt_nothing


class Sensitivity(NamedTuple):
    """The smallest effect that a grid would typically detect."""

    now: float
    with_twice_the_seeds: float | None = None  # Folds cannot tell these two apart.
    with_twice_the_images: float | None = None


@dataclass(frozen=True, kw_only=True)
class Ablation:
    """Seeds 0 to `seeds - 1` of a grid, scored in one subset. Other seeds stay out."""

    workspace: Workspace
    protocol: Protocol
    frame_rates: FrameRates | None
    grid: Grid
    seeds: int
    subset: Subset
    metric: Metric

    @classmethod
    def of(
        cls,
        record: GridRecord,
        workspace: Workspace,
        protocol: Protocol,
        frame_rates: FrameRates | None,
        metric: Metric,
    ) -> Self:
        return cls(
            workspace=workspace,
            protocol=protocol,
            frame_rates=frame_rates,
            metric=metric,
            **vars(record),
        )

    @cached_property
    def runs(self) -> dict[Candidate, list[Run]]:
        """Of every status."""
        runs: dict[Candidate, list[Run]] = {cell: [] for cell in self.grid.candidates}
        cells = {self.protocol.identity(cell): cell for cell in runs}
        for run in self.workspace.ledger.current_runs(self.protocol):
            if (cell := cells.get(self.protocol.identity(run.candidate))) and run.seed < self.seeds:
                runs[cell].append(run.named(cell, run.protocol))
        return runs

    def done(self, cell: Candidate) -> list[Run]:
        return [run for run in self.runs[cell] if run.status is Status.DONE]

    def scores(self, cell: Candidate) -> list[Scores]:
        return [run.scores_on(self.subset) for run in self.done(cell)]

    def learnt_nothing(self, cells: Iterable[Candidate]) -> bool:
        return all(learnt_nothing(*self.done(cell)) for cell in cells)

    def difference(self, cell: Candidate) -> float | None:
        """From the baseline, as the mean over the seeds that both have finished."""
        own, baseline = self._by_seed(cell), self._by_seed(self.grid.baseline)
        differences = [own[seed] - baseline[seed] for seed in own if seed in baseline]
        return fmean(differences) if differences else None

    def _by_seed(self, cell: Candidate) -> dict[int, float]:
        return {run.seed: run.scores_on(self.subset).of(self.metric) for run in self.done(cell)}

    @property
    def folds(self) -> int:
        """That its scores are from. All runs share the test images, with folds too."""
        return self.protocol.settings.folds if self.subset is Subset.VAL else 0

    @property
    def warnings(self) -> list[str]:
        found = learning_warnings(run for own in self.runs.values() for run in own)
        settings = list(map(self.protocol.settings_for, self.grid.candidates))
        sgd, others = (
            {s.lr0 for s in settings if (s.optimizer == "SGD") is x} for x in (True, False)
        )
        if sgd and sgd == others:
            found.append(
                "SGD has the other optimiser's learning rate here, and usually needs a higher one. "
                "Give each its own, as in the factor optimizer=SGD+lr0=0.01."
            )
        return found

    @cached_property
    def effects(self) -> list[tuple[Contrast, Effect | None]]:
        """Each contrast with the comparisons that failures have left it, and its effect if any."""
        cells = [cell for cell in self.runs if self.done(cell)]
        possible = [contrast.among(cells) for contrast in contrasts(self.grid)]
        weights = {each.term: each.weights() for each in possible if each.comparisons}
        found = {}
        if self.folds:
            found = estimate_over_folds({c: self._by_seed(c) for c in cells}, self.folds, weights)
        elif weights:
            runs = [run for cell in cells for run in self.done(cell)]
            observed = observe(self.workspace, runs, self.subset, self.metric)
            found = estimate_effects(observed, weights)
        for term in found:
            if self.learnt_nothing(weights[term]):
                found[term] = Effect(estimate=found[term].estimate)
        return [(contrast, found.get(contrast.term)) for contrast in possible]

    @property
    def terms(self) -> int:
        """How many effects the verdicts are corrected for."""
        return sum(effect is not None for _, effect in self.effects)

    @property
    def sensitivity(self) -> Sensitivity | None:
        main = (effect for contrast, effect in self.effects if contrast.kind != "interaction")
        if not (noises := [effect.noise for effect in main if effect and effect.noise]):
            return None
        if self.folds:
            return Sensitivity(median(each.detectable(self.terms) for each in noises))
        variants = (
            (each, each.with_twice_the_seeds(self.seeds), each.with_twice_the_images())
            for each in noises
        )
        sizes = ([noise.detectable(self.terms) for noise in own] for own in variants)
        return Sensitivity(*map(median, zip(*sizes, strict=True)))
