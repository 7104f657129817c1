"""What to train next, for accuracy, parameters and predicted latency together.

A proposal costs milliseconds and a run minutes. So Optuna proposes several, those and their
neighbours are weighed by their expected gain, and only the best one trains.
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

from ...results.analysis.choices import fit_surrogate
from ...search_spaces.candidate import Candidate
from .acquisition import expected_gain
from .constraints import Constraints

PROPOSALS = 4
MAX_ASKS = 20  # after so many that are known or over a limit, the sampler has dug itself in
MIN_SCORES = 5  # to weigh proposals by
CLIMBS = 3
NEIGHBOURS = 24  # tried in each climb


class Sampler:
    """Proposes no candidate twice, and none over a limit."""

    def __init__(self, constraints: Constraints, min_fps: float | None = None) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._constraints, self._space = constraints, constraints.space
        self._slowest = 1 / min_fps if min_fps else math.inf
        self._random = random.Random()
        self.study = optuna.create_study(directions=["maximize", "minimize", "minimize"])
        self._told: set[Candidate] = set()

    def propose(self, scores: Mapping[Candidate, float | None]) -> Candidate | None:
        """`scores` has each candidate that has started, with its accuracy once it has one."""
        self._seed(len(scores))
        known = {each: score for each, score in scores.items() if score is not None}
        for candidate, score in known.items():
            self._tell(candidate, score)
        pool = self._proposals(scores)
        if len(known) < MIN_SCORES or len(set(known.values())) == 1 or not pool:
            return next(iter(pool), None)
        model = fit_surrogate(known, self._space.examples)
        started = [each for each in scores if each in self._constraints] or list(known)

        def best_of(options: Sequence[Candidate]) -> Candidate:
            gains = expected_gain(
                options, started, model, self._constraints.estimate_cost, self._slowest
            )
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

    def _proposals(self, scores: Mapping[Candidate, float | None]) -> list[Candidate]:
        found: list[Candidate] = []
        for _ in range(MAX_ASKS):
            trial = self.study.ask()
            candidate = self._space.draw(trial.suggest_categorical)
            # Withdrawn, since most will never train. Those that do are told with their scores.
            self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
            if candidate not in self._constraints:
                self._tell(candidate, 0)  # of a trial over a limit, Optuna reads only how far
            elif candidate not in scores:
                found.append(candidate)
            if len(found) == PROPOSALS:
                break
        untried = (each for each in self._constraints.shuffled(self._random) if each not in scores)
        return found or list(islice(untried, 1))

    def _neighbours(
        self, centre: Candidate, scores: Mapping[Candidate, float | None]
    ) -> list[Candidate]:
        """Some that differ in one choice, are untried and fit the limits."""
        some = islice(self._space.neighbours(centre, self._random), NEIGHBOURS)
        return [each for each in some if each not in scores and each in self._constraints]

    def _tell(self, candidate: Candidate, score: float) -> None:
        if candidate in self._told:
            return
        self._told.add(candidate)
        estimate = self._constraints.estimate_cost(candidate)
        decisions = self._space.decisions(candidate)
        excess = self._constraints.limits.excess(estimate)
        self.study.add_trial(
            optuna.trial.create_trial(
                params=self._space.answers(candidate),
                distributions={name: CategoricalDistribution(o) for name, o in decisions.items()},
                values=[score, estimate.params, estimate.latency],
                constraints={str(axis): share for axis, share in excess.items()},
            )
        )
