"""Which candidates a search wants. It keeps no state: the ledger says how far it has come."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from ...results.goal import Goal
from ...results.limits import Limits, Price
from ...results.published import BASELINES, FINAL_MODELS, papers_configurations
from ...results.records import SCREENING_SEED, Epoch, Run, Side, Status
from ...results.speeds import FpsMethod, Speeds
from ...results.target import Target
from ...search_spaces.architecture import Architecture
from ...search_spaces.errors import InputError
from ...search_spaces.recipe import Metric
from ...search_spaces.space import Space
from ..deadline import Deadline
from ..experiment import Experiment
from ..model.prices import Prices
from ..speed import correct_reference, time_parts, untimed_parts
from .affordable import Affordable
from .proposer import Proposer
from .race import Race


@dataclass(frozen=True, kw_only=True)
class SearchPlan:
    reused: list[Architecture]
    queued: list[Architecture]  # the papers' configurations, then candidates left unfinished
    to_propose: int
    exhausts_space: bool

    @property
    def to_train(self) -> int:
        return len(self.queued) + self.to_propose

    @property
    def known_runs(self) -> list[tuple[Architecture, int]]:
        return [(architecture, SCREENING_SEED) for architecture in (*self.reused, *self.queued)]


@dataclass(frozen=True, kw_only=True)
class Search:
    experiment: Experiment
    space: Space
    trials: int
    speeds: Speeds  # what it steers and limits by
    limits: Limits
    target: Target | None = None
    metric: Metric = Metric.MAP50
    with_papers: bool = True
    stops_early: bool = True

    def __post_init__(self) -> None:
        if self.speeds.of_target and (missing := untimed_parts(self.space, self.speeds)):
            raise InputError(
                f"The target has no timing of {missing[0]}, which this space needs. "
                "Run 'fmsd bench' there again, with this --space and any --plugin."
            )

    @cached_property
    def affordable(self) -> Affordable:
        prices = Prices(self.space, len(self.experiment.protocol.classes), self.speeds)
        return Affordable(self.space, prices.of, self.limits.for_predictions())

    @cached_property
    def papers(self) -> list[Architecture]:
        """Both final models and their baselines train whatever the limits."""
        named = papers_configurations(self.space) if self.with_papers else []
        return [a for a in named if a in (*FINAL_MODELS, *BASELINES) or a in self.affordable]

    @property
    def goal(self) -> Goal:
        return Goal(
            metric=self.metric,
            limits=self.limits,
            bench=None if self.target else self.experiment.bench,
            target=self.target,
            end_to_end=self.experiment.fps is FpsMethod.END_TO_END,
        )

    @property
    def lacks_timings(self) -> bool:
        return bool(untimed_parts(self.space, self.speeds))

    def with_timed_parts(self, deadline: Deadline, *, keep: bool = True) -> "Search":
        """With an up-to-date latency model, if time allows. Call this while nothing trains."""
        known = self.speeds
        if self.lacks_timings:
            timings = time_parts(self.space, known, self.experiment.stopwatch(deadline))
        else:
            timings = correct_reference(self.experiment, deadline)
        if keep:
            self.experiment.workspace.ledger.save_timings(timings)
        return replace(self, speeds=Speeds.on(known.bench, [*known.timings.values(), *timings]))

    def nearest_if_none_fits(self) -> tuple[Architecture, Price] | None:
        """FPS counts once the parts are timed. On a target, a pick's prediction gets no slack."""
        limits = self.limits if self.speeds.of_target else self.limits.for_predictions()
        limits = replace(limits, fps=None) if self.lacks_timings else limits
        fitting = Affordable(self.space, self.affordable.price_of, limits)
        if fitting.holds_any():
            return None
        return (nearest := fitting.nearest()), fitting.price_of(nearest)

    def covers(self, architecture: Architecture) -> bool:
        return architecture in self.papers or architecture in self.affordable

    def plan(self) -> SearchPlan:
        runs = {each: run for each, run in self._runs().items() if self.covers(each)}
        settled = [each for each, run in runs.items() if self._is_settled(run)]
        candidates = [each for each in runs if each not in self.papers]
        room = len(self.sample(self.trials))
        missing = max(room - sum(each in settled for each in candidates), 0)
        resumed = [each for each in candidates if each not in settled][:missing]
        return SearchPlan(
            reused=settled,
            queued=[each for each in self.papers if each not in settled] + resumed,
            to_propose=missing - len(resumed),
            exhausts_space=self.trials > room,
        )

    def sample(self, count: int) -> list[Architecture]:
        """Some of the possible candidates, or all of them if there are no more."""
        fitting = self.affordable.shuffled(random.Random(SCREENING_SEED))
        return list(islice((each for each in fitting if each not in self.papers), count))

    def wanted(self, plan: SearchPlan) -> Iterator[tuple[Architecture, int]]:
        """Each proposal is made only when it is asked for, so it draws on all that has finished.

        The caller must enter each run in the ledger before it asks for the next.
        """
        yield from ((architecture, SCREENING_SEED) for architecture in plan.queued)
        proposer = Proposer(self.affordable, self.limits.fps)
        for _ in range(plan.to_propose):
            scores = {a: self._score(run) for a, run in self._runs().items() if a in self.space}
            if architecture := proposer.propose(scores):
                yield architecture, SCREENING_SEED

    def referee(self, run: Run, curve: Sequence[Epoch]) -> dict[Metric, float]:
        """The forecast of a run that is to be stopped; empty for one that may go on."""
        if not self.stops_early or run.architecture in self.papers:
            return {}
        for architecture, other in self._runs().items():
            if other.val and architecture not in self._race and architecture in self.affordable:
                finished = self.experiment.workspace.ledger.curve(other.id)
                self._race.finish(architecture, self._values(finished), other.val.of(self.metric))
        forecast = self._race.forecast_if_behind(run.architecture, self._values(curve))
        return {} if forecast is None else {self.metric: forecast}

    @cached_property
    def _race(self) -> Race:
        return Race(self.affordable.price_of, self.experiment.protocol.settings.epochs)

    def _values(self, curve: Sequence[Epoch]) -> list[float]:
        return [epoch.val.of(self.metric) for epoch in curve]

    def _is_settled(self, run: Run) -> bool:
        may_stay_stopped = self.stops_early and run.architecture not in self.papers
        return self.experiment.is_over(run) or (may_stay_stopped and bool(run.forecast))

    def _score(self, run: Run) -> float | None:
        if run.status is Status.DONE:
            return run.scores_on(Side.VAL).of(self.metric)
        return run.forecast.get(self.metric)

    def _runs(self) -> dict[Architecture, Run]:
        return {
            run.architecture: run for run in self.experiment.runs() if run.seed == SCREENING_SEED
        }
