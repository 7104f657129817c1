from typing import Annotated

from typer import Option

from ...nas.blocks.plugins import load_plugins
from .. import options
from ..options.reading import Reading
from ..render.formats import Format, emit
from ..render.tracking import track


def val(
    *,
    model: options.ModelName,
    data: Annotated[str, Option(metavar="PATH", help=options.DATA_HELP)],
    min_recall: options.MinRecall = None,
    device: options.OneDevice = "auto",
    plugin_files: options.PluginFiles = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Score a finished run on other labelled data, without the images that it trained on."""
    trained = reading.choose_model(model)
    load_plugins(plugin_files)

    from ...nas.deployment.validate import validate
    from ..views.deployment import validation_table

    result = validate(trained, data, min_recall=min_recall, device=device, track=track)
    emit(validation_table(trained, result), output)
