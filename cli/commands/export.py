from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ...nas.blocks.plugins import load_plugins
from ...search_spaces.errors import InputError
from .. import options
from ..options.line import Line
from ..options.reading import Reading
from ..render.console import FAILED
from ..render.formats import Format
from ..render.tracking import track

USUAL_MAX_LOSS = 2


def export(
    *,
    model: options.ModelName,
    file: Annotated[
        Path | None,
        Option("--output", dir_okay=False, metavar="FILE", help="Default: in the workspace."),
    ] = None,
    int8: Annotated[
        bool, Option("--int8", help="Quantise it to 8-bit integers, for a much smaller file.")
    ] = False,
    max_loss: Annotated[
        float | None,
        Option(
            min=0,
            metavar="POINTS",
            help=f"The validation mAP50 that --int8 may cost. Default: {USUAL_MAX_LOSS}.",
        ),
    ] = None,
    line: Line,
    data: options.MovedData = None,
    plugin_files: options.PluginFiles = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Write a finished run as ONNX, with a script that runs it. Check it, and time it."""
    if max_loss is not None and not int8:
        raise InputError("--max-loss limits what --int8 may cost. Add --int8, or leave it out.")
    if max_loss is None and int8:
        max_loss = USUAL_MAX_LOSS
    load_plugins(plugin_files)
    trained = reading.choose_model(model)

    from ...nas.deployment.export import ExportRequest, export_run
    from ..views.export import print_export

    request = ExportRequest(file, line.aim, line.good, data, max_loss)
    result = export_run(trained, request, track)
    print_export(trained, result, output)
    if result.failure:
        raise Exit(FAILED)
