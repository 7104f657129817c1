from ...nas.blocks.plugins import load_plugins
from .. import options
from ..render.formats import Format
from ..views.catalogue import print_catalogue


def catalogue(
    plugin_files: options.PluginFiles = None, output: options.OutputFormat = Format.TABLE
) -> None:
    """List the spaces, grids, recipes, bases, blocks and other parts."""
    load_plugins(plugin_files)
    print_catalogue(output)
