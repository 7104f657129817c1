"""Whether a GPU can train, found out by one tiny step on it."""

import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torchvision.ops import nms

from .apart import apart

PATIENCE_SECONDS = 120
LEAST_FREE_BYTES = 500e6
UNRESPONSIVE = "it hangs or crashes. Check it with nvidia-smi"
_INSTALLS = "pytorch.org/get-started/locally"
_FULL = "its memory is full. End what else runs on it; nvidia-smi lists that"


class Gpu(NamedTuple):
    number: int
    name: str = ""
    free_bytes: int = 0
    fault: str | None = None
    node: str = ""  # of a cluster

    def __str__(self) -> str:
        name, node = self.name and f" ({self.name})", self.node and f" on {self.node}"
        return f"GPU {self.number}{name}{node}"


def examine(number: int) -> Gpu:
    """This process keeps a CUDA context on it."""
    gpu = Gpu(number)
    try:
        gpu = gpu._replace(name=torch.cuda.get_device_name(number))
        _tiny_step(torch.device("cuda", number))
        free, _ = torch.cuda.mem_get_info(number)
    except Exception as error:  # Those of CUDA's start-up share no base class.
        return gpu._replace(fault=_fault(error))
    return gpu._replace(free_bytes=free, fault=_FULL if free < LEAST_FREE_BYTES else None)


def examine_apart(numbers: Sequence[int]) -> list[Gpu]:
    """Each in a process of its own, which a broken one can hang or crash."""
    with ExitStack() as stack:
        started = {n: stack.enter_context(apart()).submit(examine, n) for n in numbers}
        gpus = []
        for number, examination in started.items():
            try:
                gpus.append(examination.result(PATIENCE_SECONDS))
            except (TimeoutError, RuntimeError):
                gpus.append(Gpu(number, fault=UNRESPONSIVE))
        return gpus


def why_torch_sees_none() -> str | None:
    """None on a machine with no NVIDIA driver, where nobody expects a GPU."""
    if not shutil.which("nvidia-smi"):
        return None
    if torch.version.cuda is None:
        return f"this torch is built without CUDA. Install one with it, from {_INSTALLS}"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES is '{visible}', which hides every GPU"
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return (
            f"{_first_sentence(error)}. This torch needs a driver for CUDA {torch.version.cuda}. "
            f"Update the driver, or install another torch, from {_INSTALLS}"
        )
    return "the driver offers none"


def is_out_of_memory(error: Exception) -> bool:
    # Only torch's own allocator for GPUs has a class for it.
    words = ("can't allocate", "out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        each in str(error) for each in words
    )


def _tiny_step(device: torch.device) -> None:
    """It uses torch's own kernels, cuDNN's, cuBLAS's and torchvision's."""
    kernel = torch.ones(4, 4, 3, 3, device=device, requires_grad=True)
    maps = torch.conv2d(torch.ones(2, 4, 6, 6, device=device), kernel)
    (maps @ maps).sum().backward()
    nms(maps[0, 0].detach(), maps[0, 0, 0].detach(), 0.5).cpu()


def _fault(error: Exception) -> str:
    if is_out_of_memory(error):
        return _FULL
    if "no kernel image" in str(error) or "ARCH_MISMATCH" in str(error):
        return (
            f"this torch has no kernels for it. Install a build that has, from {_INSTALLS}; "
            "cards before the RTX 20 series need the one for CUDA 12.6"
        )
    if "torchvision::nms" in str(error):
        return (
            f"torchvision is built without CUDA. Install it together with torch, from {_INSTALLS}"
        )
    return f"{_first_sentence(error)}. Check it with nvidia-smi"


def _first_sentence(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
