"""The fronts of the papers' own comparison tables."""

from rich.console import Group, RenderableType

from ...results.analysis.front import Axis, Front
from ...results.analysis.leaderboard import published_leaderboard
from ...results.published.tables import (
    COMPARISON_TABLES,
    DATASETS,
    FPS_METHODS,
    dataset_of,
    table_name,
)
from ...search_spaces.settings import Metric
from ..render.formats import Format, emit
from ..render.table import Column, Row, Table, heading, note
from .front import FrontView, front_columns

_CAUTION = (
    "These figures are as published, from one run each; fmsd measured none of them. "
    "Compare rows only within one table."
)


def print_published(metric: Metric, against: Axis | None, output: Format) -> None:
    rows: list[Row] = []
    notes = [_CAUTION]
    view: list[RenderableType] = []
    for paper, number in COMPARISON_TABLES:
        source, dataset = table_name(paper, number), dataset_of(paper, number)
        entries = published_leaderboard(paper, number, metric)
        if not entries or (against and entries[0].on(against) is None):
            notes.append(
                f"{source} gives no {against.label if entries and against else metric.label}."
            )
            continue
        front = FrontView(Front(entries=entries, metric=metric, against=against), published=True)
        rows += [
            {"source": source, "dataset": dataset, **row, "published": True} for row in front.rows
        ]
        view += [heading(f"Published: {source}, on {DATASETS[dataset]}"), front]
        view += [note(f"FPS: {FPS_METHODS[paper]}."), ""] if entries[0].fps else [""]
    table = Table(
        title=f"Published {metric.label}",
        columns=[
            Column("source", "source"),
            Column("dataset", "dataset"),
            *front_columns(metric, published=True),
        ],
        rows=rows,
        notes=notes,
        facts={"published": True, "metric": metric},
    )
    emit(table, output, Group(*view, *map(note, notes)))
