"""The speed of folded networks: the network alone, on a device that is doing nothing else."""

import time
from collections.abc import Iterable, Sequence
from statistics import median

import torch

from ...results.records import Bench, Protocol, Timing
from ...search_spaces.architecture import Architecture
from ..devices import hardware_name, one_thread
from .detector import Detector

REFERENCE = "yolo11n"
WARM_UP_CALLS = 5
ROUNDS = 15
CALLS_PER_ROUND = 5


def bench_for(protocol: Protocol, device: torch.device) -> Bench:
    return Bench(
        hardware=hardware_name(device),
        runtime="torch fp32",
        imgsz=protocol.settings.imgsz,
        batch=1,
        classes=len(protocol.classes),
    )


@torch.no_grad()
def time_graphs(graphs: Sequence[str], bench: Bench, device: torch.device) -> list[Timing]:
    """Time each graph by turns with the reference, so that a drifting clock slows both alike."""
    images = torch.rand(bench.batch, 3, bench.imgsz, bench.imgsz, device=device)

    def warmed_up(graph: str) -> Detector:
        model = Detector(Architecture.parse(graph), bench.classes).folded().to(device)
        for _ in range(WARM_UP_CALLS):
            model(images)
        return model

    ratios: dict[str, float] = {}
    references: list[float] = []
    with one_thread():
        reference = warmed_up(REFERENCE)
        for graph in graphs:
            model = warmed_up(graph)
            rounds = [(_latency(model, images), _latency(reference, images)) for _ in range(ROUNDS)]
            ratios[graph] = 1.0 if graph == REFERENCE else median(own / ref for own, ref in rounds)
            references += [ref for _, ref in rounds]
    return [
        Timing(graph=g, bench=bench, relative_latency=ratio, reference_seconds=median(references))
        for g, ratio in ratios.items()
    ]


def _latency(model: Detector, images: torch.Tensor) -> float:
    def calls() -> Iterable[float]:
        for _ in range(CALLS_PER_ROUND):
            started = time.perf_counter()
            model(images)
            if images.is_cuda:
                torch.cuda.synchronize(images.device)
            yield time.perf_counter() - started

    return median(calls())
