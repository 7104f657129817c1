"""How many runs one GPU can train at once."""

from dataclasses import replace

import psutil
import torch
from joblib import cpu_count
from torch import Tensor

from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Settings
from ..devices import Devices
from ..models.detector import Detector
from ..training.sampling import large_batch

MOST_RUNS = 8
USABLE_SHARE = 0.85  # of the free memory
CONTEXT_BYTES = 600e6  # on the GPU, for each process
HOST_BYTES = 2.5e9  # of a worker that has loaded CUDA's libraries
SLACK = 1.6  # for gradients in flight, what stays in 32 bits, and the allocator's gaps
BATCH_BYTES = 200  # for a pixel: its mosaic, and the assignment of its cell
PARAMETER_BYTES = 4 * 7  # live, averaged, best, the gradient, the optimiser's two and a spare
_PROBE = (2, 3, 128, 128)


def filled(devices: Devices, bytes_per_run: float) -> Devices:
    """With as many runs on each GPU as fit. One with no room is left out, if another has room."""
    # A graph keeps memory of its own, which validation and warming up cannot use.
    with_graphs = 2 * bytes_per_run
    if any(bytes_per_run <= each.free_bytes < with_graphs for each in devices.working):
        devices = replace(devices, cuda_graphs=False)
    need = with_graphs if devices.cuda_graphs else bytes_per_run
    roomy = tuple(each.number for each in devices.working if each.free_bytes >= need)
    if roomy and not devices.cluster:
        fault = f"a run needs about {need / 1e9:.1f} GB, and less than that is free"
        examined = (
            gpu if gpu.fault or gpu.number in roomy else gpu._replace(fault=fault)
            for gpu in devices.examined
        )
        devices = replace(devices, gpus=roomy, examined=tuple(examined))
    return replace(devices, runs_per_gpu=devices.runs_per_gpu or _runs_that_fit(devices, need))


def _runs_that_fit(devices: Devices, need: float) -> int:
    """Each run needs its memory on the GPU and on the host, and a core. So does the driver."""
    free = min((each.free_bytes for each in devices.working), default=0) - CONTEXT_BYTES
    limits = [MOST_RUNS, USABLE_SHARE * free / need]
    if devices.cluster:
        limits.append(max(cores / gpus for cores, gpus in devices.cluster.nodes if gpus))
    else:
        on_host = min(cpu_count() - 1, psutil.virtual_memory().available / HOST_BYTES)
        limits.append(on_host / len(devices.gpus))
    return max(int(min(limits)), 1)


def gpu_bytes(candidate: Candidate, settings: Settings, classes: int, *, half: bool) -> float:
    """The most that a run needs, from what a small forward pass on the CPU keeps for backward."""
    model, images = Detector(candidate, classes), torch.zeros(_PROBE)
    own = {each.untyped_storage() for each in model.parameters()}
    kept: set[torch.UntypedStorage] = set()

    def note(saved: Tensor) -> None:
        kept.add(saved.untyped_storage())

    with torch.autograd.graph.saved_tensors_hooks(note, lambda _: images):
        model(images)
    per_pixel = sum(each.nbytes() for each in kept - own) / images[:, 0].numel() / (1 + half)
    return (
        CONTEXT_BYTES
        + PARAMETER_BYTES * sum(each.numel() for each in model.parameters())
        + pixels_in_a_step(settings) * (SLACK * per_pixel + BATCH_BYTES)
    )


def pixels_in_a_step(settings: Settings) -> int:
    """At most."""
    return max(
        settings.step_pixels,
        large_batch(settings) * settings.large_window.pixels,
    )
