"""Which runs some grids want."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...search_spaces.architecture import Architecture
from ...search_spaces.files import blaming
from ...search_spaces.grid import Grid
from ..blocks.registry import check_blocks
from ..deadline import Deadline
from ..experiment import Experiment
from ..pace import ENDING_SECONDS, STARTING_SECONDS, Pace, estimate_pace
from ..recorder import Recorder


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

    def carry_out(self, recorder: Recorder, deadline: Deadline) -> None:
        cells = {cell for cell, _ in self.wanted()}
        closing = deadline.sooner(ENDING_SECONDS)
        training = closing.sooner(self.pace.seconds_to_time(len(cells)) if self.pace else 0)
        if (missing := self.missing()) and training.left > STARTING_SECONDS:
            from .trials import train_all  # Ray takes seconds to import and to start

            recorder.watcher.begin("Training", len(missing))
            train_all(iter(missing), recorder, time_is_up=lambda: training.passed)
        recorder.time_finished(self.experiment.runs(), closing)


def plan_grids(
    grids: Sequence[Grid], seeds: int, prepare: Callable[[Grid], Experiment]
) -> list[GridRuns]:
    """Check every row, then gather the grids by the protocol that `prepare` gives each."""
    for grid in grids:
        for name, architecture in grid.rows.items():
            with blaming(f"{grid.name}: row '{name}'"):
                check_blocks(block for _, block in (architecture.blocks if architecture else ()))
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
