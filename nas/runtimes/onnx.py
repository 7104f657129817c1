"""A fused network as ONNX, and in ONNX Runtime."""

import copy
import io
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect

from ..families.head import FamilyHead
from .session import open_session
from .torch import Call

OPSET = 18


def in_onnx_runtime(model: nn.Module, images: Tensor, device: torch.device) -> Call:
    session = session_on(to_onnx(model, images), device)
    # Bound once, so that no copy to or from the device is timed.
    binding = session.io_binding()
    binding.bind_cpu_input("images", images.contiguous().numpy())
    for slot in session.get_outputs():
        binding.bind_output(slot.name, device.type, device.index or 0)

    def call() -> None:
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    return call


def for_predictor(session: Any) -> Callable[[Tensor, int], Tensor]:
    """Wherever it runs, its arrays come and go on the host."""

    def network(images: Tensor, _max_det: int) -> Tensor:
        outputs = (session.run(None, {"images": each[None].numpy()})[0] for each in images)
        return torch.cat([torch.from_numpy(each) for each in outputs])

    return network


def to_onnx(module: nn.Module, images: Tensor) -> bytes:
    """For images of this shape alone."""
    module = copy.deepcopy(module)
    for head in module.modules():
        if isinstance(head, Detect | FamilyHead):
            head.export, head.format = True, "onnx"  # type: ignore[assignment]
    file: Any = io.BytesIO()
    # The tracing exporter, which Ultralytics uses too, warns of every shape that it fixes.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (images,),
            file,
            input_names=["images"],
            output_names=["output0"],
            opset_version=OPSET,
            dynamo=False,
        )
    return bytes(file.getvalue())


def session_on(model: bytes, device: torch.device) -> Any:
    """With as many threads as torch has been given."""
    gpu = (device.index or 0) if device.type == "cuda" else None
    return open_session(model, torch.get_num_threads(), gpu)
