"""An ONNX file that says how to use it, both to stock Ultralytics and to fmsd."""

from importlib.metadata import version
from pathlib import Path

import onnx
import torch
import ultralytics
from google.protobuf.message import DecodeError
from pydantic import BaseModel, ValidationError

from ...results.inspection import Threshold
from ...results.trained import Trained
from ...search_spaces.errors import InputError
from ...search_spaces.recipe import STRIDE, Settings
from ..model.detector import load_detector
from ..model.runtimes import open_session, to_onnx
from .runner import CPU, Runner

_OWN_KEY = "fmsd"


class _Card(BaseModel):
    """What fmsd reads back."""

    run: str
    classes: tuple[str, ...]
    settings: Settings
    white_levels: tuple[int, ...]
    end2end: bool
    threshold: Threshold


def exported(trained: Trained, threshold: Threshold) -> bytes:
    """The folded network, for one square image of the size that it trained at."""
    protocol, run, size = trained.protocol, trained.run, trained.protocol.settings.imgsz
    network = load_detector(trained.workspace, run, len(protocol.classes)).folded()
    network.head.max_det = protocol.settings.max_det
    try:
        model = onnx.load_from_string(to_onnx(network, torch.zeros(1, 3, size, size)))
    except torch.onnx.OnnxExporterError as error:
        cause = str(error).splitlines()[0][:300]
        raise InputError(f"{run.architecture} cannot be written as ONNX: {cause}") from None
    card = _Card(
        run=run.id,
        classes=protocol.classes,
        settings=protocol.settings,
        white_levels=protocol.white_levels,
        end2end=network.end2end,
        threshold=threshold,
    )
    metadata = {
        "description": f"{run.architecture}, trained on {protocol.data_name}",
        "author": f"fmsd {version('fmsd')}",
        "version": ultralytics.__version__,
        "license": "AGPL-3.0-or-later",
        "task": "detect",
        "stride": STRIDE,
        "batch": 1,
        "channels": 3,
        "imgsz": [size, size],
        "names": dict(enumerate(protocol.classes)),
        "end2end": network.end2end,
        "conf": threshold.value,
        "iou": protocol.settings.iou,
        _OWN_KEY: card.model_dump_json(),
    }
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return bytes(model.SerializeToString())


def open_exported(content: bytes, name: Path) -> tuple[Runner, Threshold]:
    """On the CPU, in ONNX Runtime."""
    try:
        metadata = {each.key: each.value for each in onnx.load_from_string(content).metadata_props}
        card = _Card.model_validate_json(metadata.get(_OWN_KEY, ""))
    except (DecodeError, ValidationError):
        raise InputError(f"{name} is not a file that 'fmsd export' wrote.") from None
    session = open_session(content, CPU)
    runner = Runner(
        network=lambda images: torch.from_numpy(session.run(None, {"images": images.numpy()})[0]),
        end2end=card.end2end,
        classes=card.classes,
        settings=card.settings,
        white_levels=card.white_levels,
    )
    return runner, card.threshold
