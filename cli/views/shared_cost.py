"""Architectures that fold to one graph, as all of `den` do, so that only accuracy ranks them."""

from collections.abc import Sequence
from statistics import fmean

from rich.console import RenderableType

from ...results.standings import Measured, accuracies_by_choice
from ...search_spaces.architecture import PLAIN, Block
from ...search_spaces.recipe import Metric
from .front import MOST_ROWS
from .table import MISSING, heading, plain_table
from .words import PAPER_STYLE, millions


def describe_group(group: Sequence[Measured]) -> str:
    first = group[0]
    speed = f", {first.fps:.1f} FPS" if first.fps else ""
    return (
        f"{len(group)} architectures fold to the graph of {first.graph} and share one cost "
        f"({millions(first.params)} parameters{speed}), so only accuracy ranks them."
    )


def group_view(
    group: Sequence[Measured], everyone: Sequence[Measured], metric: Metric
) -> list[RenderableType]:
    by_stage = accuracies_by_choice(group)
    ranks = {entry.architecture: rank for rank, entry in enumerate(everyone, 1)}
    ranking = plain_table()
    ranking.add_column("#", justify="right")
    for stage in by_stage:
        ranking.add_column(stage)
    ranking.add_column(metric.label, justify="right")
    ranking.add_column("in the papers", style=PAPER_STYLE)
    for entry in group[:MOST_ROWS]:
        blocks = (str(entry.architecture.block_at(stage)) for stage in by_stage)
        ranking.add_row(
            str(ranks[entry.architecture]), *blocks, f"{entry.accuracy:.1f}", entry.paper
        )

    choices = sorted({block for blocks in by_stage.values() for block in blocks}, key=_by_den)
    means = plain_table()
    means.add_column("stage")
    for block in choices:
        means.add_column(str(block), justify="right")
    for stage, accuracies in by_stage.items():
        found = (accuracies.get(block) for block in choices)
        means.add_row(stage, *(f"{fmean(a):.1f} ({len(a)})" if a else MISSING for a in found))
    return [
        heading(describe_group(group)),
        ranking,
        "",
        heading(f"Mean {metric.label} for each choice (and over how many architectures)"),
        means,
    ]


def _by_den(block: Block) -> str:
    return "sr:1" if block.name == PLAIN else str(block)
