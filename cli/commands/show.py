from dataclasses import asdict

from ...results.published import paper_name
from ...search_spaces.architecture import Architecture
from .. import options
from ..views.formats import Format, emit
from ..views.table import Column, Table, decimals
from ..views.words import count


def show(
    name: options.ArchitectureName,
    classes: options.Classes = options.DEFAULT_CLASSES,
    plugin_files: options.PluginFiles = None,
    output: options.OutputFormat = Format.TABLE,
) -> None:
    """Print an architecture's stages, parameters and GFLOPs, as deployed."""
    architecture = Architecture.parse(name)

    from ...nas.blocks.plugins import load_plugins
    from ...nas.model.cost import cost_of, sections

    load_plugins(plugin_files)
    cost, paper = cost_of(architecture, classes), paper_name(architecture)
    total = {"name": "total", "content": None, "params": cost.params, "gflops": cost.gflops}
    table = Table(
        title=f"{architecture}{f' ({paper})' if paper else ''}",
        columns=[
            Column("name", "part"),
            Column("content", "holds"),
            Column("params", "params", decimals(0)),
            Column("gflops", "GFLOPs", decimals(3)),
        ],
        rows=[*map(asdict, sections(architecture, classes)), total],
        notes=[f"Folded, with {count(classes, 'class', 'classes')}; GFLOPs at 640 px."],
        facts={"architecture": str(architecture), "paper": paper, "classes": classes, **vars(cost)},
    )
    emit(table, output)
