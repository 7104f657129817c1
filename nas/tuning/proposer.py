"""Optuna proposes architectures, for accuracy, parameters and predicted latency together."""

import random
import warnings
from collections.abc import Mapping

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.exceptions import ExperimentalWarning

from ...search_spaces.architecture import Architecture
from ...search_spaces.space import choices_of
from .affordable import Affordable

# After this many proposals that are known or over a limit, the sampler has dug itself in.
MAX_REFUSALS = 20

# The accuracy of each architecture that has been started; None where there is none yet.
Scores = Mapping[Architecture, float | None]


class Proposer:
    """Proposes no architecture twice, and none over a limit."""

    def __init__(self, affordable: Affordable, seed: int = 0) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._affordable, self._space = affordable, affordable.space
        self._random = random.Random(seed)
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(multivariate=True, group=True, seed=seed)
        self.study = optuna.create_study(
            directions=["maximize", "minimize", "minimize"], sampler=sampler
        )
        self._told: set[Architecture] = set()

    def propose(self, scores: Scores) -> Architecture | None:
        """An architecture that is not among `scores`, or None if there is none left."""
        for architecture, score in scores.items():
            if score is not None:
                self._tell(architecture, score)
        for _ in range(MAX_REFUSALS):
            architecture = self._ask()
            if architecture not in self._affordable:
                self._tell(architecture, 0)
            elif architecture not in scores:
                return architecture
        untried = (each for each in self._affordable.shuffled(self._random) if each not in scores)
        return next(untried, None)

    def _ask(self) -> Architecture:
        trial = self.study.ask()
        architecture = self._space.draw(trial.suggest_categorical)
        self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return architecture

    def _tell(self, architecture: Architecture, score: float) -> None:
        if architecture in self._told:
            return
        self._told.add(architecture)
        price = self._affordable.price_of(architecture)
        decisions = {"base": self._space.bases, **self._space.decisions(architecture.base)}
        excess = self._affordable.limits.excess(price)
        self.study.add_trial(
            optuna.trial.create_trial(
                params=choices_of(architecture),
                distributions={name: CategoricalDistribution(o) for name, o in decisions.items()},
                values=[score, price.params, price.latency],
                constraints={str(axis): share for axis, share in excess.items()},
            )
        )
