"""A fused network as ONNX, and in ONNX Runtime."""

import copy
import io
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect

from ...search_spaces.errors import InputError
from ..families.head import FamilyHead
from .torch import Call

OPSET = 18


def in_onnx_runtime(model: nn.Module, images: Tensor, device: torch.device) -> Call:
    session = open_session(to_onnx(model, images), device)
    # Bound once, so that no copy to or from the device is timed.
    binding = session.io_binding()
    binding.bind_cpu_input("images", images.contiguous().numpy())
    for slot in session.get_outputs():
        binding.bind_output(slot.name, device.type, device.index or 0)

    def call() -> None:
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    return call


def onnx_network(model: bytes, device: torch.device) -> Callable[[Tensor, int], Tensor]:
    """As a `Predictor` takes it. Wherever it runs, its arrays come and go on the host."""
    session = open_session(model, device)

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


def open_session(model: bytes, device: torch.device) -> Any:
    """With as many threads as torch has been given."""
    import onnxruntime  # training must work without it

    provider: Any = "CPUExecutionProvider"
    if device.type == "cuda":
        provider = ("CUDAExecutionProvider", {"device_id": device.index})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    # Or an idle session's threads would spin on, beside the one that is being timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with warnings.catch_warnings(action="ignore"):
        session = onnxruntime.InferenceSession(model, options, [provider])
    if device.type == "cuda" and provider[0] not in session.get_providers():
        raise InputError(
            "This ONNX Runtime cannot use the GPU. Install onnxruntime-gpu, or pass --device cpu."
        )
    return session
