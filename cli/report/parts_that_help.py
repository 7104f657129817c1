"""Ablations, the map of a block's values, and the choices of a search."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...results.analysis.ablation import Ablation
from ...results.analysis.leaderboard import CostGroup
from ...results.analysis.report_data import ReportData
from ...search_spaces.slots import STOCK, is_in_stages
from ..render.table import Row, signed
from ..render.words import SUBSET_WORDS, count
from ..views.effects import effects_table
from ..views.grid import class_tables, grid_table
from ..views.leaderboard import choices_table
from ..views.shared_cost import value_of
from . import charts
from .elements import Collapsed, Element, Figure, Figures

MOST_CHOICES = 12
MOST_MAPPED_STAGES = 3


def ablations(report: ReportData) -> Iterator[Element]:
    for number, ablation in enumerate(report.ablations(), 1):
        grid, effects = grid_table(ablation), effects_table(ablation)
        yield grid
        yield from class_tables(ablation, grid.rows)
        if chart := forest_of(ablation):
            name = re.sub(r"[^a-z0-9]+", "-", f"effects {number} {ablation.grid.name.lower()}")[:60]
            figure = Figure(
                name=name,
                title=f"{ablation.grid.name}: effects, with 95% intervals",
                chart=chart,
            )
            yield Figures([figure], " ".join(effects.notes))
            yield Collapsed("These effects as a table", replace(effects, notes=[]))


def forest_of(ablation: Ablation, font: int = 11) -> Any:
    """None if no effect has a figure."""
    found = (row for row in effects_table(ablation).rows if row["estimate"] is not None)
    rows = [_effect(row["term"], row) for row in found]
    measure = f"points of {SUBSET_WORDS[ablation.subset]} {ablation.metric.label}"
    return charts.forest(rows, measure, font) if rows else None


def choices(report: ReportData) -> Iterator[Element]:
    yield from _value_maps(report)
    table = choices_table(report.leaderboard)
    if rows := [_effect(row["name"], row) for row in table.rows[:MOST_CHOICES]]:
        chart = charts.forest(rows, f"points of validation {report.metric.label}")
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


def _value_maps(report: ReportData) -> Iterator[Element]:
    """Of the largest set of candidates that differ in the values of a block which fuses away."""
    if not (group := next((each for each in report.leaderboard.cost_groups if each.value), None)):
        return
    assert group.value is not None
    name, label, stages = (
        group.value.name,
        report.metric.label,
        list(filter(is_in_stages, group.slots)),
    )
    by_stage = {
        (value_of(group, option), stage): cell
        for stage in stages
        for (option,), cell in group.means(stage).items()
    }
    figures = [
        Figure(
            name=f"{name}-by-stage",
            title=f"Mean {label} for each {name} at each stage",
            chart=_map(by_stage, name, "stage", label, group),
        )
    ]
    if 1 < len(stages) <= MOST_MAPPED_STAGES:
        *rows, column = stages
        cells = {
            (value_of(group, x), ", ".join(value_of(group, each) for each in y)): cell
            for (x, *y), cell in group.means(column, *rows).items()
        }
        chart = _map(cells, f"{name} of {column}", f"{name} of {', '.join(rows)}", label, group)
        title = f"{name.capitalize()} map: {label} of each network"
        figures.insert(0, Figure(name=f"{name}-map", title=title, chart=chart))
    yield Figures(
        figures,
        f"{len(group.entries)} architectures that fold to the graph of "
        f"{group.entries[0].workload.subject}, on validation. A {name} of "
        f"{value_of(group, STOCK)} is the plain stage, and a blank has not been trained. The "
        "colours span these scores alone, however close they are.",
    )


def _map(
    cells: Mapping[tuple[str, str], tuple[float, int]],
    x_title: str,
    y_title: str,
    label: str,
    group: CostGroup,
) -> object:
    """Each cell has a mean, and how many networks that is over."""
    scores = [entry.accuracy for entry in group.entries]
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
                "over": count(networks, "network"),
            },
        }
        for (x, y), (mean, networks) in cells.items()
    ]
    xs, ys = (list(dict.fromkeys(each)) for each in zip(*cells, strict=True))
    down = {"title": y_title, "domain": ys if y_title == "stage" else sorted(ys)}
    return charts.heat_map(rows, {"title": x_title, "domain": sorted(xs)}, down)
