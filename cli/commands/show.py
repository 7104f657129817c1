from ...nas.blocks.plugins import load_plugins
from ...search_spaces.candidate import Candidate
from .. import options
from ..render.formats import Format, emit


def show(
    name: options.CandidateName,
    classes: options.Classes = options.DEFAULT_CLASSES,
    plugin_files: options.PluginFiles = None,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Print a candidate's stages, parameters and GFLOPs, as deployed."""
    load_plugins(plugin_files)
    candidate = Candidate.parse(name).check()

    from ..views.costs import cost_table

    emit(cost_table(candidate, classes), output)
