"""Reading weights: a finished run's, or a file's."""

import io
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from pickle import UnpicklingError
from zipfile import is_zipfile

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from ultralytics.nn.tasks import torch_safe_load

from ...results.store.files import is_intact_archive
from ...results.store.records import Run
from ...results.store.workspace import Workspace
from ...search_spaces.errors import InputError
from ...search_spaces.model_file import ModelFile, standing_in
from ...search_spaces.registry import revisions
from .detector import Detector

Weights = Mapping[str, Tensor]


def load_detector(workspace: Workspace, run: Run, classes: int) -> Detector:
    """A finished run's network at its kept epoch, not yet fused."""
    with standing_in([_stored_file(workspace, run)] if run.model_file else []):
        network = run.candidate.network  # Its box loss is not needed any more.
        for name, revision in network.revisions(run.plugins).items():
            if revisions().get(name) != revision:
                raise InputError(
                    f"Run {run.id} needs '{name}' as it was then. fmsd runs no code from a "
                    f"workspace unasked: read {workspace.plugin(revision)}, then pass it as "
                    "--plugin."
                )
        model = Detector(network, classes).eval()
    content = workspace.read(run, path := workspace.weights(run.id))
    try:
        model.load_state_dict(torch.load(io.BytesIO(content), weights_only=True))
    except (EOFError, RuntimeError, UnpicklingError):
        raise InputError(f"{path} is damaged. Delete it, and train that run again.") from None
    return model


def _stored_file(workspace: Workspace, run: Run) -> ModelFile:
    assert run.model_file is not None
    copies = workspace.model_file(run.model_file, run.candidate.base).parent
    for path in sorted(copies.glob("*")):  # A copy can have any name that the file has had.
        with suppress(InputError):
            if (file := ModelFile.read(path.name, path)).revision == run.model_file:
                return replace(file, name=run.candidate.base)
    raise InputError(
        f"The copy of {run.candidate.base} in {copies} is damaged or missing. Put the file there."
    )


def read_weights(path: Path) -> Weights:
    """Tensors alone: no code in the file is run."""
    if path.suffix.lower() == ".safetensors":
        try:
            return load_file(path)
        except SafetensorError:
            raise InputError(f"{path} is damaged. Delete it, and download it again.") from None
    if is_zipfile(path) and not is_intact_archive(path.read_bytes()):
        raise InputError(f"{path} is damaged. Replace it with a good copy.")
    with tempfile.TemporaryDirectory(prefix="fmsd-") as folder:
        # Ultralytics rewrites some paths, and looks online for what it then fails to find.
        copy = shutil.copyfile(path, Path(folder, "weights.pt"))
        try:
            content, _ = torch_safe_load(copy, safe_only=True)
            model = content.get("ema") or content.get("model")
            state = model.state_dict() if isinstance(model, torch.nn.Module) else content
            weights = {name: each for name, each in state.items() if isinstance(each, Tensor)}
        except Exception:  # a damaged pickle can raise anything
            weights = {}
    if not weights:
        raise InputError(
            f"{path} is damaged, or holds more than an Ultralytics model, so it is not safe to "
            "read. Give a checkpoint of the stock trainer, or a plain state dict."
        )
    return weights
