"""An ablation's forest plot and fronts as files, at the width of one column of a paper."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import vl_convert

from ...results.analysis.ablation import Ablation
from ...results.analysis.front import Axis
from ...results.analysis.grid_rows import grid_front
from ..render.table import Row
from ..render.words import SUBSET_WORDS
from . import charts
from .fronts import axis_title
from .labels import labelled
from .parts_that_help import forest_of

# In points. A column is 3.5 inches wide, and an axis takes some of that.
COLUMN, PLOT_WIDTH, PLOT_HEIGHT, FONT = 252, 200, 170, 8
_KEY_LETTERS = 52  # in a line


def ablation_figures(ablation: Ablation) -> Iterator[tuple[str, bytes]]:
    drawn = {"effects": forest_of(ablation, FONT)}
    drawn |= {f"front-{axis}": _front(ablation, axis) for axis in Axis}
    stem = re.sub(r"\W+", "-", ablation.grid.name)[:80]
    for name, chart in drawn.items():
        if chart is not None:
            fitted = chart.properties(
                width=COLUMN, autosize={"type": "fit-x", "contains": "padding"}
            )
            yield from files_of(f"{stem}-{name}", charts.styled(fitted, FONT, cuts_labels=False))


def files_of(name: str, chart: Any) -> Iterator[tuple[str, bytes]]:
    spec = chart.to_dict(validate=False)
    yield f"{name}.svg", vl_convert.vegalite_to_svg(spec).encode()
    yield f"{name}.pdf", vl_convert.vegalite_to_pdf(spec)


def _front(ablation: Ablation, axis: Axis) -> Any:
    """Points have their rows' names if there is room for all, and else their rows' numbers."""
    points: list[Row] = [
        {
            "x": each.cost / 1e6 if axis is Axis.PARAMS else each.cost,
            "y": each.accuracy,
            "low": each.sd and each.accuracy - each.sd,
            "high": each.sd and each.accuracy + each.sd,
            "on_front": each.is_on_front,
            "kind": "on the front" if each.is_on_front else "behind it",
            "label": each.name,
            "number": str(each.number),
        }
        for each in grid_front(ablation, axis)
    ]
    if not points:
        return None
    placed, key = _placed(points), []
    if not all(each["label"] for each in placed):
        placed = _numbered(points)
        names = (f"{each['number']}: {each['label']}" for each in points)
        key = [line for name in names for line in textwrap.wrap(name, _KEY_LETTERS)]
    spread = ", mean ± SD" if any(each["low"] for each in points) else ""
    measure = f"{SUBSET_WORDS[ablation.subset]} {ablation.metric.label}{spread}"
    chart = charts.front(placed, axis_title(axis), measure, PLOT_HEIGHT)
    return chart.properties(title=key) if key else chart


def _numbered(points: Sequence[Row]) -> list[Row]:
    """A number that finds no room joins that of the nearest point."""
    labels = [point["number"] for point in points]
    spans = {f: max(p[f] for p in points) - min(p[f] for p in points) or 1 for f in "xy"}
    while True:
        placed = _placed([{**p, "label": label} for p, label in zip(points, labels, strict=True)])
        lost = next((n for n, each in enumerate(placed) if labels[n] and not each["label"]), None)
        others = [n for n, label in enumerate(labels) if label and n != lost]
        if lost is None or not others:
            return placed
        gaps = [sum(((p[f] - points[lost][f]) / spans[f]) ** 2 for f in "xy") for p in points]
        nearest = min(others, key=gaps.__getitem__)
        labels[nearest], labels[lost] = f"{labels[nearest]}, {labels[lost]}", ""


def _placed(points: Sequence[Row]) -> list[Row]:
    return labelled(points, PLOT_WIDTH, PLOT_HEIGHT, FONT)
