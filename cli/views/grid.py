"""A grid in the papers' layout, with the published figures beside the measured ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from string import ascii_lowercase

from ...results.analysis.ablation import Ablation
from ...results.analysis.grid_rows import grid_rows
from ...results.published.departures import departures
from ...results.published.tables import DATASETS, NEU_DET, dataset_of, table_name
from ...results.store.records import Status
from ...search_spaces.grid import Grid
from ...search_spaces.settings import setting_text
from ..render.table import LOADED, TILES, Column, Row, Table, decimals, filled, signed
from ..render.words import (
    END_TO_END,
    PRETRAINED,
    SCORE_LABELS,
    SUBSET_WORDS,
    describe,
    describe_frame_rates,
    describe_learned,
    describe_repeats,
    listed,
    millions_as_printed,
    tiles_cell,
)
from .front import cost_columns

_IN_EVERY_CAPTION = ("optimizer", "batch")
_COSTS = {
    column.field: replace(column, best=max if column.field == "fps" else min)
    for column in cost_columns(published=False)
}


def grid_table(ablation: Ablation) -> Table:
    grid, protocol = ablation.grid, ablation.protocol
    rows = [
        row
        | {"_tiles": tiles_cell(row["_workload"])}
        | {"_label": f"{number if _has_ticks(grid) else row['row']}{_marks(grid, row['row'])}"}
        for number, row in enumerate(grid_rows(ablation), 1)
    ]
    repeats = describe_repeats(ablation.seeds, protocol.settings.folds)
    spread = f"mean ± SD over {repeats}" if ablation.seeds > 1 else "one seed"
    scored = "cross-validation" if ablation.folds else f"{SUBSET_WORDS[ablation.subset]} split"
    caption = [f"On {describe(protocol)}: {scored}, {spread}.", _training(ablation)]
    if grid.published:
        caption += departures(grid.published, protocol)
    return Table(
        title=f"{grid.name}{f': {grid.description}' if grid.description else ''}",
        printed_title=grid.description,
        columns=filled(_columns(ablation, rows), rows),
        rows=rows,
        caption=caption,
        divisible=True,
        notes=list(_notes(ablation, rows)),
        facts={
            "name": grid.name,
            "protocol": protocol.key,
            "data": protocol.data_name,
            "split": ablation.subset,
            "metric": ablation.metric,
            "seeds": ablation.seeds,
            "folds": protocol.settings.folds,
        },
    )


def class_tables(ablation: Ablation, rows: Sequence[Row]) -> Iterator[Table]:
    """AP50 by class. The published figures are for NEU-DET's classes, so they stand apart."""
    if "ap50" not in ablation.grid.columns:
        return
    model, field = Column("row", "model"), ablation.subset.prefix + "ap50"
    columns = [
        Column((field, name), name, decimals(1), spread=(f"{field}_sd", name), best=max)
        for name in ablation.protocol.classes
    ]
    yield Table(
        title=f"{ablation.grid.name}: {SUBSET_WORDS[ablation.subset]} AP50 by class",
        columns=[model, *columns],
        rows=[row for row in rows if row["architecture"]],
        divisible=True,
    )
    if published := [row for row in rows if row["published_ap50"]]:
        names = published[0]["published_ap50"]
        yield Table(
            title=f"{ablation.grid.name}: published AP50 by class, on NEU-DET",
            columns=[model, *(Column(("published_ap50", n), n, decimals(1)) for n in names)],
            rows=published,
            divisible=True,
        )


def _training(ablation: Ablation) -> str:
    """With the baseline's value of each setting that another row changes."""
    grid, runs = ablation.grid, chain(*map(ablation.done, ablation.runs))
    own = ablation.protocol.settings_for(grid.baseline)
    varied = sorted({key for cell in grid.candidates for key in cell.settings})
    values = [
        f"{key}={setting_text(getattr(own, key))}" for key in varied if key not in _IN_EVERY_CAPTION
    ]
    hardware = sorted({run.environment.get("hardware", "") for run in runs} - {""})
    where = f" Trained on {listed(hardware)}." if hardware else ""
    said = listed([own.optimizer, f"batches of {own.batch}", *values])
    return f"{'The baseline has' if varied else 'All rows have'} {said}.{where}"


