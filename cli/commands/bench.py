from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from ...results.outputs import check_output
from ...results.published import BASELINES, FINAL_MODELS
from ...results.records import Bench, Timing
from ...results.speeds import Speeds
from ...results.storage import write
from ...results.target import IMAGE_SIZES, TARGET_SIGNATURE, Target
from ...search_spaces.architecture import Architecture
from ...search_spaces.files import blaming
from ...search_spaces.recipe import Recipe
from ...search_spaces.space import Space
from .. import options
from ..views.console import stderr
from ..views.formats import Format, emit
from ..views.target import target_table


class Runtime(StrEnum):
    TORCH = "torch"
    ONNX = "onnx"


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
        Option(metavar="ARCHITECTURE", help="Time this one whole, as to check a pick. Repeatable."),
    ] = None,
    plugin_files: options.PluginFiles = None,
    classes: options.Classes = options.DEFAULT_CLASSES,
    device: options.OneDevice = "auto",
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Time a space's parts on this machine, for 'fmsd search --target' on another.

    It needs no data and trains nothing. Leave the machine otherwise idle.
    """
    space = Space.load(space_name)
    whole = [*FINAL_MODELS, *BASELINES, *map(Architecture.parse, also or ())]
    for size in sizes or ():
        with blaming(f"--imgsz {size}"):
            Recipe.of({"imgsz": size})
    check_output(file, signature=TARGET_SIGNATURE)

    from ...nas.blocks.plugins import load_plugins
    from ...nas.blocks.registry import check_architectures, check_space
    from ...nas.devices import Devices, hardware_name, physical_cores
    from ...nas.model.cost import graph_of
    from ...nas.model.timing import ONNX, TORCH, Stopwatch
    from ...nas.speed import time_parts

    load_plugins(plugin_files)
    with blaming(space_name):
        check_space(space)
    check_architectures(whole)
    where, cores = Devices.parse(device).first, threads or physical_cores()
    timings: list[Timing] = []
    for size in sorted(set(sizes or IMAGE_SIZES)):
        stderr.print(f"Timing at {size} px…")
        conditions = Bench(
            hardware=hardware_name(where, cores),
            runtime=ONNX if runtime is Runtime.ONNX else TORCH,
            imgsz=size,
            batch=batch,
            classes=classes,
        )
        stopwatch = Stopwatch(bench=conditions, device=where, threads=cores)
        timings += time_parts(space, Speeds(conditions, {}), stopwatch, whole)
    target = Target.of(timings)
    write(file, target.model_dump_json(indent=1).encode() + b"\n")
    graphs = {each: str(graph_of(each)) for each in whole}
    emit(target_table(target, graphs, timings, file), output)
