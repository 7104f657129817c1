from ...search_spaces.architecture import ALIASES, COMPARATORS, OPEN_STAGES
from ...search_spaces.grid import ALL_PAPERS, GRIDS, Grid
from ...search_spaces.recipe import RECIPES, Recipe
from ...search_spaces.space import SPACES, Space
from .. import options
from ..views.catalogue import catalogue_view
from ..views.formats import Format, emit
from ..views.table import Column, Table

_PARTS = {
    "cfc": "Context calibration of P5",
    "sfc": "Spatial calibration of P3",
    "lscd": "A head shared by all levels",
    "lsdecd": "The shared head with detail-enhanced convolutions",
}


def catalogue(
    plugin_files: options.PluginFiles = None, output: options.OutputFormat = Format.TABLE
) -> None:
    """List the spaces, grids, recipes, bases, blocks and other parts."""
    from ...nas.blocks.plugins import load_plugins
    from ...nas.blocks.registry import BLOCKS

    load_plugins(plugin_files)
    spaces = {name: Space.load(name) for name in SPACES.built_in()}
    kinds = {
        "space": {name: f"{s.description} ({s.size:,} networks)" for name, s in spaces.items()},
        "grid": {name: Grid.load(name).description for name in GRIDS.built_in()}
        | {ALL_PAPERS: "All of these"},
        "recipe": {name: Recipe.load(name).description for name in RECIPES.built_in()},
        "base": {name: f"Takes blocks at {', '.join(at)}" for name, at in OPEN_STAGES.items()}
        | dict.fromkeys(COMPARATORS, "A comparator; takes no parts"),
        "block": {name: block.summary for name, block in BLOCKS.items()},
        "part": _PARTS,
        "alias": ALIASES,
    }
    table = Table(
        title="What fmsd offers",
        columns=[Column(name, name) for name in ("kind", "name", "description")],
        rows=[
            {"kind": kind, "name": name, "description": description}
            for kind, entries in kinds.items()
            for name, description in entries.items()
        ],
    )
    emit(table, output, catalogue_view(kinds))
