"""What a Python program may import from fmsd. Everything else can change."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..results.analysis.run_rows import run_row
from ..results.analysis.selection import find_trained
from ..results.store.workspace import DEFAULT_ROOT, ROOT_VARIABLE, Workspace
from ..search_spaces.candidate import Candidate
from ..search_spaces.errors import InputError
from ..search_spaces.files import as_list
from .blocks.decorators import block, box_loss, downsampler, fusion, head, pooling, stage, upsampler
from .blocks.plugins import load_plugins

if TYPE_CHECKING:
    import pandas as pd
    from torch import nn

__all__ = [
    "InputError",
    "block",
    "box_loss",
    "build",
    "downsampler",
    "fusion",
    "head",
    "load",
    "pooling",
    "read_runs",
    "stage",
    "upsampler",
]

Place = str | os.PathLike[str]


def build(
    name: str, classes: int, *, seed: int = 0, plugins: Place | Sequence[Place] = ()
) -> "nn.Module":
    """An untrained candidate, as an Ultralytics `DetectionModel` with a `folded()` method."""
    from .models.detector import Detector  # Torch takes seconds, and `read_runs` needs none.

    load_plugins(as_list(plugins))
    if not (isinstance(classes, int) and classes > 0):
        raise InputError(f"`classes` is how many there are, and cannot be {classes!r}.")
    return Detector(Candidate.parse(name), classes, seed)


def load(
    model: str = "best",
    workspace: Place | None = None,
    *,
    protocol: str | None = None,
    plugins: Place | Sequence[Place] = (),
) -> "nn.Module":
    """A finished run's network, unfolded and in eval mode, with its classes in `names`.

    `model` is a candidate, a run id or `best`, as for `fmsd export`.
    """
    from .models.weights import load_detector

    load_plugins(as_list(plugins))
    trained = find_trained(_workspace(workspace), model, protocol)
    classes = trained.protocol.classes
    network = load_detector(trained.workspace, trained.run, len(classes))
    network.names = dict(enumerate(classes))
    return network


def read_runs(workspace: Place | None = None) -> "pd.DataFrame":
    """One row for each run of every protocol, with the fields of `fmsd runs --format csv`."""
    import pandas as pd  # every plug-in imports this module, in every worker

    ledger = _workspace(workspace).ledger
    if not ledger.path.exists():
        raise InputError(f"There is no workspace at {ledger.path.parent}.")
    rows = [
        {"protocol": each.key, "data": each.data_name, "recipe": each.recipe_name}
        | run_row(run, each)
        for each in ledger.protocols()
        for run in ledger.runs(each.key)
    ]
    return pd.json_normalize(rows)


def _workspace(root: Place | None) -> Workspace:
    return Workspace(Path(root or os.environ.get(ROOT_VARIABLE) or DEFAULT_ROOT))
