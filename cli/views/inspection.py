"""A threshold, and what it lets through and rejects: in words, as a table and as a curve."""

from collections.abc import Iterator
from dataclasses import asdict, fields, replace

from rich.console import Group, RenderableType
from rich.text import Text

from ...results.metrics.inspection import Inspection, Rate, TradeOff, images_needed
from ...results.metrics.thresholds import Threshold
from ..render.formats import Format, emit
from ..render.scatter import Point, Scatter
from ..render.table import Column, Row, Table, filled

NO_GOOD_IMAGES = (
    "These images include no defect-free one, so false rejects are unknown. "
    "To measure them, add a folder of good parts with --good PATH."
)
USUAL_PROMISE = 0.99  # of recall
MOST_ESCAPES = 12  # percent. A terminal has few rows, so its curve shows only the useful part.


def describe_threshold(threshold: Threshold) -> str:
    aims = []
    if threshold.min_recall is not None:
        aims.append(f"{100 * threshold.min_recall:g}% of defective images")
    if threshold.max_false_rejects is not None:
        aims.append(f"at most {100 * threshold.max_false_rejects:g}% of good images")
    usual = "for the best F1" + threshold.is_raised * ", then raised to spare good parts"
    aim = f"to reject {' and '.join(aims)}" if aims else usual
    return f"Threshold: confidence above {threshold.value:g}, set on validation {aim}."


def rate_sentences(trade_off: TradeOff, which: str = "") -> Iterator[str]:
    """`which` is a word and a space, to go before "images"."""
    chosen = trade_off.chosen
    if chosen.escapes:
        yield f"Defective {which}images that get through: {_in_full(chosen.escapes)}."
    if chosen.false_rejects:
        yield f"Good {which}images that are rejected: {_in_full(chosen.false_rejects)}."
    else:
        yield NO_GOOD_IMAGES
    yield from hidden_misses(chosen)
    yield from promises(trade_off)


def hidden_misses(outcome: Inspection) -> Iterator[str]:
    """Parts with several defects are rejected even if most of those are missed."""
    missed, escapes = outcome.missed_defects, outcome.escapes
    if missed and escapes and missed.low > escapes.high:
        yield (
            f"It misses {missed.percent:.0f}% of the single defects, so a part with only one "
            "defect may get through more often."
        )


def promises(trade_off: TradeOff) -> Iterator[str]:
    """How many images it would take, where these are too few."""
    (recall, rejects), chosen = trade_off.threshold.aim, trade_off.chosen
    recall = recall if recall and recall < 1 else USUAL_PROMISE
    if chosen.escapes and chosen.escapes.high > 100 * (1 - recall):
        yield (
            f"To promise a recall of {100 * recall:g}%, you need at least "
            f"{images_needed(1 - recall):,} held-out defective images, of which none gets through."
        )
    if (
        rejects
        and rejects < 1
        and chosen.false_rejects
        and chosen.false_rejects.high > 100 * rejects
    ):
        yield (
            f"To promise false rejects of {100 * rejects:g}%, you need at least "
            f"{images_needed(rejects):,} held-out good images, of which none is rejected."
        )


def trade_off_table(trade_off: TradeOff, images: str) -> Table:
    rows = [
        vars(each) | {"mark": "chosen" if each == trade_off.chosen else None}
        for each in trade_off.table
    ]
    columns = [
        Column("mark", ""),
        Column("threshold", "threshold", "{:.4f}".format),
        Column("escapes", "escapes", with_interval),
        Column("false_rejects", "false rejects", with_interval),
        Column("missed_defects", "defects\nmissed", lambda rate: f"{rate.percent:.1f}%"),
    ]
    chosen = trade_off.chosen
    counts = [(chosen.escapes, "defective"), (chosen.false_rejects, "good")]
    kinds = " and ".join(f"{rate.images:,} {kind}" for rate, kind in counts if rate)
    return Table(
        title=f"Escapes against false rejects, on {images}",
        caption=[f"Shares of {kinds} images, with 95% intervals."],
        columns=filled(columns, rows),
        rows=rows,
    )


def emit_with_trade_off(table: Table, trade_off: TradeOff, images: str, output: Format) -> None:
    """In a terminal the table's notes come last, since they hold the result."""
    choices = trade_off_table(trade_off, images)
    parts = [replace(table, notes=[]), "", choices, *_curve(trade_off), "", *map(Text, table.notes)]
    emit(table, output, Group(*parts), more=[choices])


def _curve(trade_off: TradeOff) -> Iterator[RenderableType]:
    highest = (
        max(2 * trade_off.chosen.escapes.percent, MOST_ESCAPES) if trade_off.chosen.escapes else 0
    )
    points = [
        _point(each.escapes, each.false_rejects, is_chosen=each == trade_off.chosen)
        for each in (trade_off.chosen, *trade_off.curve)
        if each.escapes and each.false_rejects and each.escapes.percent <= highest
    ]
    if len({(point.x, point.y) for point in points}) > 1:
        title = "escapes (%) against false rejects"
        yield from (
            "",
            Scatter(title=title, points=points, show_x="{:g}%".format, more_is_better=False),
        )


def _point(escapes: Rate, false_rejects: Rate, *, is_chosen: bool) -> Point:
    mark, style, labels = ("◆", "bold green", ["chosen"]) if is_chosen else ("•", "", [])
    x, y = false_rejects.percent, escapes.percent
    return Point(x=x, y=y, mark=mark, style=style, on_front=False, labels=labels)


def inspection_fields(threshold: Threshold, outcome: Inspection | None) -> Row:
    rates = asdict(outcome) if outcome else dict.fromkeys(f.name for f in fields(Inspection))
    return {**rates, **threshold_fields(threshold)}


def threshold_fields(threshold: Threshold) -> Row:
    raised = {"threshold_is_raised": threshold.is_raised}
    return {"threshold": threshold.value, **threshold.aim._asdict(), **raised}


def trade_off_fields(trade_off: TradeOff) -> Row:
    def rows(inspections: list[Inspection]) -> list[Row]:
        return [{**asdict(each), "chosen": each == trade_off.chosen} for each in inspections]

    return {"trade_off": rows(trade_off.table), "curve": rows(trade_off.curve)}


def with_interval(rate: Rate) -> str:
    return f"{rate.percent:.1f}% ({rate.low:.1f} to {rate.high:.1f})"


def rate_interval(rate: Rate) -> str:
    return f"95% interval {rate.low:.1f} to {rate.high:.1f}%"


def _in_full(rate: Rate) -> str:
    return f"{rate.count:,} of {rate.images:,}, or {rate.percent:.1f}% ({rate_interval(rate)})"
