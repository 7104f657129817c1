"""What `list` prints in a terminal."""

from collections.abc import Mapping

from rich.console import RenderableType
from rich.table import Table as RichTable


def catalogue_view(kinds: Mapping[str, Mapping[str, str]]) -> RenderableType:
    grid = RichTable.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for kind, entries in kinds.items():
        if grid.rows:
            grid.add_row()
        for index, (name, description) in enumerate(entries.items()):
            grid.add_row("" if index else kind, name, description)
    return grid
