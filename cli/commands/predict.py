from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...nas.blocks.plugins import load_plugins
from .. import options
from ..options import amounts
from ..options.line import Line
from ..options.reading import Reading
from ..render.formats import Format
from ..render.tracking import track


def predict(
    *,
    model: options.ModelOrFile,
    images: Annotated[
        list[Path], Argument(exists=True, metavar="IMAGES...", help="Images, or folders of them.")
    ],
    folder: Annotated[
        Path | None,
        Option("--output", file_okay=False, metavar="FOLDER", help="Default: in the workspace."),
    ] = None,
    pictures: Annotated[bool, Option(help="Draw each image with its boxes.")] = True,
    line: Line,
    conf: Annotated[
        float | None, Option(parser=amounts.share, metavar="SHARE", help="Use this threshold.")
    ] = None,
    device: options.OneDevice = "auto",
    plugin_files: options.PluginFiles = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Call each image OK or NG, and write its boxes as JSON, as CSV and on a picture."""
    load_plugins(plugin_files)
    source = reading.choose_model_or_file(model)
    folder = folder or reading.workspace.predictions

    from ...nas.deployment.predict import run_predict
    from ..views.predictions import print_predictions

    result = run_predict(
        source,
        images,
        folder,
        workspace=reading.workspace,
        threshold=conf,
        aim=line.aim,
        good=line.good,
        draws=pictures,
        device=device,
        track=track,
    )
    print_predictions(result, folder, output)
