"""Vega-Lite charts, which draw in the page and save as PDF or SVG alike.

Users' text goes into the data alone: never into a field's name or an expression.
"""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import altair as alt

from ..render.table import Row

ACCENT, PAPER, PICK, MUTED, INK = "#0072B2", "#009E73", "#D55E00", "#A7B0BB", "#1C2430"
SERIES = (PICK, ACCENT, PAPER, "#CC79A7")
HEIGHT, FRONT_HEIGHT, ROW_HEIGHT, PADDING = 250, 320, 26, 18  # pixels
_LONGEST_LABEL = 170  # pixels
_TERM_LETTERS = 24  # in a line


def styled(chart: Any, font: int = 11, *, cuts_labels: bool = True) -> Any:
    """A page has tooltips, and so can cut a long label. A file must not."""
    return (
        chart.configure(font="Helvetica, Arial, sans-serif")
        .configure_view(stroke=None)
        .configure_text(fontSize=font - 0.5)
        .configure_axis(
            gridColor="#EBEEF2", domainColor=MUTED, tickColor=MUTED, labelColor="#48515E",
            titleColor="#48515E", titleFontWeight="normal", labelFontSize=font,
            titleFontSize=font + 1, labelLimit=_LONGEST_LABEL * cuts_labels, labelPadding=5,
        )
        .configure_legend(
            orient="bottom", title=None, labelFontSize=font, labelLimit=300 * cuts_labels,
            offset=font,
        )
        .configure_title(orient="bottom", anchor="start", fontSize=font, fontWeight="normal")
    )  # fmt: skip


def front(points: Sequence[Row], x_title: str, y_title: str, height: int = FRONT_HEIGHT) -> Any:
    """Points have x, y, low, high, kind, on_front, label, align, dx, dy and a tooltip."""
    kinds = {
        "best": (PICK, "diamond"),
        "in a paper": (PAPER, "square"),
        "on the front": (ACCENT, "circle"),
        "behind it": ("#7C8794", "triangle-down"),
    }
    used = {kind: kinds[kind] for kind in kinds if any(each["kind"] == kind for each in points)}
    up: Row = {
        "title": y_title,
        "scale": _spanning(points, "y", "low", "high"),
        "axis": alt.Axis(tickCount=6, format=".4~f"),
    }
    look, size = _told_apart("kind:N", used), height // 4
    place = {
        "x": alt.X(
            "x:Q",
            title=x_title,
            scale=_spanning(points, "x"),
            axis=alt.Axis(tickCount=5, format=".4~f"),
        ),
        "y": alt.Y("y:Q", **up),
    }
    line = _chart(_steps(points)).mark_line(color=ACCENT, opacity=0.5, strokeDash=[4, 3])
    bars = _chart(each for each in points if each["low"] is not None).mark_rule(opacity=0.3)
    labels = _chart(each for each in points if each["label"]).encode(**place, text="label:N")
    spot = {name: alt.ExprRef(f"datum.{name}") for name in ("align", "dx", "dy")}
    dots = _chart(points).encode(**place, shape=look["shape"])
    members = _chart(each for each in points if each["on_front"]).encode(**place, **look)
    return _layers(
        line.encode(**place, order="order:Q"),
        bars.encode(x=place["x"], y=alt.Y("low:Q", **up), y2="high:Q", color=look["color"]),
        labels.mark_text(**spot, stroke="white", strokeWidth=3),  # a halo
        dots.mark_point(size=size, filled=True, color="white", opacity=1),
        members.mark_point(size=size, filled=True, opacity=1),
        dots.mark_point(size=size, strokeWidth=1.5, opacity=1).encode(
            color=look["color"], tooltip="tooltip:N"
        ),
        labels.mark_text(**spot, color=INK),
    ).properties(height=height)


