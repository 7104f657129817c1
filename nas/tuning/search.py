"""Which runs a search wants. It keeps no state: the ledger says how far it has come."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...results.published import papers_configurations
from ...results.records import Run, Status
from ...search_spaces.architecture import Architecture
from ...search_spaces.recipe import Metric
from ...search_spaces.space import Space
from ..blocks.registry import check_blocks
from ..experiment import Experiment
from ..recorder import Recorder
from .proposer import Proposer

SEED = 0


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
        return [(architecture, SEED) for architecture in (*self.reused, *self.queued)]


@dataclass(frozen=True, kw_only=True)
class Search:
    experiment: Experiment
    space: Space
    trials: int
    metric: Metric = Metric.MAP50
    with_papers: bool = True

    def __post_init__(self) -> None:
        check_blocks(self.space.blocks)

    @cached_property
    def papers(self) -> list[Architecture]:
        return papers_configurations(self.space) if self.with_papers else []

    def covers(self, architecture: Architecture) -> bool:
        return architecture in self.space or architecture in self.papers

    def plan(self) -> SearchPlan:
        runs = self._runs()
        done = [each for each, run in runs.items() if run.status is Status.DONE]
        candidates = [each for each in runs if each not in self.papers]
        room = self.space.size - sum(each in self.space for each in self.papers)
        missing = max(min(self.trials, room) - sum(each in done for each in candidates), 0)
        resumed = [each for each in candidates if each not in done][:missing]
        return SearchPlan(
            reused=done,
            queued=[each for each in self.papers if each not in done] + resumed,
            to_propose=missing - len(resumed),
            exhausts_space=self.trials > room,
        )

    def carry_out(self, plan: SearchPlan, recorder: Recorder) -> None:
        if plan.to_train:  # Ray takes seconds to import and to start
            from .trials import train_all

            train_all(self.wanted(plan), recorder)

    def wanted(self, plan: SearchPlan) -> Iterator[tuple[Architecture, int]]:
        """Each proposal is made only when it is asked for, so it draws on all that has finished.

        The caller must enter each run in the ledger before it asks for the next.
        """
        yield from ((architecture, SEED) for architecture in plan.queued)
        proposer = Proposer(self.space, self.metric)
        for _ in range(plan.to_propose):
            inside = {each: run for each, run in self._runs().items() if each in self.space}
            if architecture := proposer.propose(inside):
                yield architecture, SEED

    def _runs(self) -> dict[Architecture, Run]:
        runs = self.experiment.runs()
        return {r.architecture: r for r in runs if r.seed == SEED and self.covers(r.architecture)}
