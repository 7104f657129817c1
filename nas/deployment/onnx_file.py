"""An ONNX file that says how to use it, both to stock Ultralytics and to fmsd."""

import hashlib
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import onnx
import torch
import ultralytics
from google.protobuf.message import DecodeError
from pydantic import BaseModel, ValidationError

from ...results.analysis.selection import Trained
from ...results.metrics.thresholds import Threshold
from ...results.store.records import PixelRange
from ...search_spaces.errors import InputError
from ...search_spaces.settings import Settings
from ...search_spaces.shape import STRIDE, Shape
from ..detection.predictor import Predictor
from ..models.weights import load_detector
from ..runtimes.onnx import onnx_network, to_onnx
from ..runtimes.torch import CPU
from .model import DeployedModel

_OWN_KEY, _CHECKSUM_KEY = "fmsd", "fmsd_sha256"


class _Card(BaseModel):
    """What fmsd reads back."""

    run: str
    classes: tuple[str, ...]
    settings: Settings
    white_levels: tuple[int | float, ...]
    end2end: bool
    threshold: Threshold
    # Files of release 0.1 lack the rest.
    black_level: float = 0
    lowest_median: float | None = None
    input: Shape | None = None
    has_checksum: bool = False


def exported(trained: Trained, threshold: Threshold) -> bytes:
    """The fused network, for one pass: a whole image, or a tile of it."""
    protocol, run, settings = trained.protocol, trained.run, trained.settings
    network = load_detector(trained.workspace, run, len(protocol.classes)).fused()
    network.head.max_det = settings.max_det
    try:
        model = onnx.load_from_string(to_onnx(network, torch.zeros(1, 3, *run.input)))
    except torch.onnx.OnnxExporterError as error:
        cause = str(error).splitlines()[0][:300]
        raise InputError(f"{run.candidate} cannot be written as ONNX: {cause}") from None
    card = _Card(
        run=run.id,
        classes=protocol.classes,
        settings=settings,
        **asdict(protocol.pixel_range),
        input=run.input,
        has_checksum=True,
        end2end=network.end2end,
        threshold=threshold,
    )
    metadata = {
        "description": f"{run.candidate}, trained on {protocol.data_name}",
        "author": f"fmsd {version('fmsd')}",
        "version": ultralytics.__version__,
        "license": "AGPL-3.0-or-later",
        "task": "detect",
        "stride": STRIDE,
        "batch": 1,
        "channels": 3,
        "imgsz": list(run.input),
        "names": dict(enumerate(protocol.classes)),
        "end2end": network.end2end,
        "conf": threshold.value,
        "iou": settings.iou,
        "max_det": settings.max_det,
        _OWN_KEY: card.model_dump_json(),
    }
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    body = bytes(model.SerializeToString())
    return body + _trailer(body)


def _trailer(body: bytes) -> bytes:
    """One more metadata entry. Protobuf merges joined messages, so the whole is still ONNX."""
    entry = onnx.StringStringEntryProto(key=_CHECKSUM_KEY, value=hashlib.sha256(body).hexdigest())
    return bytes(onnx.ModelProto(metadata_props=[entry]).SerializeToString())


def open_exported(content: bytes, name: Path, device: torch.device = CPU) -> DeployedModel:
    """In ONNX Runtime."""
    damaged = InputError(
        f"{name} is damaged, or is not a file as 'fmsd export' wrote it. Export the model again."
    )
    try:
        metadata = {each.key: each.value for each in onnx.load_from_string(content).metadata_props}
        card = _Card.model_validate_json(metadata.get(_OWN_KEY, ""))
    except (DecodeError, ValidationError):
        raise damaged from None
    body = content[: -len(_trailer(b""))]
    if (card.has_checksum or _CHECKSUM_KEY in metadata) and content != body + _trailer(body):
        raise damaged
    try:
        network = onnx_network(content, device)
    except InputError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise damaged from error

    unchecked = f"{name} has no checksum, so damage to it would go unnoticed. Export it again."
    return DeployedModel(
        predictor=Predictor(
            network=network,
            end2end=card.end2end,
            input=card.input or card.settings.frame,
            settings=card.settings,
        ),
        classes=card.classes,
        pixel_range=PixelRange(
            black_level=card.black_level,
            white_levels=card.white_levels,
            lowest_median=card.lowest_median,
        ),
        threshold=card.threshold,
        warnings=() if card.has_checksum else (unchecked,),
    )
