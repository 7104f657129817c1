"""What `ablate` prints: for each grid its table, AP by class where it has that, and its effects."""

from collections.abc import Sequence

from ...results.analysis.ablation import Ablation
from ..render.console import stderr
from ..render.formats import Format, emit, warn
from ..render.table import Table, note
from ..render.words import listed
from .effects import effects_table
from .grid import class_tables, grid_table


def print_ablations(ablations: Sequence[Ablation], output: Format, *, effects_only: bool) -> None:
    grids, effects = list(map(grid_table, ablations)), list(map(effects_table, ablations))
    if output not in (Format.JSON, Format.CSV):
        for ablation, grid, effect in zip(ablations, grids, effects, strict=True):
            tables = [] if effects_only else [grid, *class_tables(ablation, grid.rows)]
            for table in (*tables, effect):
                emit(table, output)
                print()
            warn(ablation.warnings)
        return
    # One object, or one sheet, however many grids there are: each row names its own.
    described = [
        {**grid.facts, "notes": [*grid.caption, *grid.notes, *effect.notes]}
        for grid, effect in zip(grids, effects, strict=True)
    ]
    is_effects_sheet = effects_only and output is Format.CSV
    merged = Table(
        title=listed(ablation.grid.name for ablation in ablations),
        columns=[],
        rows=[row for table in (effects if is_effects_sheet else grids) for row in table.rows],
        notes=list(dict.fromkeys(line for each in described for line in each["notes"])),
        warnings=list(dict.fromkeys(line for each in ablations for line in each.warnings)),
        facts={"grids": described, "effects": [row for each in effects for row in each.records]},
    )
    emit(merged, output)
    if output is Format.CSV and not effects_only:
        stderr.print(note("A sheet holds one table: add --effects for that of the effects."))
