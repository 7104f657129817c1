"""Runs as rows, for `runs` and `train`."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import Group, RenderableType

from ...results.analysis.run_rows import run_row
from ...results.analysis.warnings import learning_warnings
from ...results.store.records import Protocol, Run, Scores, Subset
from ...search_spaces.settings import AUTO, Metric
from ..render.table import Column, Table, decimals
from ..render.words import SCORE_LABELS, describe, describe_learned


def runs_table(runs: list[Run], protocol: Protocol, metric: Metric) -> Table:
    """The columns leave the test split out, so that it tempts nobody to choose by it."""
    outdated = ", ".join(run.id for run in runs if not protocol.is_current(run))
    return Table(
        title=f"Runs on {describe(protocol)}",
        columns=run_columns(metric),
        rows=[run_row(run, protocol) for run in runs],
        notes=[
            *(f"{run.id} {run.status}: {run.cause}" for run in runs if run.cause),
            *(
                [f"From another plug-in revision or backbone, so in no other table: {outdated}."]
                if outdated
                else []
            ),
        ],
        warnings=learning_warnings(runs),
        facts={"protocol": protocol.key, "data": protocol.data_name},
    )


def run_columns(metric: Metric) -> list[Column]:
    return [
        Column("id", "id"),
        Column("architecture", "architecture"),
        Column("seed", "seed", str),
        Column("status", "status"),
        Column("epochs", "epochs", str),
        Column(metric, f"val {metric.label}", decimals(1)),
    ]


def scores_table(run: Run, protocol: Protocol) -> Table:
    """One run, with every score in both held-out subsets."""
    figures = [
        Column(subset.prefix + name, f"{subset} {header}", decimals(1))
        for subset in (Subset.VAL, Subset.TEST)
        for name, header in SCORE_LABELS.items()
    ]
    table = runs_table([run], protocol, Metric.MAP50)
    return replace(table, columns=[*table.columns[:-1], *figures])


def scores_view(run: Run, val: Scores, test: Scores, protocol: Protocol) -> RenderableType:
    overall = Table(
        title=f"{run.candidate}, seed {run.seed}, on {describe(protocol, run.candidate)}",
        columns=[
            Column("split", "split"),
            *(Column(name, header, decimals(1)) for name, header in SCORE_LABELS.items()),
        ],
        rows=[{"split": "validation", **vars(val)}, {"split": "test", **vars(test)}],
        notes=[
            *_about_the_model(run, protocol),
            *describe_learned({"": run.learned}),
        ],
    )
    columns = {
        "val AP50": val.ap50,
        "val AP50-95": val.ap50_95,
        "test AP50": test.ap50,
        "test AP50-95": test.ap50_95,
    }
    by_class = Table(
        title="By class",
        columns=[Column("class", "class"), *(Column(name, name, decimals(1)) for name in columns)],
        rows=[
            {"class": name, **{header: values[label] for header, values in columns.items()}}
            for label, name in enumerate(protocol.classes)
        ],
    )
    return Group(overall, "", by_class)


def _about_the_model(run: Run, protocol: Protocol) -> Iterator[str]:
    settings = protocol.settings_for(run.candidate)
    if settings.keep == "last":
        yield f"Run {run.id}, at its last epoch."
    else:
        yield f"Run {run.id}, at its best epoch on validation: {run.best_epoch} of {run.epochs}."
    if run.passes > 1:
        yield f"It sees an image as {run.passes} overlapping tiles of {run.input} px."
    if settings.iou == AUTO and (run.passes > 1 or not run.candidate.is_end2end):
        yield f"NMS has an IoU of {run.iou:g}, which scored best on validation."
