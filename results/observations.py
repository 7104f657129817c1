"""Finished runs, read from the workspace into the arrays that the statistics take."""

from collections.abc import Sequence

import numpy as np

from ..search_spaces.architecture import Architecture
from ..search_spaces.recipe import Metric
from .effects import Observations
from .evaluation import Evaluation
from .metrics import bootstrap
from .records import Run, Side
from .workspace import Workspace


def observe(
    workspace: Workspace, runs: Sequence[Run], side: Side, metric: Metric
) -> Observations[Architecture]:
    records = [Evaluation.load(workspace.evaluation(run.id, side)) for run in runs]
    classes = len(runs[0].scores_on(side).ap50)
    return Observations(
        cells=[run.architecture for run in runs],
        seeds=[run.seed for run in runs],
        scores=np.array([run.scores_on(side).of(metric) for run in runs]),
        resampled=np.column_stack([bootstrap(each, classes, metric) for each in records]),
        images=len(records[0].image_digests),
    )
