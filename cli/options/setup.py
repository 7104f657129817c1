"""The options of every command that trains, declared once."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ...nas.blocks.plugins import Plugin, load_plugins
from ...results.costs.frame_rates import FpsMethod, Runtime
from ...results.store.workspace import Workspace
from ...search_spaces.settings import Metric
from .. import options
from ..render.tracking import track

if TYPE_CHECKING:
    from ...nas.experiment import Experiment


@dataclass(frozen=True, kw_only=True)
class Setup:
    data: options.DataSource = None
    good: options.GoodParts = None
    split_file: options.SplitFile = None
    group_by: options.GroupBy = None
    plugin_files: options.PluginFiles = None
    weights: options.Weights = None
    recipe: options.RecipeName = None
    changes: options.Changes = None
    device: options.DeviceName = "auto"
    cuda_graphs: options.CudaGraphs = True
    dry_run: options.DryRun = False
    root: options.WorkspacePath = options.DEFAULT_WORKSPACE

    def load_plugins(self) -> list[Plugin]:
        """Call this before any name is checked."""
        return self._plugins

    @cached_property
    def _plugins(self) -> list[Plugin]:
        return load_plugins(self.plugin_files)

    def prepare(
        self,
        metric: Metric,
        *,
        runs_per_gpu: int | None = 1,
        in_process: bool = False,
        address: str | None = None,
        fps: FpsMethod | None = None,
        runtime: Runtime | None = None,
    ) -> "Experiment":
        """Here the options become plain values. Nothing below `cli` sees this class."""
        from ...nas.preparation import prepare_experiment

        experiment = prepare_experiment(
            Workspace(self.root),
            data=self.data,
            good=self.good or (),
            split_file=self.split_file,
            group_by=self.group_by,
            weights=self.weights or (),
            plugins=self.load_plugins(),
            recipe=self.recipe,
            changes=self.changes or (),
            device=self.device,
            runs_per_gpu=runs_per_gpu,
            cuda_graphs=self.cuda_graphs,
            in_process=in_process,
            address=address,
            fps=fps or FpsMethod.NETWORK,
            runtime=runtime,
            track=track,
        )
        experiment.check_measurable(metric)
        return experiment
