"""What `bench` prints."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...results.published import paper_name
from ...results.records import Timing
from ...results.target import Target
from ...search_spaces.architecture import Architecture
from .table import Column, Table, decimals
from .words import unsettled


def target_table(
    target: Target, graphs: Mapping[Architecture, str], timings: Sequence[Timing], file: Path
) -> Table:
    speeds = {str(size): target.speeds_at(size) for size in target.milliseconds}
    return Table(
        title=f"FPS of the network alone: batch {target.batch}, {target.runtime}, "
        f"on {target.hardware}",
        columns=[
            Column("architecture", "architecture"),
            *(Column(("fps", size), f"{size} px", decimals(1)) for size in speeds),
        ],
        rows=[
            {
                "architecture": str(architecture),
                "paper": paper_name(architecture),
                "fps": {size: each.fps(graph) for size, each in speeds.items()},
            }
            for architecture, graph in graphs.items()
        ],
        notes=[*unsettled(timings), f"Wrote {file}. Pass it to 'fmsd search' as --target."],
        facts={"path": str(file), "hardware": target.hardware, "runtime": target.runtime},
    )
