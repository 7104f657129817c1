"""Accuracy against each cost."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import Any

from ...results.findings import Findings
from ...results.front import Axis, on_front
from ...results.standings import Measured
from ...search_spaces.architecture import Architecture
from ..views.front import HEADLINERS, FrontView, front_columns
from ..views.standings import front_notes
from ..views.table import LOADED, Column, Row, Table, filled
from ..views.words import millions
from . import charts
from .parts import Figure, Figures, Folded, Paragraph, Part

MOST_POINTS = 1500  # of those behind the front
# A plot at its narrowest, and a letter of a label, in pixels.
_WIDTH, _LETTER, _LINE = 290, 5.6, 12
_SPOTS = tuple(product((0, -11, 11), (8, -8)))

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
        _labelled(points)[::-1], _steps(points), title, f"validation {findings.metric.label}"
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


def _labelled(points: Sequence[Row]) -> list[Row]:
    """Each label in turn takes the first spot that covers no other, and as few points as it can."""

    def pixels(field: str, length: int, *ends: str) -> list[float]:
        reach = [point[end] for point in points for end in (field, *ends) if point[end] is not None]
        low, span = min(reach), max(reach) - min(reach)
        shares = ((point[field] - low) / span if span else 0.5 for point in points)
        return [charts.PADDING + share * (length - 2 * charts.PADDING) for share in shares]

    places = list(
        zip(pixels("x", _WIDTH), pixels("y", charts.FRONT_HEIGHT, "low", "high"), strict=True)
    )
    taken: list[tuple[float, float, float]] = []
    placed: list[Row] = []
    for point, (x, y) in zip(points, places, strict=True):
        spots: dict[Any, int] = {}
        for dy, dx in _SPOTS if point["label"] else ():
            left, right = sorted((x + dx, x + dx + dx / 8 * _LETTER * len(point["label"])))
            row = y - dy
            is_free = all(right < a or b < left or abs(row - c) >= _LINE for a, b, c in taken)
            # Moved off its point, it must not be taken for a neighbour's.
            is_clear = not dy or all(
                abs(px - x) > 12 or abs(py - row) >= abs(dy) - 1 for px, py in places
            )
            if is_free and is_clear and left > 0 and right < _WIDTH:
                covered = sum(left - 4 < px < right + 4 and abs(row - py) < 8 for px, py in places)
                spots[dx, dy, (left, right, row)] = covered
        if spots:
            dx, dy, span = min(spots, key=spots.__getitem__)
            taken.append(span)
            placed.append({**point, "dx": dx, "dy": dy, "align": "left" if dx > 0 else "right"})
        else:
            placed.append({**point, "label": ""})
    return placed
