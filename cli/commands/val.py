from typing import Annotated

from typer import Option

from ...nas.blocks.plugins import load_plugins
from .. import options
from ..options.line import Line
from ..options.reading import Reading
from ..render.formats import Format
from ..render.tracking import track


def val(
    *,
    model: options.ModelOrFile,
    data: Annotated[str | None, Option(metavar="PATH", help=options.DATA_HELP)] = None,
    line: Line,
    device: options.OneDevice = "auto",
    plugin_files: options.PluginFiles = None,
    reading: Reading,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Score a run or an exported file on other images, without those that it trained on."""
    load_plugins(plugin_files)
    source = reading.choose_model_or_file(model)

    from ...nas.deployment.validate import validate
    from ..views.validation import print_validation

    print_validation(validate(source, data, line.good, line.aim, device, track), output)
