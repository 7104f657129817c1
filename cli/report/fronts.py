"""Accuracy against each cost."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...results.analysis.front import Axis
from ...results.analysis.leaderboard import Measured
from ...results.analysis.report_data import ReportData
from ...results.stats.intervals import Interval
from ...search_spaces.candidate import Candidate
from ..render.table import LOADED, TILES, Column, Row, Table, filled
from ..render.words import millions
from ..views.front import HEADLINERS, FrontView, front_columns
from ..views.leaderboard import front_notes
from . import charts
from .elements import Collapsed, Element, Figure, Figures, Paragraph
from .labels import labelled

MOST_POINTS = 1500  # of those behind the front

Intervals = Mapping[Candidate, Interval]


def fronts(report: ReportData) -> Iterator[Element]:
    leaderboard = report.leaderboard
    if not (entries := leaderboard.entries):
        return
    view = FrontView(front := leaderboard.front())
    axes = [axis for axis in (Axis.PARAMS, Axis.FPS, Axis.GFLOPS) if axis in front.known_axes]
    members = {axis: front.along(axis).members for axis in axes}
    leading = [e for i, e in enumerate(entries) if e.paper or any(members[a][i] for a in axes)]
    intervals = report.intervals(list({id(e): e for e in [*leading, *entries[:20]]}.values()))
    source = "the noise between seeds" if leaderboard.noise else "resampling the validation images"
    yield Figures(
        [_figure(report, axis, members[axis], intervals) for axis in axes],
        f"A filled point is on the front of its own two axes. Bars are 95% intervals from "
        f"{source}, for the leaders and the papers' models. Point at one for its figures.",
    )
    yield Paragraph(" ".join(front_notes(leaderboard, front)), is_aside=True)
    rows = [{**view.rows[index], "rank": index + 1} for index in view.shown]
    table = Table(
        title=f"Validation {report.metric.label}",
        columns=[
            Column("rank", "#", str),
            *filled([*front_columns(report.metric), Column("_ties", "ties"), LOADED, TILES], rows),
        ],
        rows=rows,
        notes=[f"Marked: {view.front_words}."],
    )
    yield Collapsed(f"The ranking ({len(rows):,} of {len(entries):,} architectures)", table)


def _figure(
    report: ReportData, axis: Axis, members: Sequence[bool], intervals: Intervals
) -> Figure:
    points, papers = [], Counter(entry.paper for entry in report.leaderboard.entries)
    for rank, (entry, member) in enumerate(
        zip(report.leaderboard.entries, members, strict=True), 1
    ):
        is_best, cost = (
            bool(report.best and entry.candidate == report.best.run.candidate),
            entry.on(axis),
        )
        if cost is None or (rank > MOST_POINTS and not (member or entry.paper or is_best)):
            continue
        low, high = intervals.get(entry.candidate, (None, None))
        kind = "in a paper" if entry.paper else "on the front" if member else "behind it"
        # Both papers have a row called LSDECD, each on its own base.
        is_shared = entry.paper and papers[entry.paper] > 1
        paper = f"{entry.paper} ({entry.candidate.base})" if is_shared else entry.paper
        points.append(
            {
                "x": cost / 1e6 if axis is Axis.PARAMS else cost,
                "y": entry.accuracy,
                "low": low,
                "high": high,
                "on_front": member,
                "kind": "best" if is_best else kind,
                "label": paper or (f"#{rank}" if member or is_best else ""),
                "priority": (entry.candidate in HEADLINERS, is_best, member),
                "tooltip": _tooltip(entry, rank, report, intervals),
            }
        )
    points.sort(key=lambda point: point["priority"], reverse=True)  # type: ignore[arg-type,return-value]
    chart = charts.front(
        labelled(points)[::-1], axis_title(axis), f"validation {report.metric.label}"
    )
    return Figure(name=f"front-{axis}", title=f"Against {axis.label}", chart=chart)


def _tooltip(entry: Measured, rank: int, report: ReportData, intervals: Intervals) -> Row:
    ends = intervals.get(entry.candidate)
    fields = {
        "title": f"#{rank} {entry.candidate}",
        "in the papers": entry.paper,
        report.metric.label: f"{entry.accuracy:.1f}"
        + (" ({:.1f} to {:.1f})".format(*ends) if ends else ""),
        "seeds": entry.seeds,
        "parameters": millions(entry.params),
        "GFLOPs": f"{entry.gflops:.1f}",
        "FPS": entry.fps and f"{entry.fps:.1f}",
    }
    return {name: value for name, value in fields.items() if value}


def axis_title(axis: Axis) -> str:
    return "parameters (millions)" if axis is Axis.PARAMS else axis.label
