"""Which candidates go on from screening to fresh seeds, and how many there is time for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, product

from ...results.analysis.confirmation import MAX_FINALISTS, choose_confirmation
from ...results.analysis.leaderboard import Leaderboard, leaderboard_for
from ...results.costs.goal import Goal
from ...results.store.records import Confirmation, Run
from ...search_spaces.candidate import Candidate
from ..execution.time_estimate import TimeEstimate
from ..experiment import Experiment, Wanted
from .screening import Screening

MAX_CONFIRMATION_SHARE = 0.5  # of the time given
CONFIRMATION_MARGIN = 1.25  # Finalists can be slower than the typical run.


@dataclass(frozen=True, kw_only=True)
class Promotion:
    screening: Screening
    goal: Goal
    seeds: int
    shorter_runs: tuple[str, ...] = ()  # the ids of those on the rung below

    def confirmation(
        self, finalists: int = MAX_FINALISTS, seeds: int | None = None
    ) -> Confirmation | None:
        """As the ledger stands now."""
        screening = self.screening
        first = ranked(screening.experiment, self.goal, screening.is_trial)
        return choose_confirmation(
            first,
            seeds or self.seeds,
            with_papers=screening.with_papers,
            fixed_settings=screening.constraints.space.fixed_settings,
            most_finalists=finalists,
        )

    def confirmation_within(
        self, seconds: float, estimate: TimeEstimate | None
    ) -> Confirmation | None:
        """The largest that fits, with two seeds if at all possible, as a verdict needs them.

        If none fits, it is the whole one, whose runs can at least get ahead for the next command.
        """
        sizes = product(range(MAX_FINALISTS, 0, -1), range(self.seeds, 0, -1))
        for finalists, seeds in sorted(sizes, key=lambda size: size[1] < 2) if estimate else ():
            smaller = self.confirmation(finalists, seeds)
            missing = [candidate for candidate, _ in self.missing(smaller)]
            if estimate and missing and estimate.seconds_for(missing, self._at_once) <= seconds:
                return smaller
        return self.confirmation()

    def missing(self, confirmation: Confirmation | None) -> list[Wanted]:
        return self.screening.experiment.to_train(confirmation.runs) if confirmation else []

    def stand_ins(
        self, typical: Sequence[Candidate], finalists: int = MAX_FINALISTS, seeds: int | None = None
    ) -> list[Candidate]:
        """One for each run of a confirmation whose finalists are not known yet."""
        runs = (self.seeds if seeds is None else seeds) * (
            finalists + 1 + self.screening.with_papers
        )
        return list(islice(cycle(typical), runs))

    def seconds_to_reserve(
        self, estimate: TimeEstimate, typical: Sequence[Candidate], total: float
    ) -> float:
        """For a confirmation, out of the `total`. Zero if even the smallest would take too much."""
        allowed = MAX_CONFIRMATION_SHARE * total
        least = estimate.seconds_for(self.stand_ins(typical, 1, min(self.seeds, 1)), self._at_once)
        most = estimate.seconds_for(self.stand_ins(typical), self._at_once)
        return min(CONFIRMATION_MARGIN * most, allowed) if least <= allowed else 0

    def save(self, confirmation: Confirmation) -> Confirmation:
        """With the rivals that are shown to be within the limits by now."""
        entries, experiment = self.leaderboard(confirmation).entries, self.screening.experiment
        within = [e.candidate for e in entries if e.candidate in confirmation.rivals and not e.over]
        confirmation = replace(
            confirmation, rivals_within_limits=tuple(within), shorter_runs=self.shorter_runs
        )
        experiment.workspace.ledger.save_confirmation(experiment.protocol.key, confirmation)
        return confirmation

    def leaderboard(self, confirmation: Confirmation | None) -> Leaderboard:
        covers, rivals = self.screening.covers, confirmation.rivals if confirmation else []
        return ranked(
            self.screening.experiment,
            self.goal,
            lambda run: covers(run.candidate) or run.candidate in rivals,
        )

    @property
    def _at_once(self) -> int:
        return self.screening.experiment.devices.slots


def ranked(experiment: Experiment, goal: Goal, include: Callable[[Run], bool]) -> Leaderboard:
    return leaderboard_for(goal, experiment.workspace.ledger, experiment.protocol, include)
