"""What `bench` prints."""

from pathlib import Path

from ...nas.costs.bench import Benchmark
from ...results.published.tables import paper_name
from ...results.store.records import Workload
from ...search_spaces.shape import Shape
from ..render.table import Column, Table, decimals
from ..render.words import unsettled


def bench_table(benchmark: Benchmark, path: Path) -> Table:
    file, timings, shown = benchmark
    frame_rates, sizes = file.frame_rates(), list(file.milliseconds)
    return Table(
        title=f"FPS of the network alone: batch {file.batch}, {file.runtime}, on {file.hardware}",
        columns=[
            Column("architecture", "architecture"),
            *(Column(("fps", str(size)), f"{size} px", decimals(1)) for size in sizes),
        ],
        rows=[
            {
                "architecture": str(candidate),
                "paper": paper_name(candidate),
                "fps": {
                    str(size): frame_rates.fps(Workload(str(candidate.graph), Shape(size, size)))
                    for size in sizes
                },
            }
            for candidate in dict.fromkeys(shown)
        ],
        notes=[*unsettled(timings), f"Wrote {path}. Pass it to 'fmsd search' as --target."],
        facts={"path": str(path), "hardware": file.hardware, "runtime": file.runtime},
    )
