"""How the work reports to whoever is watching."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from ...results.store.records import Run, Scores, Status
from .time_estimate import makespan

if TYPE_CHECKING:
    from .plan import Plan


class RunState(NamedTuple):
    run: Run
    planned_epochs: int
    latest: Scores | None  # on validation


@dataclass(frozen=True, kw_only=True)
class Phase:
    """One stretch of the work, as it stands."""

    activity: str
    total: int = 0  # runs
    at_once: int = 1
    runs: dict[str, RunState] = field(default_factory=dict)  # those that have started, by id

    @property
    def ended(self) -> int:
        return sum(each.run.status is not Status.RUNNING for each in self.runs.values())

    @property
    def seconds_left(self) -> float | None:
        """At each run's own pace so far, if every run uses all of its epochs."""
        states = list(self.runs.values())
        paces = {run.id: run.seconds / run.epochs for run, _, _ in states if run.epochs}
        if not paces:
            return None
        usual = fmean(paces.values())
        running = [
            (epochs - run.epochs) * paces.get(run.id, usual)
            for run, epochs, _ in states
            if run.status is Status.RUNNING
        ]
        typical = fmean(epochs * paces.get(run.id, usual) for run, epochs, _ in states)
        return makespan([*running, *[typical] * (self.total - len(states))], self.at_once)


class Callback:
    """This one ignores everything."""

    def plan(self, plan: "Plan") -> None:
        """What is about to be done."""

    def begin(self, phase: Phase) -> None:
        """A new phase of the work."""

    def update(self, run: Run, phase: Phase) -> None:
        """A run has started, finished an epoch or ended."""

    def tell(self, news: str) -> None:
        """Something out of the ordinary is done, such as a download or a repair."""

    def track(self, results: Iterable[Any], activity: str, total: int) -> Iterable[Any]:
        """Passes on the results of some long work on images."""
        return results
