"""How a process uses its device."""

import re
import sys

import torch

# Ultralytics trains in 32 bits on these too.
_NAN_IN_HALF_PRECISION = re.compile(
    r"\b(16[356]0|T(400|5[05]0|600|1[02]00|2000)|K40m)", re.IGNORECASE
)


def use(device: torch.device) -> None:
    if device.type == "cuda":
        # Graphs, streams and pinned memory go to the current GPU, whichever the tensors are on.
        torch.cuda.set_device(device.index or 0)
        # cuDNN's benchmark mode stays off: trying its kernels takes half a minute for each network.
        torch.backends.cudnn.allow_tf32 = False  # An export computes in true 32 bits.


def memory_format(device: torch.device) -> torch.memory_format:
    is_slow = device.type == "cuda" and sys.platform == "win32"
    return torch.contiguous_format if is_slow else torch.channels_last


def takes_half_precision(gpu_name: str) -> bool:
    return not _NAN_IN_HALF_PRECISION.search(gpu_name)
