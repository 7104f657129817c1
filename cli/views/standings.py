"""What `search` and `pareto` print of measured runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean

from rich.console import Group, RenderableType

from ...results.front import Axis
from ...results.standings import Measured, Standings, accuracies_by_choice, cost_groups
from ...search_spaces.architecture import PLAIN, Block
from ...search_spaces.recipe import Metric
from .formats import Format, emit
from .front import FrontView, front_columns
from .table import MISSING, Table, heading, note, plain_table
from .words import PAPER_STYLE, count, describe, describe_bench, millions


def print_standings(standings: Standings, against: Axis | None, output: Format) -> None:
    metric, entries = standings.metric, standings.entries
    front = FrontView(entries=entries, metric=metric, against=against)
    groups = cost_groups(entries)
    notes = list(_notes(standings))
    table = Table(
        title=f"Validation {metric.label} on {describe(standings.protocol)}",
        columns=front_columns(metric),
        rows=front.rows(),
        notes=[*notes, f"Marked: {front.front_words}.", *map(_shared_cost, groups)],
        facts={
            "protocol": standings.protocol.key,
            "data": standings.protocol.data_name,
            "metric": metric,
            "against": front.axes,
            "bench": standings.bench and asdict(standings.bench),
        },
    )
    view: list[RenderableType] = [heading(table.title)]
    if entries:
        view += [front, ""]
    for group in groups:
        view += [*_group_view(group, entries, metric), ""]
    emit(table, output, Group(*view, *map(note, notes)))


def _notes(standings: Standings) -> Iterator[str]:
    seeds = {entry.seeds for entry in standings.entries}
    if not seeds:
        yield "No run has finished yet."
    elif seeds == {1}:
        yield "One seed each: another seed could reorder scores a few points apart."
    else:
        yield f"Means over {f'{min(seeds)} seeds each' if len(seeds) == 1 else 'the seeds shown'}."
    if seeds:
        yield "Costs are the folded network's, with GFLOPs at 640 px."
    if bench := standings.bench:
        yield describe_bench(bench)
    if untimed := sum(entry.fps is None for entry in standings.entries):
        yield f"{count(untimed, 'architecture')} not timed yet: a search times them when it ends."
    if unfinished := Counter(run.status for run in standings.unfinished):
        tally = ", ".join(f"{number} {status}" for status, number in unfinished.items())
        yield f"Runs left out: {tally}. See 'fmsd runs'."


def _shared_cost(group: Sequence[Measured]) -> str:
    first = group[0]
    speed = f", {first.fps:.1f} FPS" if first.fps else ""
    return (
        f"{len(group)} architectures fold to the graph of {first.graph} and share one cost "
        f"({millions(first.params)} parameters{speed}), so only accuracy ranks them."
    )


def _group_view(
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
    for entry in group:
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
        heading(_shared_cost(group)),
        ranking,
        "",
        heading(f"Mean {metric.label} for each choice (and over how many architectures)"),
        means,
    ]


def _by_den(block: Block) -> str:
    return "sr:1" if block.name == PLAIN else str(block)
