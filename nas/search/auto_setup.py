"""What `auto` settles before it trains: its time, its bases, its space and its first rung."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from statistics import fmean
from typing import Self

from ...results.costs.goal import Goal
from ...results.costs.limits import CostEstimate
from ...results.published.tables import FINAL_MODELS
from ...results.store.keys import fingerprint
from ...results.store.records import SCREENING_SEED, SYNTHETIC, Run
from ...search_spaces.auto import AutoSpace, bases_for
from ...search_spaces.candidate import Candidate
from ...search_spaces.ladder import GROWTH, Ladder
from ...search_spaces.recipe import read_changes
from ..costs.counts import cost_of
from ..execution.callback import Callback
from ..execution.plan import AutoPlan
from ..execution.time_estimate import TimeEstimate
from ..experiment import Experiment
from .auto_defaults import screening_folds, usual_hours, with_bases, with_runtime
from .calibration import Calibration
from .constraints import Constraints
from .request import Request
from .screening import Screening

HOUR = 3600
# Of the time: for the first rung, for any one of its runs, and for the papers' two models.
FIRST_SHARE, RUN_SHARE, PAPERS_SHARE = 0.2, 0.08, 0.08
LEAST_TRIALS, MOST_TRIALS = 3, 48


@dataclass(frozen=True, kw_only=True)
class AutoSetup:
    experiment: Experiment  # at the recipe's length
    request: Request  # with a time
    is_time_chosen: bool
    auto: AutoSpace
    constraints: Constraints  # These do not include the time.

    @classmethod
    def of(cls, experiment: Experiment, request: Request, callback: Callback) -> Self:
        experiment = experiment if request.is_timing_given else with_runtime(experiment)
        experiment, bases = with_bases(experiment, None if request.dry_run else callback.tell)
        protocol, fixed = experiment.protocol, list(read_changes(experiment.recipe.changes))
        auto = AutoSpace.fit(experiment.profile, protocol.settings, bases, fixed)
        space = auto.space.without(protocol.own_choices)
        experiment = experiment.sharing_gpus(auto.starters)
        timed = replace(request, allowed=request.allowed or HOUR * usual_hours(experiment))
        calibration = Calibration(experiment, space, request.goal(experiment))
        calibration.check_any_fits()
        if request.limits.fps:
            constraints = calibration.timed_for_limits(
                callback, timed.deadline, dry_run=request.dry_run
            )
        else:
            constraints = Constraints(space, partial(_rough_cost, experiment), request.limits)
        return cls(
            experiment=experiment,
            request=timed,
            is_time_chosen=request.allowed is None,
            auto=auto._replace(space=space),
            constraints=constraints,
        )

    @cached_property
    def goal(self) -> Goal:
        return self.request.goal(self.experiment)

    @cached_property
    def key(self) -> str:
        """Of all that chooses the ladder, so that the same command finds it again."""
        request, protocol = self.request, self.experiment.protocol
        asked = [
            request.trials,
            request.fresh_seeds,
            request.with_papers,
            request.uses_ladder,
            self.fixed_epochs,
        ]
        goal = [
            request.metric,
            asdict(request.limits),
            self.experiment.runtime,
            self.experiment.fps,
        ]
        space = [self.auto.space.bases, self.auto.space.options]
        return fingerprint([protocol.key, request.allowed, *asked, *goal, *space])

    @property
    def fixed_epochs(self) -> int | None:
        """The last rung's, where the user has chosen it."""
        is_set = "epochs" in read_changes(self.experiment.recipe.changes)
        return (
            self.experiment.protocol.settings.epochs
            if is_set or not self.request.uses_ladder
            else None
        )

    @property
    def first_seconds(self) -> float:
        return (FIRST_SHARE if self.request.uses_ladder else 0.5) * self._allowed

    @cached_property
    def ladder(self) -> Ladder:
        if stored := self.experiment.workspace.ledger.ladder(self.key):
            return stored
        whole, lanes = self.experiment.protocol.settings.epochs, self.experiment.devices.slots
        epochs = min(self.experiment.shortest_budget, whole)
        if not self.request.uses_ladder:
            epochs = whole
        typical = fmean(self._seconds(each, 1) for each in self.auto.starters[:5])
        while (
            GROWTH * epochs <= whole
            and MOST_TRIALS * GROWTH * epochs * typical <= lanes * self.first_seconds
        ):
            epochs *= GROWTH
        with_papers = self.request.with_papers and self._papers_fit(epochs)
        fitting = round(lanes * self.first_seconds / (epochs * typical))
        trials = min(max(fitting, LEAST_TRIALS + 2 * with_papers), MOST_TRIALS)
        if self.request.trials is not None:
            trials = self.request.trials + 2 * with_papers
        return Ladder(
            first_epochs=epochs,
            trials=trials,
            with_papers=with_papers,
            folds=screening_folds(self.experiment),
        )

    @cached_property
    def first_rung(self) -> Experiment:
        return self.experiment.with_settings(
            epochs=self.ladder.first_epochs, folds=self.ladder.folds
        )

    @cached_property
    def screening(self) -> Screening:
        known = self.constraints
        return Screening(
            experiment=self.first_rung,
            constraints=Constraints(
                known.space, known.estimate_cost, known.limits, self._can_train
            ),
            trials=self.ladder.trials,
            metric=self.goal.metric,
            min_fps=self.goal.limits.fps,
            with_papers=False,
        )

    @cached_property
    def usual(self) -> Candidate:
        """The one to beat, in its heaviest form within the limits."""
        return next(filter(self.screening.covers, self.auto.lighter), self.auto.starters[0])

    @cached_property
    def starters(self) -> list[Candidate]:
        """In their order on the first rung."""
        fitting = list(
            filter(self.screening.covers, dict.fromkeys([self.usual, *self.auto.starters]))
        )
        own = fitting[: self.ladder.trials - len(self._papers)]
        return [*own[:LEAST_TRIALS], *self._papers, *own[LEAST_TRIALS:]]

    @property
    def promised(self) -> list[Candidate]:
        """These train even if the first rung overruns its time."""
        return self.starters[: LEAST_TRIALS + len(self._papers)]

    def is_trial(self, run: Run) -> bool:
        is_ours = run.candidate in self._papers or run.candidate in self.constraints
        return run.seed == SCREENING_SEED and is_ours

    def plan(self) -> AutoPlan:
        first, rungs = self.first_rung, self.ladder.rungs
        wanted = [
            (each, SCREENING_SEED) for each in (rungs[0].candidates if rungs else self.starters)
        ]
        pending = any(map(first.pretrained.pending_download, self.auto.space.bases))
        missing = wanted if pending else first.to_train(wanted)
        wants_hub = not first.pretrained.key and first.dataset.source != SYNTHETIC
        offered = bases_for(first.protocol.settings) if wants_hub else []
        return AutoPlan(
            experiment=first,
            wanted=wanted,
            missing=missing,
            phases=[[each for each, _ in missing]],
            at_once=first.devices.slots,
            goal=self.goal,
            space=self.auto.space,
            ladder=self.ladder,
            allowed=self._allowed,
            is_time_chosen=self.is_time_chosen,
            lacks_papers=self.request.with_papers and not self.ladder.with_papers,
            bases_without_weights=[each for each in offered if each not in self.auto.space.bases],
        )

    @property
    def _papers(self) -> list[Candidate]:
        return list(FINAL_MODELS) if self.ladder.with_papers else []

    @property
    def _allowed(self) -> float:
        assert self.request.allowed is not None
        return self.request.allowed

    def _papers_fit(self, epochs: int) -> bool:
        if not all(map(self.experiment.pretrained.fits, FINAL_MODELS)):
            return False
        # They are timed themselves, since they may see each image as many tiles.
        estimate = TimeEstimate.of(self.experiment.with_settings(epochs=epochs), FINAL_MODELS)
        lanes = self.experiment.devices.slots
        seconds = sum(estimate.run_seconds(each, lanes) for each in FINAL_MODELS) if estimate else 0
        return seconds <= PAPERS_SHARE * self._allowed * lanes

    def _can_train(self, candidate: Candidate) -> bool:
        epochs = self.ladder.first_epochs
        own, usual = (self._seconds(each, epochs) for each in (candidate, self.auto.starters[0]))
        is_quick = own <= max(RUN_SHARE * self._allowed, 1.2 * usual)
        return is_quick and self.experiment.pretrained.fits(candidate)

    def _seconds(self, candidate: Candidate, epochs: int) -> float:
        """If no step can be timed here, the shortest run is taken to need half its share."""
        lanes, estimate = self.experiment.devices.slots, self._estimate
        shortest = (
            estimate.run_seconds(candidate, lanes) if estimate else RUN_SHARE * self._allowed / 2
        )
        return shortest * epochs / self.experiment.shortest_budget

    @cached_property
    def _estimate(self) -> TimeEstimate | None:
        shortest = self.experiment.with_settings(epochs=self.experiment.shortest_budget)
        return TimeEstimate.of(shortest, self.auto.starters[:3], also=self.auto.starters[:1])


def _rough_cost(experiment: Experiment, candidate: Candidate) -> CostEstimate:
    """With no limit on FPS, its arithmetic stands in for its latency, and nothing need be timed."""
    cost, (_, shape, passes) = (
        cost_of(candidate, len(experiment.dataset.classes)),
        experiment.protocol.workload(candidate),
    )
    return CostEstimate(cost.params, cost.gflops, cost.gflops * shape.pixels * passes / 1e9)
