"""Candidates that fuse to one graph, so that only accuracy ranks them."""

from collections.abc import Sequence

from rich.console import RenderableType

from ...results.analysis.leaderboard import CostGroup, Measured
from ...search_spaces.settings import Metric
from ...search_spaces.slots import PLAIN, is_in_stages
from ..render.table import MISSING, heading, plain_table
from ..render.words import PAPER_STYLE, millions
from .front import MOST_ROWS


def describe_group(group: CostGroup) -> str:
    first = group.entries[0]
    speed = f", {first.fps:.1f} FPS" if first.fps else ""
    return (
        f"{len(group.entries)} architectures fold to the graph of {first.workload.subject} and "
        f"share one cost ({millions(first.params)} parameters{speed}), so only accuracy ranks "
        "them."
    )


def group_view(
    group: CostGroup, everyone: Sequence[Measured], metric: Metric
) -> list[RenderableType]:
    ranks = {entry.candidate: rank for rank, entry in enumerate(everyone, 1)}
    ranking = plain_table()
    ranking.add_column("#", justify="right")
    for slot in group.slots:
        ranking.add_column(slot)
    ranking.add_column(metric.label, justify="right")
    ranking.add_column("in the papers", style=PAPER_STYLE)
    for entry in group.entries[:MOST_ROWS]:
        options = (_label(slot, entry.candidate.option(slot)) for slot in group.slots)
        ranking.add_row(str(ranks[entry.candidate]), *options, f"{entry.accuracy:.1f}", entry.paper)

    by_slot = {slot: group.means(slot) for slot in group.slots}
    labels = {(slot, o): _label(slot, o) for slot, own in by_slot.items() for (o,) in own}
    columns = list(
        dict.fromkeys(
            labels[key] for key in sorted(labels, key=lambda key: value_of(group, key[1]))
        )
    )
    means = plain_table()
    means.add_column("slot")
    for label in columns:
        means.add_column(label, justify="right")
    for slot, own in by_slot.items():
        cells = {labels[slot, option]: f"{mean:.1f} ({n})" for (option,), (mean, n) in own.items()}
        means.add_row(slot, *(cells.get(label, MISSING) for label in columns))
    return [
        heading(describe_group(group)),
        ranking,
        "",
        heading(f"Mean {metric.label} for each choice (and over how many architectures)"),
        means,
    ]


def value_of(group: CostGroup, option: str) -> str:
    """What follows a block's colon. A plain stage has the value at which the block does nothing."""
    neutral = f"{float(group.value.neutral):.1f}" if group.value and group.value.neutral else ""
    return option.rpartition(":")[2] or neutral


def _label(slot: str, option: str) -> str:
    return option or (PLAIN if is_in_stages(slot) else "recipe's")
