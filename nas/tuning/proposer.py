"""Optuna proposes architectures, for accuracy, parameters and GFLOPs together."""

import random
import warnings
from collections.abc import Mapping

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.trial import TrialState

from ...results.records import Run, Side, Status
from ...search_spaces.architecture import Architecture
from ...search_spaces.recipe import Metric
from ...search_spaces.space import Space, choices_of

SEED = 0
# After this many proposals of architectures that it already knows, the sampler has dug itself in.
MAX_REPEATS = 20


class Proposer:
    """Proposes no architecture twice. All that it knows, it has from the runs that it is shown."""

    def __init__(self, space: Space, metric: Metric) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._metric = space, metric
        self._random = random.Random(SEED)
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(multivariate=True, group=True, seed=SEED)
        self.study = optuna.create_study(
            directions=["maximize", "minimize", "minimize"], sampler=sampler
        )
        self._known: set[Architecture] = set()
        self._unanswered: list[tuple[optuna.Trial, Architecture]] = []

    def propose(self, runs: Mapping[Architecture, Run]) -> Architecture | None:
        """An architecture that is not among the space's `runs`, or None if there is none left."""
        self._learn(runs)
        if len(runs) >= self._space.size:
            return None
        for _ in range(MAX_REPEATS):
            trial = self.study.ask()
            architecture = self._space.draw(trial.suggest_categorical)
            self._unanswered.append((trial, architecture))
            if architecture not in runs:
                self._known.add(architecture)
                return architecture
            self._learn(runs)  # a repeat is answered from the ledger: failing it would breed more
        while architecture in runs:
            architecture = self._space.draw(lambda _, options: self._random.choice(options))
        return architecture

    def _learn(self, runs: Mapping[Architecture, Run]) -> None:
        asked, self._unanswered = self._unanswered, []
        for trial, architecture in asked:
            run = runs.get(architecture)
            if run and run.status is Status.DONE:
                self.study.tell(trial, self._objectives(run))
            elif run and run.status is Status.FAILED:
                self.study.tell(trial, state=TrialState.FAIL)
            else:
                self._unanswered.append((trial, architecture))
        for architecture, run in runs.items():
            if run.status is Status.DONE and architecture not in self._known:
                self._known.add(architecture)
                self.study.add_trial(self._as_trial(run))

    def _as_trial(self, run: Run) -> optuna.trial.FrozenTrial:
        decisions = {"base": self._space.bases, **self._space.decisions(run.architecture.base)}
        return optuna.trial.create_trial(
            params=choices_of(run.architecture),
            distributions={name: CategoricalDistribution(o) for name, o in decisions.items()},
            values=self._objectives(run),
        )

    def _objectives(self, run: Run) -> list[float]:
        return [run.scores_on(Side.VAL).of(self._metric), run.cost.params, run.cost.gflops]
