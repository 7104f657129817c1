"""What to train next, for accuracy, parameters and predicted latency together.

A proposal costs milliseconds and a run minutes. So Optuna proposes several, those and their
neighbours are weighed by their promise, and only the best one trains.
"""

import math
import random
import warnings
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution
from optuna.exceptions import ExperimentalWarning

from ...results.choices import ChoiceModel
from ...search_spaces.architecture import Architecture
from .affordable import Affordable
from .promise import promise

PROPOSALS = 4
MAX_ASKS = 20  # after so many that are known or over a limit, the sampler has dug itself in
MIN_SCORES = 5  # to weigh proposals by
CLIMBS = 3
NEIGHBOURS = 24  # tried in each climb

# The accuracy of each architecture that has been started; None where there is none yet.
Scores = Mapping[Architecture, float | None]


class Proposer:
    """Proposes no architecture twice, and none over a limit."""

    def __init__(self, affordable: Affordable, min_fps: float | None = None) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._affordable, self._space = affordable, affordable.space
        self._slowest = 1 / min_fps if min_fps else math.inf
        self._random = random.Random()
        self.study = optuna.create_study(directions=["maximize", "minimize", "minimize"])
        self._told: set[Architecture] = set()

    def propose(self, scores: Scores) -> Architecture | None:
        """An architecture that is not among `scores`, or None if there is none left."""
        self._seed(len(scores))
        known = {each: score for each, score in scores.items() if score is not None}
        for architecture, score in known.items():
            self._tell(architecture, score)
        pool = self._proposals(scores)
        if len(known) < MIN_SCORES or len(set(known.values())) == 1 or not pool:
            return next(iter(pool), None)
        model = ChoiceModel(known, self._space.options)
        started = [each for each in scores if each in self._affordable] or list(known)

        def best_of(options: Sequence[Architecture]) -> Architecture:
            gains = promise(options, started, model, self._affordable.price_of, self._slowest)
            return options[int(np.argmax(gains))]

        best = best_of(pool)
        for _ in range(CLIMBS):
            best = best_of([best, *self._neighbours(best, scores)])
        return best

    def _seed(self, seed: int) -> None:
        """Anew for each proposal, so that a search which was interrupted makes the same draws."""
        self._random.seed(seed)
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            self.study.sampler = optuna.samplers.TPESampler(
                multivariate=True, group=True, seed=seed
            )

    def _proposals(self, scores: Scores) -> list[Architecture]:
        found: list[Architecture] = []
        for _ in range(MAX_ASKS):
            trial = self.study.ask()
            architecture = self._space.draw(trial.suggest_categorical)
            # Withdrawn, since most will never train. Those that do are told with their scores.
            self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
            if architecture not in self._affordable:
                self._tell(architecture, 0)  # of a trial over a limit, Optuna reads only how far
            elif architecture not in scores:
                found.append(architecture)
            if len(found) == PROPOSALS:
                break
        untried = (each for each in self._affordable.shuffled(self._random) if each not in scores)
        return found or list(islice(untried, 1))

    def _neighbours(self, centre: Architecture, scores: Scores) -> list[Architecture]:
        """Some that differ in one choice, are untried and fit the limits."""
        some = self._space.neighbours(centre, self._random, NEIGHBOURS)
        return [each for each in some if each not in scores and each in self._affordable]

    def _tell(self, architecture: Architecture, score: float) -> None:
        if architecture in self._told:
            return
        self._told.add(architecture)
        price = self._affordable.price_of(architecture)
        decisions = {"base": self._space.bases, **self._space.decisions(architecture.base)}
        excess = self._affordable.limits.excess(price)
        self.study.add_trial(
            optuna.trial.create_trial(
                params=self._space.choices_of(architecture),
                distributions={name: CategoricalDistribution(o) for name, o in decisions.items()},
                values=[score, price.params, price.latency],
                constraints={str(axis): share for axis, share in excess.items()},
            )
        )
