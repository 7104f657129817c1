"""Finished runs, read from the workspace into the arrays that the statistics take."""

from collections.abc import Sequence

import numpy as np

from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from ..metrics.average_precision import bootstrap
from ..metrics.matching import Ints
from ..stats.effects import Observations
from ..store.records import Run, Subset
from ..store.workspace import Workspace


def observe(
    workspace: Workspace, runs: Sequence[Run], subset: Subset, metric: Metric
) -> Observations[Candidate]:
    records = [workspace.read_evaluation(run, subset) for run in runs]
    classes = len(runs[0].scores_on(subset).ap50)
    groups = _groups(workspace, runs[0], records[0].image_digests.tolist())
    return Observations(
        cells=[run.candidate for run in runs],
        seeds=[run.seed for run in runs],
        scores=np.array([run.scores_on(subset).of(metric) for run in runs]),
        resampled=np.column_stack([bootstrap(each, classes, metric, groups) for each in records]),
        images=int(groups.max()) + 1,
    )


def _groups(workspace: Workspace, run: Run, digests: Sequence[str]) -> Ints:
    """Shots of one part succeed or fail together, so they count as one piece of evidence."""
    split = workspace.ledger.split_of(workspace.protocol_of(run))
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(split.group_of(d), len(numbers)) for d in digests])
