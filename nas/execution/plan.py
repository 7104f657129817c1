"""What a command is about to train, and what that will take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...results.costs.goal import Goal
from ...search_spaces.candidate import Candidate
from ...search_spaces.grid import Grid
from ...search_spaces.ladder import Ladder
from ...search_spaces.space import Space
from ..experiment import Experiment, Wanted
from .time_estimate import TimeEstimate, disk_bytes


@dataclass(frozen=True, kw_only=True)
class Plan:
    experiment: Experiment
    wanted: Sequence[Wanted]  # the runs that are known by name
    missing: Sequence[Wanted]  # those of them that must train
    # What each phase will train. Stand-ins take the place of candidates that are not known yet.
    phases: Sequence[Sequence[Candidate]]
    at_once: int = 1

    @cached_property
    def estimate(self) -> TimeEstimate | None:
        return TimeEstimate.of(self.experiment, self.candidates) if self.candidates else None

    @property
    def seconds(self) -> float | None:
        if (estimate := self.estimate) is None:
            return None
        return sum(estimate.seconds_for(phase, self.at_once) for phase in self.phases)

    @property
    def disk_bytes(self) -> float:
        checkpoints = min(self.at_once, len(self.candidates))
        return disk_bytes(self.experiment, self.candidates, checkpoints) if self.candidates else 0

    def starts(self) -> dict[Candidate, float | str | None]:
        """The share of each one's parameters that is loaded, or else where they will come from."""
        pretrained = self.experiment.pretrained
        known = [candidate for candidate, _ in self.missing]
        named = dict.fromkeys(c if c in known else c.skeleton for c in self.candidates)
        return {
            each: pretrained.pending_download(each.base) or pretrained.start_of(each)[1]
            for each in named
            if pretrained.gives_a_start(each.base)
        }

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [candidate for phase in self.phases for candidate in phase]


@dataclass(frozen=True, kw_only=True)
class GridPlan(Plan):
    """For grids that share a protocol, and so share their runs."""

    grids: Sequence[Grid]
    seeds: int


@dataclass(frozen=True, kw_only=True)
class SearchPlan(Plan):
    """Its phases are any short runs, the screening and the confirmation."""

    goal: Goal
    reused: Sequence[Candidate]
    to_propose: int
    to_promote: int
    short_epochs: int
    exhausts_space: bool
    fresh_seeds: int

    @property
    def short_runs(self) -> int:
        return len(self.phases[0])

    @property
    def to_screen(self) -> int:
        return len(self.phases[1])

    @property
    def to_confirm(self) -> int:
        """How many runs are left to train, or at most, while the finalists are not known."""
        return len(self.phases[-1])


@dataclass(frozen=True, kw_only=True)
class AutoPlan(Plan):
    """Its experiment is that of the first rung. The other rungs are chosen as they are reached."""

    goal: Goal
    space: Space
    ladder: Ladder
    allowed: float
    is_time_chosen: bool  # by fmsd
    lacks_papers: bool  # for want of time
    bases_without_weights: Sequence[str]


class DryRun(NamedTuple):
    """What a command returns in the place of its result, if it was only to plan."""

    plans: Sequence[Plan]
    to_propose: int = 0
