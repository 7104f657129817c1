"""Set up a process's memory for a run, whatever ran in it before."""

import ctypes
import gc
import platform

import torch

MEGABYTE = 1 << 20
# glibc's numbers for the options, from malloc.h.
_MALLOC_OPTIONS = {
    -1: 1024 * MEGABYTE,  # M_TRIM_THRESHOLD: keep this much of what is freed
    -3: 32 * MEGABYTE,  # M_MMAP_THRESHOLD: the largest blocks that it will reuse
}


def prepare_memory(device: torch.device) -> None:
    gc.collect()  # the last run's tensors
    if device.type == "cuda":
        torch.cuda.empty_cache()
    elif platform.libc_ver()[0] == "glibc":
        # Left alone, it hands a step's activations back to the kernel, and faults them in again.
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
