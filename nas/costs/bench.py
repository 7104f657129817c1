"""Timing a space on the machine that will run the detector, for a search on another."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...results.costs.bench_file import BENCH_SIGNATURE, IMAGE_SIZES, BenchFile
from ...results.costs.frame_rates import Runtime
from ...results.published.tables import BASELINES, FINAL_MODELS
from ...results.store.files import write
from ...results.store.outputs import check_output
from ...results.store.records import Timing, TimingSetup, Workload
from ...search_spaces.candidate import Candidate
from ...search_spaces.files import blaming
from ...search_spaces.recipe import Recipe
from ...search_spaces.shape import Shape
from ...search_spaces.space import Space
from ..devices import hardware_name, one_device, physical_cores
from ..models.checking import fitted_to_files, try_building
from .cost_model import THOROUGH_GRAPHS, calibration_graphs
from .latency import LatencyMeter


class Benchmark(NamedTuple):
    file: BenchFile
    timings: list[Timing]
    shown: list[Candidate]  # the papers' models, and those that were asked for


def run_bench(
    space: Space,
    path: Path,
    *,
    also: Sequence[Candidate],
    sizes: Sequence[int],
    runtime: Runtime,
    batch: int,
    classes: int,
    device: str,
    cores: int | None,
    begin: Callable[[str], None],
) -> Benchmark:
    check_output(path, signature=BENCH_SIGNATURE)
    for size in sizes:
        with blaming(f"--imgsz {size}"):
            Recipe.of({"imgsz": size})
    shown = [*FINAL_MODELS, *BASELINES, *also]
    candidates = [*shown, *calibration_graphs(fitted_to_files(space), THOROUGH_GRAPHS)]
    try_building(candidates)
    where, cores = one_device(device, begin), cores or physical_cores()
    setup = TimingSetup(
        hardware=hardware_name(where, cores), runtime=runtime.label, batch=batch, classes=classes
    )
    meter, timings = LatencyMeter(setup=setup, device=where, threads=cores), []
    for size in sorted(set(sizes or IMAGE_SIZES)):
        begin(f"Timing at {size} px")
        timings += meter.time_graphs(Workload(str(c.graph), Shape(size, size)) for c in candidates)
    file = BenchFile.of(timings)
    write(path, file.model_dump_json(indent=1).encode() + b"\n")
    return Benchmark(file, timings, shown)
