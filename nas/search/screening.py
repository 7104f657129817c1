"""Which candidates a search tries, each on one seed. The ledger says how far it has come."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from ...results.published.tables import BASELINES, FINAL_MODELS, papers_configurations
from ...results.store.records import SCREENING_SEED, Epoch, Run, Status, Subset
from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from ..experiment import Experiment, Wanted
from .constraints import Constraints
from .pruner import Pruner
from .sampler import Sampler


@dataclass(frozen=True, kw_only=True)
class ScreeningPlan:
    reused: list[Candidate]
    queued: list[Candidate]  # the papers' configurations, then candidates left unfinished
    to_propose: int
    exhausts_space: bool

    @property
    def to_train(self) -> int:
        return len(self.queued) + self.to_propose


@dataclass(frozen=True, kw_only=True)
class Screening:
    experiment: Experiment
    constraints: Constraints
    trials: int
    metric: Metric = Metric.MAP50
    min_fps: float | None = None
    with_papers: bool = True
    stops_early: bool = True

    @cached_property
    def papers(self) -> list[Candidate]:
        """Both final models and their baselines train whatever the limits."""
        named = papers_configurations(self.constraints.space) if self.with_papers else []
        return [c for c in named if c in (*FINAL_MODELS, *BASELINES) or c in self.constraints]

    def covers(self, candidate: Candidate) -> bool:
        return candidate in self.papers or candidate in self.constraints

    def plan(self) -> ScreeningPlan:
        runs = {each: run for each, run in self._runs().items() if self.covers(each)}
        # One of the papers' may have trained under another protocol.
        runs |= {c: run for c in self.papers if (run := self.experiment.run(c, SCREENING_SEED))}
        settled = [each for each, run in runs.items() if self._is_settled(run)]
        candidates = [each for each in runs if each not in self.papers]
        room = len(self.sample(self.trials))
        missing = max(room - sum(each in settled for each in candidates), 0)
        resumed = [each for each in candidates if each not in settled][:missing]
        return ScreeningPlan(
            reused=settled,
            queued=[each for each in self.papers if each not in settled] + resumed,
            to_propose=missing - len(resumed),
            exhausts_space=self.trials > room,
        )

    def sample(self, count: int) -> list[Candidate]:
        """Some of the possible candidates, or all of them if there are no more."""
        fitting = self.constraints.shuffled(random.Random(0))
        return list(islice((each for each in fitting if each not in self.papers), count))

    def proposals(self, count: int) -> Iterator[Wanted]:
        """Each is made only when it is asked for, so it draws on all that has finished.

        The caller must enter each run in the ledger before it asks for the next.
        """
        sampler, space = Sampler(self.constraints, self.min_fps), self.constraints.space
        for _ in range(count):
            scores = {c: self._score(run) for c, run in self._runs().items() if c in space}
            if candidate := sampler.propose(scores):
                yield candidate, SCREENING_SEED

    def prune(self, run: Run, curve: Sequence[Epoch]) -> dict[Metric, float]:
        """The forecast of a run that is to be stopped. It is empty for one that may go on."""
        # Only runs of one length have curves that can be compared, epoch for epoch.
        if not (self.stops_early and curve[-1].val):
            return {}
        if run.candidate in self.papers or _has_own_length(run.candidate):
            return {}
        for candidate, other in self._runs().items():
            is_new = candidate not in self._pruner and not _has_own_length(candidate)
            if other.val and is_new and candidate in self.constraints:
                finished = self.experiment.workspace.ledger.curve(other.id)
                self._pruner.finish(candidate, self._values(finished), other.val.of(self.metric))
        forecast = self._pruner.forecast_if_behind(run.candidate, self._values(curve))
        return {} if forecast is None else {self.metric: forecast}

    @cached_property
    def _pruner(self) -> Pruner:
        settings = self.experiment.protocol.settings
        return Pruner(self.constraints.estimate_cost, settings.epochs, settings.val_period)

    def _values(self, curve: Sequence[Epoch]) -> list[float]:
        """An epoch that was not validated counts as the last one that was."""
        values = [0.0]
        for epoch in curve:
            values.append(epoch.val.of(self.metric) if epoch.val else values[-1])
        return values[1:]

    def _is_settled(self, run: Run) -> bool:
        may_stay_stopped = self.stops_early and run.candidate not in self.papers
        return self.experiment.is_over(run) or (may_stay_stopped and bool(run.forecast))

    def _score(self, run: Run) -> float | None:
        if run.status is Status.DONE:
            return run.scores_on(Subset.VAL).of(self.metric)
        return run.forecast.get(self.metric)

    def _runs(self) -> dict[Candidate, Run]:
        return {run.candidate: run for run in self.experiment.runs() if run.seed == SCREENING_SEED}


def _has_own_length(candidate: Candidate) -> bool:
    return any(map(candidate.option, ("epochs", "steps_per_epoch", "val_period")))
