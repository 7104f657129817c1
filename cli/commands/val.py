from typing import Annotated

from typer import Option

from .. import options
from ..reading import Reading
from ..views.formats import Format, emit
from ..views.tracking import track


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

    from ...nas.blocks.plugins import load_plugins
    from ...nas.deployment.validate import validate
    from ...nas.devices import Devices
    from ..views.deployment import validation_table

    load_plugins(plugin_files)
    where = Devices.parse(device).first
    result = validate(trained, data, min_recall=min_recall, device=where, track=track)
    emit(validation_table(trained, result), output)
