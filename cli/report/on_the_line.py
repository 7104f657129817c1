"""The best model as a line would run it: its threshold, and which defects it misses."""

from collections.abc import Iterator

from ...results.analysis.report_data import ReportData
from ...results.analysis.trained import Trained
from ...results.analysis.warnings import learnt_nothing
from ...results.metrics.defect_sizes import recall_by_size
from ...results.metrics.inspection import Inspection, TradeOff
from ...results.store.records import Subset
from ..options.line import Line
from ..render.table import Column, Row, Table
from ..views.inspection import describe_threshold, rate_sentences, trade_off_table, with_interval
from . import charts
from .elements import Code, Element, Figure, Figures, Paragraph


def on_the_line(report: ReportData, line: Line) -> Iterator[Element]:
    if (trained := report.best) is None or learnt_nothing(trained.run):
        return
    threshold = trained.threshold(line.aim)
    choices, test = (trained.trade_off(each, threshold) for each in (Subset.VAL, Subset.TEST))
    yield Paragraph(" ".join([describe_threshold(threshold), *rate_sentences(test, "test ")]))
    good = (word for folder in line.good for word in ("--good", folder))
    options = [*line.aim.options, *good]
    yield Code(report.workspace.export_command(trained.protocol, trained.run, options))
    yield trade_off_table(choices, "the validation images")
    yield Figures([_curve(choices)], "Shades are 95% intervals. A dashed line marks the threshold.")
    yield _sizes_table(trained, threshold.value)


def _curve(trade_off: TradeOff) -> Figure:
    rows = [row for each in trade_off.curve for row in _rates(each)]
    chart = charts.trade_off(rows, trade_off.threshold.value)
    return Figure(name="trade-off", title="Validation errors at each threshold", chart=chart)


def _rates(inspection: Inspection) -> Iterator[Row]:
    rates = {"escapes": inspection.escapes, "false rejects": inspection.false_rejects}
    for name, rate in rates.items():
        if rate:
            tooltip = {"threshold": f"{inspection.threshold:g}", name: with_interval(rate)}
            yield {**vars(rate), "x": inspection.threshold, "model": name, "tooltip": tooltip}


def _sizes_table(trained: Trained, threshold: float) -> Table:
    bands = recall_by_size(trained.evaluation(Subset.TEST), threshold)
    return Table(
        title="Recall by defect size, on the test images",
        columns=[
            Column("size", "short side"),
            Column("defects", "defects", "{:,}".format),
            Column("recall", "found (95% interval)", with_interval),
        ],
        rows=[
            {"size": f"{smallest} to {largest} px", "defects": recall.images, "recall": recall}
            for smallest, largest, recall in bands
        ],
        notes=[
            "A defect is found if a box of any class above the threshold overlaps it at an IoU of "
            "0.5. A part with only one defect is rejected about as often as that defect is found."
        ],
    )
