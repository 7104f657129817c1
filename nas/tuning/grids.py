"""Which runs some grids want."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...search_spaces.architecture import Architecture
from ...search_spaces.files import blaming
from ...search_spaces.grid import Grid
from ...search_spaces.recipe import Metric
from ..blocks.registry import check_architectures
from ..deadline import Deadline
from ..experiment import Experiment
from ..model.cost import graph_of
from ..pace import STARTING_SECONDS, Pace, ending_seconds, estimate_pace
from ..recorder import Recorder

MAX_TIMING_SHARE = 0.2  # of the time given


@dataclass(frozen=True, kw_only=True)
class GridRuns:
    """Grids that share a protocol, and so share their runs."""

    experiment: Experiment
    grids: list[Grid]
    seeds: int

    def wanted(self) -> list[tuple[Architecture, int]]:
        """Seed by seed, so that an ablation which is cut short is a whole one with fewer seeds."""
        cells = dict.fromkeys(cell for grid in self.grids for cell in grid.architectures)
        return [(cell, seed) for seed in range(self.seeds) for cell in cells]

    def missing(self) -> list[tuple[Architecture, int]]:
        return self.experiment.to_train(self.wanted())

    @cached_property
    def pace(self) -> Pace | None:
        cells = [cell for cell, _ in self.missing()]
        return estimate_pace(self.experiment, cells) if cells else None

    def ending_seconds(self, metric: Metric) -> float:
        judged = self.seeds * sum(len(grid.architectures) for grid in self.grids)
        return ending_seconds(self.experiment, judged, metric)

    def carry_out(self, recorder: Recorder, closing: Deadline) -> None:
        untimed = {
            str(graph_of(cell)) for cell, _ in self.wanted()
        } - self.experiment.speeds().timings.keys()
        timing = self.pace.seconds_to_time(len(untimed)) if self.pace else 0
        training = closing.sooner(min(timing, MAX_TIMING_SHARE * closing.left))
        if (missing := self.missing()) and training.left > STARTING_SECONDS:
            from .trials import train_all  # Ray takes seconds to import and to start

            recorder.watcher.begin("Training", len(missing))
            train_all(iter(missing), recorder, time_is_up=lambda: training.passed)
        recorder.time_finished(closing)


def plan_grids(
    grids: Sequence[Grid], seeds: int, prepare: Callable[[Grid], Experiment]
) -> list[GridRuns]:
    """Check every row, then gather the grids by the protocol that `prepare` gives each."""
    for grid in grids:
        for name, architecture in grid.rows.items():
            with blaming(f"{grid.name}: row '{name}'"):
                check_architectures(filter(None, [architecture]))
    experiments: dict[tuple[str | None, str], Experiment] = {}
    plans: dict[str, GridRuns] = {}
    for grid in grids:
        recipes = (grid.recipe, grid.gpu_recipe)
        if recipes not in experiments:  # preparing reads all the data
            experiments[recipes] = prepare(grid)
        experiment = experiments[recipes]
        empty = GridRuns(experiment=experiment, grids=[], seeds=seeds)
        plans.setdefault(experiment.protocol.key, empty).grids.append(grid)
    return list(plans.values())
