"""The options of every command that trains, declared once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from typer import Context

from ..results.speeds import FpsMethod
from ..results.workspace import Workspace
from ..search_spaces.grid import Grid
from ..search_spaces.recipe import GPU_RECIPE
from . import options
from .views.tracking import track

if TYPE_CHECKING:
    from ..nas.blocks.plugins import Plugin
    from ..nas.experiment import Experiment


@dataclass(frozen=True, kw_only=True)
class Setup:
    context: Context
    data: options.DataSource = None
    split_file: options.SplitFile = None
    group_by: options.GroupBy = None
    plugin_files: options.PluginFiles = None
    weights: options.Weights = None
    recipe: options.RecipeName = None
    changes: options.Changes = None
    device: options.DeviceName = "auto"
    dry_run: options.DryRun = False
    root: options.WorkspacePath = options.DEFAULT_WORKSPACE

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root)

    def load_plugins(self) -> "list[Plugin]":
        from ..nas.blocks.plugins import load_plugins

        return load_plugins(self.plugin_files)

    def prepare(
        self,
        plugins: "Sequence[Plugin]",
        grid: Grid | None = None,
        *,
        runs_per_gpu: int = 1,
        address: str | None = None,
        fps: FpsMethod = FpsMethod.NETWORK,
    ) -> "Experiment":
        """A grid brings its own default recipes."""
        from ..nas.experiment import Experiment

        return Experiment.prepare(
            self.workspace,
            data=self.data,
            split_file=self.split_file,
            group_by=self.group_by,
            weights=self.weights or (),
            plugins=plugins,
            recipe=self.recipe or (grid.recipe if grid else None),
            gpu_recipe=grid.gpu_recipe if grid else GPU_RECIPE,
            changes=self.changes or (),
            device=self.device,
            runs_per_gpu=runs_per_gpu,
            address=address,
            fps=fps,
            track=track,
        )

    def hold_workspace(self) -> None:
        """Call this before planning, or another command could make the plan untrue."""
        if not self.dry_run:
            self.context.with_resource(self.workspace.writing())
