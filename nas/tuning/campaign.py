"""A search from start to end: candidates, their timing, and the confirmation, within its time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Self

from ...results.confirmation import MAX_FINALISTS, best_seed, choose_contest, fresh_runs, pick
from ...results.records import SCREENING_SEED, Contest, Run
from ...results.speeds import FpsMethod
from ...results.standings import Standings, standings
from ...search_spaces.architecture import Architecture
from ..deadline import NEVER, Deadline
from ..pace import STARTING_SECONDS, Pace, ending_seconds, estimate_pace, pace_of_earlier_runs
from ..recorder import Recorder
from ..speed import untimed
from .search import Search, SearchPlan

MAX_CONFIRMATION_SHARE = 0.5  # of the time given
CONFIRMATION_MARGIN = 1.25  # finalists can be slower than the typical run
REPLAN_SECONDS = 2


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

    def confirmation_runs(self, plan: SearchPlan) -> int:
        """How many are left to train, or at most, while the finalists are not known."""
        experiment = self.search.experiment
        if plan.to_train or (
            self.search.limits.fps and any(untimed(experiment, experiment.runs()))
        ):
            return self._runs_of(MAX_FINALISTS, self.confirm)
        return self._missing(self._contest(MAX_FINALISTS, self.confirm))

    def known_runs(self, plan: SearchPlan) -> list[tuple[Architecture, int]]:
        contest = None if plan.to_train else self._contest(MAX_FINALISTS, self.confirm)
        return [*plan.known_runs, *(contest.runs if contest else ())]

    def carry_out(self, plan: SearchPlan, recorder: Recorder) -> Contest | None:
        experiment, closing = self.search.experiment, self._closing
        experiment.workspace.ledger.save_goal(experiment.protocol, self.search.goal)
        if plan.to_train:
            self._train_candidates(plan, recorder)
        recorder.time_finished(closing)
        if recorder.gave_up or (contest := self.contest_in_time()) is None:
            return None
        # Before its runs, or `clean` could take a finalist's weights after an interruption.
        self._save(contest)
        if (missing := experiment.to_train(contest.runs)) and closing.left > STARTING_SECONDS:
            from .trials import train_all  # Ray takes seconds to import and to start

            recorder.watcher.begin("Confirming the finalists", len(missing))
            train_all(iter(missing), recorder, time_is_up=lambda: closing.passed)
            recorder.time_finished(closing)
        contest = self._save(contest)
        self._restore_weights(contest, recorder)
        return contest

    def _save(self, contest: Contest) -> Contest:
        """With the rivals that are shown to be within the limits by now."""
        entries, experiment = self.standings(contest).entries, self.search.experiment
        within = [
            e.architecture for e in entries if e.architecture in contest.rivals and not e.over
        ]
        contest = replace(contest, rivals_within_limits=tuple(within))
        experiment.workspace.ledger.save_contest(experiment.protocol.key, contest)
        return contest

    def _restore_weights(self, contest: Contest, recorder: Recorder) -> None:
        """The pick must be ready to export."""
        experiment = self.search.experiment
        if (winner := pick(contest, runs := experiment.runs())) and self.deadline == NEVER:
            run = best_seed(fresh_runs(contest, runs)[winner], contest.metric)
            for lost in experiment.to_train([(winner, run.seed)], for_weights=True):
                recorder.watcher.begin("Training the pick again", 1)
                recorder.train_here(*lost)

    def contest_in_time(self) -> Contest | None:
        """The largest that fits, with two seeds if at all possible, as a verdict needs them.

        If none fits, the whole one: its runs can at least get ahead for the next command.
        """
        whole, pace = self._contest(MAX_FINALISTS, self.confirm), self._latest_pace()
        if self.deadline == NEVER or pace is None:
            return whole
        shapes = product(range(MAX_FINALISTS, 0, -1), range(self.confirm, 0, -1))
        for finalists, seeds in sorted(shapes, key=lambda shape: shape[1] < 2):
            smaller = self._contest(finalists, seeds)
            if 0 < self._seconds_for(pace, self._missing(smaller)) <= self._closing.left:
                return smaller
        return whole

    def runs_left(self, recorder: Recorder) -> int:
        """What the deadline has kept it from, once it has been carried out."""
        if self.deadline == NEVER:
            return 0
        unconfirmed = self._missing(self._contest(MAX_FINALISTS, self.confirm))
        return recorder.left_of(self.search.plan().to_train + unconfirmed)

    def standings(self, contest: Contest | None) -> Standings:
        covers, rivals = self.search.covers, contest.rivals if contest else []
        return self._standings(lambda run: covers(run.architecture) or run.architecture in rivals)

    def _train_candidates(self, plan: SearchPlan, recorder: Recorder) -> None:
        search = self.search
        if search.lacks_timings:
            recorder.watcher.begin("Timing the space's parts")
            search = search.with_timed_parts(self._closing)
        if self._closing.left > STARTING_SECONDS:
            from .trials import train_all

            recorder.watcher.begin("Searching", plan.to_train)
            time_is_up = self._searching_ends()
            train_all(search.wanted(plan), recorder, time_is_up=time_is_up, referee=search.referee)

    def _searching_ends(self) -> Callable[[], bool]:
        """Candidates must leave time for what follows them, reckoned by the latest pace."""
        closing, experiment = self._closing, self.search.experiment
        allowed = closing.left * MAX_CONFIRMATION_SHARE

        @lru_cache(maxsize=1)
        def reserved(_moment: float) -> float:
            if self.deadline == NEVER or (pace := self._latest_pace()) is None:
                return 0
            graphs, end_to_end = untimed(experiment, experiment.runs())
            least = self._seconds_for(pace, self._runs_of(1, min(self.confirm, 1)))
            most = self._seconds_for(pace, self._runs_of(MAX_FINALISTS, self.confirm))
            confirming = min(CONFIRMATION_MARGIN * most, allowed) if least <= allowed else 0
            return pace.seconds_to_time(len(graphs) + len(end_to_end)) + confirming

        return lambda: closing.left <= reserved(time.monotonic() // REPLAN_SECONDS)

    def _contest(self, finalists: int, seeds: int) -> Contest | None:
        """As the ledger stands now."""
        search = self.search
        first = self._standings(
            lambda run: run.seed == SCREENING_SEED and search.covers(run.architecture)
        )
        return choose_contest(
            first, seeds, with_papers=search.with_papers, most_finalists=finalists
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

    @property
    def _closing(self) -> Deadline:
        judged = self._runs_of(MAX_FINALISTS, self.confirm)
        return self.deadline.sooner(
            ending_seconds(self.search.experiment, judged, self.search.metric)
        )

    def _runs_of(self, finalists: int, seeds: int) -> int:
        return seeds * (finalists + 1 + self.search.with_papers)

    def _missing(self, contest: Contest | None) -> int:
        return len(self.search.experiment.to_train(contest.runs)) if contest else 0

    def _seconds_for(self, pace: Pace, runs: int) -> float:
        return pace.seconds_for(runs, self.search.experiment.devices.slots)

    def _latest_pace(self) -> Pace | None:
        return pace_of_earlier_runs(self.search.experiment) or self.pace
