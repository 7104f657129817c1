"""The next rung of `auto`'s ladder, from the results of the last one and the time that is left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from ...results.analysis.leaderboard import Leaderboard, Measured
from ...results.analysis.promotion import by_front, outlook
from ...results.store.records import Epoch
from ...search_spaces.candidate import Candidate
from ...search_spaces.ladder import GROWTH, Rung, last_budgets
from ..execution.time_estimate import STARTING_SECONDS, makespan

MIDDLE_SHARE = 0.2  # of the time that is left
LEAST_IN_MIDDLE = 4  # Fewer may as well all be finalists.
FINALISTS = 4
CLEAR_LEAD = 2  # points, by which the folds must favour another candidate over the usual one
AMPLE_STEPS = 6000  # Past this, extra time goes to more seeds.
MOST_STEPS = 40_000  # Past this, a run has nothing left to learn.
MARGIN = 1.05  # Long runs augment more.


class RunTime(NamedTuple):
    """Of one candidate, in seconds."""

    epoch: float
    scoring: float  # of the validation images, once
    ending: float  # which scores the test images too

    @classmethod
    def of(cls, curve: Sequence[Epoch], growth: float, test_share: float) -> Self:
        """For epochs `growth` times as long, and so many test images for each that validated."""
        fitting = sum(each.seconds - each.scoring_seconds for each in curve)
        scoring = curve[-1].scoring_seconds
        return cls(growth * fitting / len(curve), scoring, (1 + test_share) * scoring)


@dataclass(frozen=True, kw_only=True)
class RungPlanner:
    board: Leaderboard  # of the last rung
    times: Mapping[Candidate, RunTime]
    usual: Candidate  # The pick must be no worse than this one, trained as long.
    recipe_epochs: int
    steps_per_epoch: int
    seconds: float
    at_once: int
    most_seeds: int
    fixed_epochs: int | None = None  # for the last rung
    folds: int = 1  # on which a middle rung trains each candidate
    folds_done: int = 1  # by the last rung

    def next_rung(self) -> Rung | None:
        """None if no candidate can go on, or if there is no time for any."""
        return None if not self._order else self._middle() or self._other_folds() or self._last()

    def _middle(self) -> Rung | None:
        epochs, allowed = GROWTH * self._epochs, MIDDLE_SHARE * self.seconds
        most = max(len(self.board.entries) // GROWTH, LEAST_IN_MIDDLE)
        chosen = self._filled(self._leader_and_usual, epochs, self.folds, allowed, most)
        is_worth_it = len(chosen) >= LEAST_IN_MIDDLE < len(self._order)
        is_worth_it &= self._takes(chosen, epochs, self.folds) <= allowed
        if is_worth_it and GROWTH * epochs <= self._longest([self._order[0]], 1):
            return Rung(
                epochs=epochs, candidates=self._longest_first(chosen, epochs), folds=self.folds
            )
        return None

    def _other_folds(self) -> Rung | None:
        """With no time for longer runs, the best can still show that their fold was no fluke."""
        if not (left := self.folds - self.folds_done):
            return None
        allowed = MIDDLE_SHARE * self.seconds
        chosen = self._filled(self._leader_and_usual, self._epochs, left, allowed, LEAST_IN_MIDDLE)
        if len(chosen) < 2 or self._takes(chosen, self._epochs, left) > allowed:
            return None
        return Rung(epochs=self._epochs, candidates=tuple(chosen), folds=self.folds)

    def _last(self) -> Rung | None:
        return self._winner_of_folds() if self.folds > 1 else self._finalists()

    def _winner_of_folds(self) -> Rung | None:
        """Validation could only undo what the folds have shown, so spare lanes go to its seeds."""
        winner, scores = self._order[0], {e.candidate: e.accuracy for e in self.board.entries}
        if self.usual in self._order and scores[winner] < scores[self.usual] + CLEAR_LEAD:
            winner = self.usual
        at_least = min(self.at_once, self.most_seeds) or 1
        seeds = max(self._ample_seeds([winner]), at_least)
        return self._ending([winner], self.fixed_epochs or self._longest([winner], seeds), seeds)

    def _finalists(self) -> Rung | None:
        core = self._leader_and_usual[: self.at_once]
        several = list(dict.fromkeys([*core, *self._order]))[:FINALISTS]
        core, seeds = (several, seeds) if (seeds := self._ample_seeds(several)) else (core, 1)
        # A length that the user has fixed can take several commands.
        epochs = self.fixed_epochs or self._longest(core, seeds)
        most = max(FINALISTS, self.at_once // seeds)
        return self._ending(self._filled(core, epochs, seeds, self.seconds, most), epochs, seeds)

    def _ending(self, chosen: Sequence[Candidate], epochs: int, seeds: int) -> Rung | None:
        if not epochs:
            return None
        in_order, fresh = self._longest_first(chosen, epochs), min(seeds, self.most_seeds)
        return Rung(epochs=epochs, candidates=in_order, is_last=True, fresh_seeds=fresh)

    def _ample_seeds(self, candidates: Sequence[Candidate]) -> int:
        """The most on which they can all train for long enough, or zero."""
        ample = self.fixed_epochs or AMPLE_STEPS / self.steps_per_epoch
        counts = range(max(self.most_seeds, 1), 0, -1)
        return next((each for each in counts if self._longest(candidates, each) >= ample), 0)

    @property
    def _leader_and_usual(self) -> list[Candidate]:
        """The usual one insures against a leader that was only lucky."""
        return [each for each in self._order if each in (self._order[0], self.usual)]

    @cached_property
    def _order(self) -> list[Candidate]:
        def merit(entry: Measured) -> float:
            later = self._longest([entry.candidate], 1) or self._epochs
            return outlook(
                entry.accuracy,
                steps=self._epochs * self.steps_per_epoch,
                later_steps=later * self.steps_per_epoch,
                cost=self.times[entry.candidate].epoch,
                is_pretrained=bool(entry.pretrained),
            )

        return [each.candidate for each in by_front(self.board, merit)]

    @property
    def _epochs(self) -> int:
        return self.board.protocol.settings.epochs

    def _longest(self, candidates: Sequence[Candidate], seeds: int) -> int:
        """The longest budget that they all have time for, or zero."""
        budgets = last_budgets(self.recipe_epochs, self._epochs, MOST_STEPS // self.steps_per_epoch)
        allowed = [self.fixed_epochs] if self.fixed_epochs else budgets
        return next((e for e in allowed if self._takes(candidates, e, seeds) <= self.seconds), 0)

    def _filled(
        self, chosen: list[Candidate], epochs: int, seeds: int, seconds: float, most: int
    ) -> list[Candidate]:
        for each in self._order:
            more = list(dict.fromkeys([*chosen, each]))
            if len(more) <= most and self._takes(more, epochs, seeds) <= seconds:
                chosen = more
        return chosen

    def _takes(self, candidates: Sequence[Candidate], epochs: int, seeds: int) -> float:
        runs = [self._run_seconds(c, epochs) for c in self._longest_first(candidates, epochs)]
        return STARTING_SECONDS + MARGIN * makespan(runs * seeds, self.at_once)

    def _longest_first(self, candidates: Sequence[Candidate], epochs: int) -> tuple[Candidate, ...]:
        return tuple(sorted(candidates, key=lambda each: -self._run_seconds(each, epochs)))

    def _run_seconds(self, candidate: Candidate, epochs: int) -> float:
        epoch, scoring, ending = self.times[candidate]
        return (
            epochs * epoch
            + (epochs - 1) // self.board.protocol.settings.val_period * scoring
            + ending
        )
