"""A search from start to end: candidates, their timing, and the confirmation, within its time."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Self

from ...results.confirmation import MAX_FINALISTS, choose_contest
from ...results.records import Contest, Run
from ...results.speeds import FpsMethod, Speeds
from ...results.standings import Standings, standings
from ...search_spaces.architecture import Architecture
from ..deadline import NEVER, Deadline
from ..pace import ENDING_SECONDS, STARTING_SECONDS, Pace, estimate_pace, pace_of_earlier_runs
from ..recorder import Recorder
from ..speed import time_parts, untimed, untimed_parts
from .search import SEED, Search, SearchPlan

MAX_CONFIRMATION_SHARE = 0.5  # of the time given
CONFIRMATION_MARGIN = 1.25  # finalists can be slower than the typical run
REPLAN_SECONDS = 2


def lacks_timings(search: Search) -> bool:
    return bool(untimed_parts(search.space, search.speeds))


def with_timed_parts(search: Search, *, keep: bool) -> Search:
    """The search with a whole latency model. Call this only while nothing trains."""
    experiment, known = search.experiment, search.speeds
    with experiment.workspace.writing() if keep else nullcontext():
        timings = time_parts(search.space, known, experiment.stopwatch())
        if keep:
            experiment.workspace.ledger.save_timings(timings)
    return replace(search, speeds=Speeds.on(known.bench, [*known.timings.values(), *timings]))


@dataclass(frozen=True, kw_only=True)
class Campaign:
    search: Search
    confirm: int
    deadline: Deadline
    pace: Pace | None = None

    @classmethod
    def of(cls, search: Search, plan: SearchPlan, *, confirm: int, deadline: Deadline) -> Self:
        """With the pace of its training, if there is any left to do."""
        campaign = cls(search=search, confirm=confirm, deadline=deadline)
        if not (plan.to_train or campaign.confirmation_runs(plan)):
            return campaign
        typical = [*plan.queued, *search.sample(1)] or plan.reused
        return replace(campaign, pace=estimate_pace(search.experiment, typical))

    @property
    def most_confirmation_runs(self) -> int:
        return self.confirm * (MAX_FINALISTS + 1 + self.search.with_papers)

    def confirmation_runs(self, plan: SearchPlan) -> int:
        """How many are left to train, or at most, while the finalists are not known."""
        if plan.to_train:
            return self.most_confirmation_runs
        return len(self.missing(contest)) if (contest := self.contest()) else 0

    def standings(self, contest: Contest | None) -> Standings:
        rivals = contest.rivals if contest else []
        return self._standings(
            lambda r: self.search.covers(r.architecture) or r.architecture in rivals
        )

    def _standings(self, include: Callable[[Run], bool]) -> Standings:
        search, experiment = self.search, self.search.experiment
        return standings(
            experiment.workspace.ledger,
            experiment.protocol,
            search.metric,
            include=include,
            speeds=search.speeds if search.speeds.of_target else experiment.speeds(),
            limits=search.limits,
            limits_end_to_end=experiment.fps is FpsMethod.END_TO_END,
        )

    def contest(self) -> Contest | None:
        """As the ledger stands now."""
        first = self._standings(
            lambda run: run.seed == SEED and self.search.covers(run.architecture)
        )
        return choose_contest(first, self.confirm, with_papers=self.search.with_papers)

    def missing(self, contest: Contest) -> list[tuple[Architecture, int]]:
        return self.search.experiment.to_train(contest.runs)

    def known_runs(self, plan: SearchPlan) -> list[tuple[Architecture, int]]:
        contest = None if plan.to_train else self.contest()
        return [*plan.known_runs, *(contest.runs if contest else ())]

    def runs_left(self, recorder: Recorder) -> int:
        """What the deadline has kept it from, once it has been carried out."""
        if self.deadline == NEVER:
            return 0
        plan = self.search.plan()
        return recorder.left_of(plan.to_train) or recorder.left_of(
            self.confirmation_runs(replace(plan, queued=[], to_propose=0))
        )

    def carry_out(self, plan: SearchPlan, recorder: Recorder) -> Contest | None:
        experiment, closing = self.search.experiment, self.deadline.sooner(ENDING_SECONDS)
        if plan.to_train:
            self._train_candidates(plan, recorder, closing)
        recorder.time_finished(experiment.runs(), closing)
        if contest := self.contest_in_time():
            experiment.workspace.ledger.save_contest(experiment.protocol.key, contest)
            if missing := self.missing(contest):
                from .trials import train_all

                recorder.watcher.begin("Confirming the finalists", len(missing))
                train_all(iter(missing), recorder, time_is_up=lambda: closing.passed)
                recorder.time_finished(experiment.runs(), closing)
        return contest

    def _train_candidates(self, plan: SearchPlan, recorder: Recorder, closing: Deadline) -> None:
        search, experiment = self.search, self.search.experiment
        if lacks_timings(search):
            recorder.watcher.begin("Timing the space's parts")
            timings = time_parts(search.space, search.speeds, experiment.stopwatch(closing))
            experiment.workspace.ledger.save_timings(timings)
            search = replace(search, speeds=experiment.speeds())
        if closing.left > STARTING_SECONDS:
            from .trials import train_all  # Ray takes seconds to import and to start

            recorder.watcher.begin("Searching", plan.to_train)
            time_is_up = self._searching_ends(closing)
            train_all(search.wanted(plan), recorder, time_is_up=time_is_up, referee=search.referee)

    def _searching_ends(self, closing: Deadline) -> Callable[[], bool]:
        """Candidates must leave time for what follows them, reckoned by the latest pace."""
        allowed, experiment = closing.left * MAX_CONFIRMATION_SHARE, self.search.experiment

        @lru_cache(maxsize=1)
        def reserved(_moment: float) -> float:
            if self.deadline == NEVER or (pace := self._latest_pace()) is None:
                return 0
            confirming = pace.seconds_for(self.most_confirmation_runs, experiment.devices.slots)
            graphs, end_to_end = untimed(experiment, experiment.runs())
            timing = pace.seconds_to_time(len(graphs) + len(end_to_end))
            return timing + min(CONFIRMATION_MARGIN * confirming, allowed)

        return lambda: closing.left <= reserved(time.monotonic() // REPLAN_SECONDS)

    def contest_in_time(self) -> Contest | None:
        """The most of the contest that fits: finalists go first, and then seeds."""
        contest, closing = self.contest(), self.deadline.sooner(ENDING_SECONDS)
        if not (contest and (pace := self._latest_pace())):
            return contest
        at_once = self.search.experiment.devices.slots
        for seeds, count in product(range(contest.seeds, 0, -1), range(MAX_FINALISTS, 0, -1)):
            smaller = replace(contest, seeds=seeds, finalists=contest.finalists[:count])
            runs = len(self.missing(smaller))
            if not runs or pace.seconds_for(runs, at_once) <= closing.left:
                return smaller
        return None

    def _latest_pace(self) -> Pace | None:
        return pace_of_earlier_runs(self.search.experiment) or self.pace
