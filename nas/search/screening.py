"""Which candidates a search tries, each on one seed. The ledger says how far it has come."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from ...results.published.tables import BASELINES, FINAL_MODELS, papers_configurations
from ...results.store.records import SCREENING_SEED, Run
from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from ..experiment import Experiment, Wanted
from .constraints import Constraints
from .sampler import Sampler


@dataclass(frozen=True, kw_only=True)
class ScreeningPlan:
    reused: list[Candidate]
    queued: list[Candidate]  # the papers' configurations, the promoted, then any left unfinished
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
    promoted: Sequence[Candidate] = ()  # from the rung below
    skipped: frozenset[Candidate] = frozenset()  # since they train on another rung

    @cached_property
    def papers(self) -> list[Candidate]:
        """Both final models and their baselines train whatever the limits."""
        named = papers_configurations(self.constraints.space) if self.with_papers else []
        return [c for c in named if c in (*FINAL_MODELS, *BASELINES) or c in self.constraints]

    def covers(self, candidate: Candidate) -> bool:
        return candidate in self.papers or (
            candidate in self.constraints and candidate not in self.skipped
        )

    def is_trial(self, run: Run) -> bool:
        return run.seed == SCREENING_SEED and self.covers(run.candidate)

    def plan(self) -> ScreeningPlan:
        runs = {each: run for each, run in self._runs().items() if self.covers(each)}
        named = [*self.papers, *self.promoted]
        # These may have trained under another protocol.
        runs |= {c: run for c in named if (run := self.experiment.run(c, SCREENING_SEED))}
        settled = [each for each, run in runs.items() if self.experiment.is_over(run)]
        candidates = [each for each in runs if each not in self.papers]
        room = len(self.sample(self.trials))
        missing = max(room - sum(each in settled for each in candidates), 0)
        resumed = [each for each in candidates if each not in settled][:missing]
        return ScreeningPlan(
            reused=settled,
            queued=[each for each in dict.fromkeys(named + resumed) if each not in settled],
            to_propose=missing - len(resumed),
            exhausts_space=self.trials > room,
        )

    def sample(self, count: int) -> list[Candidate]:
        """Some of the possible candidates, or all of them if there are no more."""
        fitting = self.constraints.shuffled(random.Random(0))
        return list(
            islice((each for each in fitting if each not in {*self.papers, *self.skipped}), count)
        )

    def proposals(self, count: int) -> Iterator[Wanted]:
        """Each is made only when it is asked for, so it draws on all that has finished.

        The caller must enter each run in the ledger before it asks for the next.
        """
        sampler, space = Sampler(self.constraints, self.min_fps), self.constraints.space
        for _ in range(count):
            scores = {c: self._score(run) for c, run in self._runs().items() if c in space}
            if candidate := sampler.propose(dict.fromkeys(self.skipped) | scores):
                yield candidate, SCREENING_SEED

    def _score(self, run: Run) -> float | None:
        return run.val.of(self.metric) if run.val else None

    def _runs(self) -> dict[Candidate, Run]:
        return {run.candidate: run for run in self.experiment.runs() if run.seed == SCREENING_SEED}
