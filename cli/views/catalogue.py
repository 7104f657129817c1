"""What `list` prints."""

from collections.abc import Mapping, Sequence

from rich.console import RenderableType
from rich.table import Table as RichTable

from ...search_spaces import auto
from ...search_spaces.bases import BASES, COMPARATORS, TIMM, Base
from ...search_spaces.components import Kind
from ...search_spaces.grid import ALL_PAPERS, GRIDS, Grid
from ...search_spaces.levels import STOCK_LEVELS
from ...search_spaces.recipe import RECIPES, Recipe
from ...search_spaces.registry import ALIASES, COMPONENTS, names_of
from ...search_spaces.settings import AUTO
from ...search_spaces.slots import DEPTH, LEVELS, PLAIN, USUAL_PLACES, WIDTH
from ...search_spaces.space import SPACES, Space
from ..render.formats import Format, emit
from ..render.table import Column, Table

_SHAPE_PARTS = {
    WIDTH: "Multiplies the base's channels, as in width:0.5",
    DEPTH: "Multiplies the base's repeats, as in depth:2",
    LEVELS: "The levels to detect on, as in levels:p2-p4. Every base has p3-p5",
    "KEY=VALUE": "A setting of the recipe, for this candidate alone, as in imgsz=160",
}
_OTHER_BASES = {
    f"{TIMM}NAME": "Another of timm's pretrained backbones, as in timm:resnet50",
    "FILE.yaml": "Your own Ultralytics model file",
}


def print_catalogue(output: Format) -> None:
    spaces = {name: Space.load(name) for name in SPACES.built_in()}
    blocks = names_of(Kind.REPARAMETERISATION, Kind.BLOCK, Kind.STAGE)
    kinds = {
        "space": {AUTO: auto.DESCRIPTION}
        | {name: f"{s.description} ({s.size:,} networks)" for name, s in spaces.items()},
        "grid": {name: Grid.load(name).description for name in GRIDS.built_in()}
        | {ALL_PAPERS: "All of these"},
        "recipe": {name: Recipe.load(name).description for name in RECIPES.built_in()},
        "base": {name: COMPARATORS.get(name) or _places(base) for name, base in BASES.items()},
        "block": {PLAIN: "The base's own Bottleneck"} | _summaries(blocks),
        "part": _summaries(names_of(Kind.NECK, *USUAL_PLACES)) | _SHAPE_PARTS,
        "box_loss": _summaries(names_of(Kind.BOX_LOSS)),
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
    families = {
        base.family: "Scales "
        + ", ".join(b.scale for b in BASES.values() if b.family == base.family)
        for base in BASES.values()
        if base.config
    }
    backbones = {name: f"timm's {b.backbone}" for name, b in BASES.items() if b.backbone}
    emit(table, output, _grid(kinds | {"base": families | backbones | COMPARATORS | _OTHER_BASES}))


def _summaries(names: Sequence[str]) -> dict[str, str]:
    return {name: COMPONENTS[name].summary for name in names}


def _places(base: Base) -> str:
    stages = [stage for stage in STOCK_LEVELS.stages if stage not in base.closed]
    return (
        f"Takes blocks at {', '.join(stages)}" if stages else "Takes blocks only after its stages"
    )


def _grid(kinds: Mapping[str, Mapping[str, str]]) -> RenderableType:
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
