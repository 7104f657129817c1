"""How many runs one GPU can train at once."""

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
SLACK = 1.3  # for gradients in flight, and for the allocator's gaps
AUGMENTATION_BYTES = 160  # for a pixel of a mosaic
PARAMETER_BYTES = 4 * 7  # live, averaged, best, the gradient, the optimiser's two and a spare
_PROBE = (2, 3, 128, 128)


def runs_that_fit(devices: Devices, bytes_per_run: float) -> int:
    """Each run needs its memory on the GPU and on the host, and a core. So does the driver."""
    free = min((each.free_bytes for each in devices.working), default=0)
    limits = [MOST_RUNS, USABLE_SHARE * free / bytes_per_run]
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
        + pixels_in_a_step(settings) * (SLACK * per_pixel + AUGMENTATION_BYTES)
    )


def pixels_in_a_step(settings: Settings) -> int:
    """At most."""
    return max(
        settings.batch * settings.window.pixels,
        large_batch(settings) * settings.large_window.pixels,
    )
