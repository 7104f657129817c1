"""Finished runs, read from the workspace into the arrays that the statistics take."""

from collections.abc import Sequence

import numpy as np

from ..search_spaces.architecture import Architecture
from ..search_spaces.recipe import Metric
from .effects import Observations
from .evaluation import Ints
from .metrics import bootstrap
from .records import Run, Side
from .workspace import Workspace


def observe(
    workspace: Workspace, runs: Sequence[Run], side: Side, metric: Metric
) -> Observations[Architecture]:
    records = [workspace.read_evaluation(run, side) for run in runs]
    classes = len(runs[0].scores_on(side).ap50)
    groups = _groups(workspace, runs[0], records[0].image_digests.tolist())
    return Observations(
        cells=[run.architecture for run in runs],
        seeds=[run.seed for run in runs],
        scores=np.array([run.scores_on(side).of(metric) for run in runs]),
        resampled=np.column_stack([bootstrap(each, classes, metric, groups) for each in records]),
        images=int(groups.max()) + 1,
    )


def _groups(workspace: Workspace, run: Run, digests: Sequence[str]) -> Ints:
    """Shots of one part succeed or fail together, so they count as one piece of evidence."""
    split = workspace.ledger.split_of(workspace.protocol_of(run))
    firsts = {key: group[0] for group in split.groups for key in group}
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(firsts.get(d, d), len(numbers)) for d in digests])