def _steps(points: Sequence[Row]) -> list[Row]:
    """The most accuracy to be had at each cost."""
    members = sorted((point for point in points if point["on_front"]), key=lambda point: point["y"])
    corners = [c for a, b in pairwise(members) for c in ((a, a), (b, a), (b, b))]
    return [{"x": x["x"], "y": y["y"], "order": order} for order, (x, y) in enumerate(corners)]


def forest(effects: Sequence[Row], x_title: str, font: int = 11) -> Any:
    """Effects have a term, an estimate, low, high, a verdict and a tooltip."""
    verdicts = {
        "helps": (PAPER, "triangle-up"),
        "hurts": (PICK, "triangle-down"),
        "can't tell": ("#6B7684", "circle"),
    }
    rows = [{**row, "term": textwrap.fill(row["term"], _TERM_LETTERS)} for row in effects]
    look = _told_apart("verdict:N", verdicts)
    if not any(row["verdict"] for row in rows):
        look = {"color": alt.value(ACCENT)}
    terms = alt.Axis(
        ticks=False, domain=False, grid=True, labelLimit=0, labelLineHeight=font + 1,
        labelExpr=r"split(datum.label, '\n')",
        labelOffset=alt.ExprRef(rf"(1 - length(split(datum.label, '\n'))) * {(font + 1) / 2}"),
    )  # fmt: skip
    base = _chart(rows).encode(
        y=alt.Y("term:N", sort=None, title=None, axis=terms), tooltip="tooltip:N"
    )
    across = alt.X(
        "estimate:Q", title=x_title, scale=alt.Scale(padding=10), axis=alt.Axis(tickCount=6)
    )
    lines_in_term = max(row["term"].count("\n") + 1 for row in rows)
    return _layers(
        _chart([{"estimate": 0}]).mark_rule(color=INK).encode(x="estimate:Q"),
        base.properties(data={"values": [row for row in rows if row["low"] is not None]})
        .mark_rule(strokeWidth=font / 6)
        .encode(x="low:Q", x2="high:Q", color=look["color"]),
        base.mark_point(size=8 * font, filled=True, opacity=1).encode(x=across, **look),
    ).properties(height=(font + 1) * (lines_in_term + 1) * len(rows) + 10)


def _told_apart(field: str, looks: Mapping[str, tuple[str, str]]) -> dict[str, Any]:
    """By a colour and by a shape, so that a page printed in grey loses nothing."""
    colours, shapes = ({name: look[n] for name, look in looks.items()} for n in (0, 1))
    legend = alt.Legend(symbolOpacity=1)
    return {
        "color": alt.Color(field, scale=_scale(colours), legend=legend),
        "shape": alt.Shape(field, scale=_scale(shapes), legend=legend),
    }


def heat_map(cells: Sequence[Row], x: Mapping[str, Any], y: Mapping[str, Any]) -> Any:
    """Cells have x, y, a shade from 0 to 1, a text and a tooltip. Axes give their `domain`."""

    def axis(channel: Any, field: str, given: Mapping[str, Any]) -> Any:
        is_crowded = channel is alt.X and sum(map(len, given["domain"])) > 28
        style = alt.Axis(ticks=False, domain=False, labelAngle=-40 * is_crowded, labelLimit=110)
        return channel(
            field, title=given["title"], scale=alt.Scale(domain=given["domain"]), axis=style
        )

    base = _chart(cells).encode(
        x=axis(alt.X, "x:N", x), y=axis(alt.Y, "y:N", y), tooltip="tooltip:N"
    )
    shades = alt.Scale(range=["#F2F7FB", "#075A91"], domain=[0, 1], interpolate="lab")
    ink = alt.when("datum.shade > 0.62").then(alt.value("white")).otherwise(alt.value(INK))
    return _layers(
        base.mark_rect(stroke="white", strokeWidth=2).encode(
            fill=alt.Fill("shade:Q", scale=shades, legend=None)
        ),
        base.mark_text(fontSize=11).encode(text="text:N", color=ink),
    ).properties(height=(ROW_HEIGHT + 8) * len(y["domain"]))


