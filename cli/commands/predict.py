from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...nas.blocks.plugins import load_plugins
from .. import options
from ..options import amounts
from ..options.reading import Reading
from ..render.formats import Format
from ..render.tracking import track


def predict(
    *,
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="A candidate, a run id, 'best', or an exported .onnx."),
    ],
    images: Annotated[
        list[Path], Argument(exists=True, metavar="IMAGES...", help="Images, or folders of them.")
    ],
    folder: Annotated[
        Path | None,
        Option("--output", file_okay=False, metavar="FOLDER", help="Default: in the workspace."),
    ] = None,
    min_recall: options.MinRecall = None,
    conf: Annotated[
        float | None, Option(parser=amounts.share, metavar="SHARE", help="Use this threshold.")
    ] = None,
    device: options.OneDevice = "auto",
    plugin_files: options.PluginFiles = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Call each image OK or NG, and write its boxes as JSON, as CSV and on a picture."""
    source = Path(model) if model.lower().endswith(".onnx") else reading.choose_model(model)
    folder = folder or reading.workspace.predictions
    load_plugins(plugin_files)

    from ...nas.deployment.predict import run_predict
    from ..views.predictions import print_predictions

    result = run_predict(
        source,
        images,
        folder,
        workspace=reading.workspace,
        threshold=conf,
        min_recall=min_recall,
        device=device,
        track=track,
    )
    print_predictions(result, folder, output)
