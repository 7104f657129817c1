from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ...nas.blocks.plugins import load_plugins
from .. import options
from ..options.reading import Reading
from ..render.console import FAILED
from ..render.formats import Format, emit
from ..render.tracking import track


def export(
    *,
    model: options.ModelName,
    file: Annotated[
        Path | None,
        Option("--output", dir_okay=False, metavar="FILE", help="Default: in the workspace."),
    ] = None,
    min_recall: options.MinRecall = None,
    data: options.MovedData = None,
    plugin_files: options.PluginFiles = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Write a finished run as ONNX, and check on the test split that it scores the same."""
    trained = reading.choose_model(model)
    load_plugins(plugin_files)

    from ...nas.deployment.export import export_run
    from ..views.deployment import export_table

    result = export_run(trained, file, min_recall=min_recall, data=data, track=track)
    emit(export_table(trained, result), output)
    if not result.agrees:
        raise Exit(FAILED)
