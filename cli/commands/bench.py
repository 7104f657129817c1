from pathlib import Path
from typing import Annotated

from typer import Option

from ...nas.blocks.plugins import load_plugins
from ...results.costs.frame_rates import Runtime
from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.settings import AUTO
from ...search_spaces.space import Space
from .. import options
from ..render.console import stderr
from ..render.formats import Format, emit


def bench(
    space_name: options.SpaceName,
    file: Annotated[
        Path, Option("--output", dir_okay=False, metavar="FILE", help="The JSON file to write.")
    ],
    runtime: Annotated[Runtime, Option(help="What will run the detector here.")] = Runtime.TORCH,
    sizes: Annotated[
        list[int] | None,
        Option(
            "--imgsz",
            metavar="N",
            help="The recipe's image size. Repeatable. Default: five, from 64 to 1024.",
        ),
    ] = None,
    batch: Annotated[int, Option(min=1, max=256, metavar="N", help="Images in each call.")] = 1,
    threads: Annotated[
        int | None,
        Option(min=1, max=1024, metavar="N", help="CPU cores for the detector. Default: all."),
    ] = None,
    also: Annotated[
        list[str] | None,
        Option(metavar="CANDIDATE", help="Time this one too, as to check a pick. Repeatable."),
    ] = None,
    plugin_files: options.PluginFiles = None,
    classes: options.Classes = options.DEFAULT_CLASSES,
    device: options.OneDevice = "auto",
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Time some of a space's graphs on this machine, for 'fmsd search --target' on another.

    It needs no data and trains nothing. Leave the machine otherwise idle.
    """
    if space_name == AUTO:
        raise InputError(
            f"'{AUTO}' is fitted to your data, and bench has none. Name another space."
        )
    load_plugins(plugin_files)
    space, named = Space.load(space_name), [Candidate.parse(name).check() for name in also or ()]

    from ...nas.costs.bench import run_bench
    from ..views.bench import bench_table

    benchmark = run_bench(
        space,
        file,
        also=named,
        sizes=sizes or (),
        runtime=runtime,
        batch=batch,
        classes=classes,
        device=device,
        cores=threads,
        begin=lambda activity: stderr.print(f"{activity}…"),
    )
    emit(bench_table(benchmark, file), output)
