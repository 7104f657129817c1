"""Ablations, the den map, and the choices of a search."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from ...results.findings import Findings
from ...results.standings import Measured, accuracies_by_choice, cost_groups
from ...search_spaces.architecture import PLAIN, Block
from ..views.effects import effects_table
from ..views.grid import class_tables, grid_table
from ..views.standings import choices_table
from ..views.table import Row, signed
from ..views.words import SIDE_WORDS, count
from . import charts
from .parts import Figure, Figures, Folded, Part

MOST_CHOICES = 12
MOST_MAPPED_STAGES = 3


def ablations(findings: Findings) -> Iterator[Part]:
    for number, ablation in enumerate(findings.ablations(), 1):
        grid, effects = grid_table(ablation), effects_table(ablation)
        yield grid
        yield from class_tables(ablation, grid.rows)
        if rows := [
            _effect(row["term"], row) for row in effects.rows if row["estimate"] is not None
        ]:
            measure = f"points of {SIDE_WORDS[ablation.side]} {ablation.metric.label}"
            name = re.sub(r"[^a-z0-9]+", "-", f"effects {number} {ablation.grid.name.lower()}")[:60]
            figure = Figure(
                name=name,
                title=f"{ablation.grid.name}: effects, with 95% intervals",
                chart=charts.forest(rows, measure),
            )
            yield Figures([figure], " ".join(effects.notes))
            yield Folded("These effects as a table", replace(effects, notes=[]))


def choices(findings: Findings) -> Iterator[Part]:
    yield from _den_maps(findings)
    table = choices_table(findings.standings)
    if rows := [_effect(row["name"], row) for row in table.rows[:MOST_CHOICES]]:
        chart = charts.forest(rows, f"points of validation {findings.metric.label}")
        figure = Figure(
            name="choices", title="Which choices mattered, with 95% intervals", chart=chart
        )
        yield Figures([figure], " ".join(table.notes))


def _effect(term: str, row: Row) -> Row:
    tooltip = {"title": term, "effect": signed(row["estimate"])}
    if row["low"] is not None:
        tooltip["95% interval"] = f"{signed(row['low'])} to {signed(row['high'])}"
    figures = {name: row.get(name) for name in ("estimate", "low", "high", "verdict")}
    return {"term": term, **figures, "tooltip": tooltip}


def _den_maps(findings: Findings) -> Iterator[Part]:
    """Of the largest set of architectures that differ in their dens alone."""
    if not (group := max(cost_groups(findings.standings.entries), key=len, default=None)):
        return
    by_stage, label = accuracies_by_choice(group), findings.metric.label
    means = {
        (_den(block), stage): own for stage, each in by_stage.items() for block, own in each.items()
    }
    figures = [
        Figure(
            name="den-by-stage",
            title=f"Mean {label} for each den at each stage",
            chart=_map(means, "den", "stage", label, group),
        )
    ]
    if 1 < len(by_stage) <= MOST_MAPPED_STAGES:
        *rows, column = by_stage
        chart = _map(
            _combinations(group, rows, column),
            f"den of {column}",
            f"den of {', '.join(rows)}",
            label,
            group,
        )
        figures.insert(
            0, Figure(name="den-map", title=f"Den map: {label} of each network", chart=chart)
        )
    yield Figures(
        figures,
        f"{len(group)} architectures that fold to the graph of {group[0].graph}, on validation. "
        "A den of 1.0 is the plain stage, and a blank has not been trained. The colours span "
        "these scores alone, however close they are.",
    )


def _combinations(
    group: Sequence[Measured], rows: Sequence[str], column: str
) -> dict[tuple[str, str], list[float]]:
    cells = defaultdict(list)
    for entry in group:
        x, *y = (_den(entry.architecture.block_at(stage)) for stage in (column, *rows))
        cells[x, ", ".join(y)].append(entry.accuracy)
    return cells


def _map(
    cells: Mapping[tuple[str, str], Sequence[float]],
    x_title: str,
    y_title: str,
    label: str,
    group: Sequence[Measured],
) -> object:
    means = {place: fmean(own) for place, own in cells.items()}
    scores = [entry.accuracy for entry in group]
    low, span = min(scores), max(scores) - min(scores)
    rows = [
        {
            "x": x,
            "y": y,
            "shade": (mean - low) / span if span else 0.5,
            "text": f"{mean:.1f}",
            "tooltip": {
                y_title: y,
                x_title: x,
                label: f"{mean:.1f}",
                "over": count(len(cells[x, y]), "network"),
            },
        }
        for (x, y), mean in means.items()
    ]
    xs, ys = (list(dict.fromkeys(each)) for each in zip(*cells, strict=True))
    down = {"title": y_title, "domain": ys if y_title == "stage" else sorted(ys)}
    return charts.heat_map(rows, {"title": x_title, "domain": sorted(xs)}, down)


def _den(block: Block) -> str:
    return "1.0" if block.name == PLAIN else str(block.value)
