from typing import Annotated

from typer import Option

from ...nas.blocks.plugins import load_plugins
from ...search_spaces.candidate import Candidate
from .. import options
from ..render.formats import Format, emit


def show(
    name: options.CandidateName,
    classes: options.Classes = options.DEFAULT_CLASSES,
    plugin_files: options.PluginFiles = None,
    as_file: Annotated[
        bool, Option("--yaml", help="Print its network as an Ultralytics model file.")
    ] = False,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Print a candidate's stages, parameters and GFLOPs, as deployed."""
    load_plugins(plugin_files)
    candidate = Candidate.parse(name).check()

    from ...nas.models.to_file import as_yaml
    from ..views.costs import cost_table

    if as_file:
        print(as_yaml(candidate, classes))
    else:
        emit(cost_table(candidate, classes), output)