def _has_ticks(grid: Grid) -> bool:
    """A paper's grid keeps the paper's layout."""
    return grid.is_ticked or bool(grid.factors and not grid.published)


def _columns(ablation: Ablation, rows: Sequence[Row]) -> Iterator[Column]:
    """The chosen metric comes first, so that the published figure is always beside it."""
    grid, metric, prefix = ablation.grid, ablation.metric, ablation.subset.prefix
    if _has_ticks(grid):
        yield Column("_label", "#")
        if grid.has_own_names or not grid.is_ticked:
            yield Column("row", "model")
        yield from (Column(("factors", name), name, tick=True) for name in grid.factors)
    else:
        yield Column("_label", "model")
    yield _score_column(prefix + metric, metric.label)
    yield Column("difference", "Δ", signed)
    datasets = dict.fromkeys(dataset_of(*table) for table in grid.published_tables)
    for dataset in datasets:
        header = f"published\n({'NEU-DET' if dataset == NEU_DET else dataset})"
        yield Column(("published", dataset, metric), header, decimals(1))
    if any(row["architecture"] and row["status"] != Status.DONE for row in rows):
        yield Column("status", "status")
    others = [
        _COSTS.get(figure) or _score_column(prefix + figure, SCORE_LABELS[figure])
        for figure in grid.columns
        if figure not in (metric, "ap50")
    ]
    for index, column in enumerate(others):
        yield replace(column, starts_panel=index == 0)
    yield Column("end_to_end_fps", "end to\nend", decimals(1))
    yield from (LOADED, TILES)
    yield Column("published_params", "published\nparams", millions_as_printed)
    if "gflops" in grid.columns:
        yield Column("published_gflops", "published\nGFLOPs", decimals(1))
    yield Column("architecture", "architecture", in_print=False)
    if not grid.published:
        yield Column("paper", "in the papers", in_print=False)


def _notes(ablation: Ablation, rows: Sequence[Row]) -> Iterator[str]:
    grid = ablation.grid
    yield f"Δ is the change in {ablation.metric.label} from {grid.baseline_name}, seed for seed."
    if outside := [name for name, cell in grid.rows.items() if cell is None]:
        yield f"{listed(outside)}: only quoted in the paper, so published only."
    if grid.published:
        tables = grid.published_tables
        sources = (f"{table_name(*table)} ({DATASETS[dataset_of(*table)]})" for table in tables)
        yield f"Published figures are single runs, from {listed(sources)}."
    if "fps" in grid.columns and ablation.frame_rates:
        yield describe_frame_rates(
            ablation.frame_rates, filter(None, (r["_workload"] for r in rows))
        )
    if any(row["end_to_end_fps"] for row in rows):
        yield END_TO_END
    if len({row["_tiles"] for row in rows if row["_workload"]}) > 1:
        yield "Some rows must see an image as tiles. Their differences include that change."
    if any(row["pretrained"] for row in rows):
        yield PRETRAINED
    yield from describe_learned({f"{row['row']}:": row["_learned"] for row in rows})
    for mark, _, text in _remarks(grid):
        yield f"({mark}) {text}"


def _marks(grid: Grid, row: str) -> str:
    return "".join(f" ({mark})" for mark, rows, _ in _remarks(grid) if row in rows)


def _remarks(grid: Grid) -> list[tuple[str, Sequence[str], str]]:
    pairs = zip(ascii_lowercase, grid.remarks, strict=False)
    return [(mark, remark.rows, remark.text) for mark, remark in pairs]


def _score_column(field: str, header: str) -> Column:
    return Column(field, header, decimals(1), spread=f"{field}_sd", best=max)
