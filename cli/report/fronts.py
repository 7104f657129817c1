"""Accuracy against each cost."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from ...results.findings import Findings
from ...results.front import Axis, on_front
from ...results.standings import Measured
from ...search_spaces.architecture import Architecture
from ..views.front import HEADLINERS, FrontView, front_columns
from ..views.standings import front_notes
from ..views.table import LOADED, Column, Row, Table, filled
from ..views.words import millions
from . import charts
from .labels import labelled
from .parts import Figure, Figures, Folded, Paragraph, Part

MOST_POINTS = 1500  # of those behind the front

Intervals = Mapping[Architecture, tuple[float, float]]


def fronts(findings: Findings) -> Iterator[Part]:
    standings = findings.standings
    if not (entries := standings.entries):
        return
    view = FrontView(entries=entries, metric=findings.metric, against=None, noise=standings.noise)
    axes = [
        axis for axis in (Axis.PARAMS, Axis.FPS, Axis.GFLOPS) if any(e.on(axis) for e in entries)
    ]
    members = {axis: on_front(entries, [axis]) for axis in axes}
    leading = [e for i, e in enumerate(entries) if e.paper or any(members[a][i] for a in axes)]
    intervals = findings.intervals(list({id(e): e for e in [*leading, *entries[:20]]}.values()))
    source = "the noise between seeds" if standings.noise else "resampling the validation images"
    yield Figures(
        [_figure(findings, axis, members[axis], intervals) for axis in axes],
        f"A filled point is on the front of its own two axes. Bars are 95% intervals from "
        f"{source}, for the leaders and the papers' models. Point at one for its figures.",
    )
    yield Paragraph(" ".join(front_notes(standings, view)), is_aside=True)
    rows = [{**view.rows[index], "rank": index + 1} for index in view.shown]
    table = Table(
        title=f"Validation {findings.metric.label}",
        columns=[
            Column("rank", "#", str),
            *filled([*front_columns(findings.metric), Column("_ties", "ties"), LOADED], rows),
        ],
        rows=rows,
        notes=[f"Marked: {view.front_words}."],
    )
    yield Folded(f"The ranking ({len(rows):,} of {len(entries):,} architectures)", table)


def _figure(
    findings: Findings, axis: Axis, members: Sequence[bool], intervals: Intervals
) -> Figure:
    points = []
    for rank, (entry, member) in enumerate(
        zip(findings.standings.entries, members, strict=True), 1
    ):
        is_best, cost = entry.architecture == findings.best, entry.on(axis)
        if cost is None or (rank > MOST_POINTS and not (member or entry.paper or is_best)):
            continue
        low, high = intervals.get(entry.architecture, (None, None))
        kind = "in a paper" if entry.paper else "on the front" if member else "behind it"
        points.append(
            {
                "x": cost / 1e6 if axis is Axis.PARAMS else cost,
                "y": entry.accuracy,
                "low": low,
                "high": high,
                "on_front": member,
                "kind": "best" if is_best else kind,
                "label": entry.paper or (f"#{rank}" if member or is_best else ""),
                "priority": (entry.architecture in HEADLINERS, is_best, member),
                "tooltip": _tooltip(entry, rank, findings, intervals),
            }
        )
    points.sort(key=lambda point: point["priority"], reverse=True)  # type: ignore[arg-type,return-value]
    title = "parameters (millions)" if axis is Axis.PARAMS else axis.label
    chart = charts.front(
        labelled(points)[::-1], _steps(points), title, f"validation {findings.metric.label}"
    )
    return Figure(name=f"front-{axis}", title=f"Against {axis.label}", chart=chart)


def _tooltip(entry: Measured, rank: int, findings: Findings, intervals: Intervals) -> Row:
    ends = intervals.get(entry.architecture)
    fields = {
        "title": f"#{rank} {entry.architecture}",
        "in the papers": entry.paper,
        findings.metric.label: f"{entry.accuracy:.1f}"
        + (" ({:.1f} to {:.1f})".format(*ends) if ends else ""),
        "seeds": entry.seeds,
        "parameters": millions(entry.params),
        "GFLOPs": f"{entry.gflops:.1f}",
        "FPS": entry.fps and f"{entry.fps:.1f}",
    }
    return {name: value for name, value in fields.items() if value}


def _steps(points: Sequence[Row]) -> list[Row]:
    """The most accuracy to be had at each cost."""
    front = sorted((point for point in points if point["on_front"]), key=lambda point: point["y"])
    corners = [c for a, b in pairwise(front) for c in ((a, a), (b, a), (b, b))]
    return [{"x": x["x"], "y": y["y"], "order": order} for order, (x, y) in enumerate(corners)]
