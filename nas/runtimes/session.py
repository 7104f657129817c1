"""ONNX Runtime, without torch."""

import warnings
from typing import Any

from ...search_spaces.errors import InputError


def open_session(model: bytes, threads: int, gpu: int | None = None) -> Any:
    import onnxruntime  # Training must work without it.

    provider: Any = "CPUExecutionProvider"
    if gpu is not None:
        provider = ("CUDAExecutionProvider", {"device_id": gpu})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # By default an idle session's threads keep spinning, and slow the one that is being timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with warnings.catch_warnings(action="ignore"):
        session = onnxruntime.InferenceSession(model, options, [provider])
    if gpu is not None and provider[0] not in session.get_providers():
        raise InputError(
            "This ONNX Runtime cannot use the GPU. Install onnxruntime-gpu, or pass --device cpu."
        )
    return session