def lines(rows: Sequence[Row], models: Sequence[str], x_title: str, y_title: str) -> Any:
    """Rows have x, y, their line, its model and a tooltip. Other models than these are grey."""
    place = {
        "x": alt.X(
            "x:Q",
            title=x_title,
            scale=alt.Scale(zero=False, nice=False),
            axis=alt.Axis(tickCount=6),
        ),
        "y": alt.Y("y:Q", title=y_title, scale=alt.Scale(zero=False)),
    }
    others = _chart([row for row in rows if row["model"] not in models]).encode(**place)
    chosen = _chart([row for row in rows if row["model"] in models]).encode(
        **place, color=_by_model(models)
    )
    return _layers(
        others.mark_line(color=MUTED, opacity=0.45, strokeWidth=1).encode(
            detail="line:N", tooltip="model:N"
        ),
        chosen.mark_line(strokeWidth=1.8).encode(detail="line:N"),
        chosen.mark_circle(size=60, opacity=0).encode(tooltip="tooltip:N"),
    ).properties(height=HEIGHT)


def trade_off(rows: Sequence[Row], threshold: float) -> Any:
    """Rows have x, a percent with its low and high, the rate's name as model, and a tooltip."""
    across = alt.X(
        "x:Q", title="threshold", scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=6)
    )
    # A root scale spreads out the low rates, among which a threshold is chosen.
    up: Row = {
        "title": "% of images",
        "scale": alt.Scale(type="sqrt"),
        "axis": alt.Axis(values=[0, 1, 2, 5, 10, 20, 50, 100], labelOverlap=False),
    }
    names = sorted({row["model"] for row in rows})
    base = _chart(rows).encode(x=across, color=_by_model(names))
    rates = base.encode(y=alt.Y("percent:Q", **up))
    return _layers(
        base.mark_area(opacity=0.15).encode(y=alt.Y("low:Q", **up), y2="high:Q"),
        rates.mark_line(strokeWidth=2),
        rates.mark_circle(size=24, opacity=1).encode(tooltip="tooltip:N"),
        _chart([{"x": threshold}]).mark_rule(color=INK, strokeDash=[4, 3]).encode(x=across),
    ).properties(height=HEIGHT)


def bars(rows: Sequence[Row], models: Sequence[str], x_title: str) -> Any:
    """Rows have a name, a model, a value from 0 to 100 and a tooltip."""
    return (
        _chart(rows)
        .mark_bar()
        .encode(
            x=alt.X("value:Q", title=x_title, scale=alt.Scale(domain=[0, 100])),
            y=alt.Y("name:N", sort=None, title=None, axis=alt.Axis(ticks=False)),
            yOffset=alt.YOffset("model:N", sort=None),
            color=_by_model(models),
            tooltip="tooltip:N",
        )
        .properties(height=12 * len(rows) + 10 * len({row["name"] for row in rows}))
    )


def _by_model(models: Sequence[str]) -> Any:
    legend = alt.Legend(direction="vertical", symbolOpacity=1)
    return alt.Color(
        "model:N", scale=_scale(dict(zip(models, SERIES, strict=False))), legend=legend
    )


def _scale(looks: Mapping[str, str]) -> Any:
    return alt.Scale(domain=list(looks), range=list(looks.values()))


def _spanning(rows: Sequence[Row], *fields: str) -> Any:
    values = [row[field] for row in rows for field in fields if row[field] is not None]
    low, high = min(values), max(values)
    margin = 0 if high - low > 1e-3 * high else 0.02 * high or 1
    return alt.Scale(domain=[low - margin, high + margin], padding=PADDING, nice=False, zero=False)


def _layers(*layers: Any) -> Any:
    """Without the empty ones, of which Vega would warn."""
    return alt.layer(*(layer for layer in layers if layer.data["values"]))


def _chart(rows: Iterable[Row]) -> Any:
    return alt.Chart({"values": list(rows)})
