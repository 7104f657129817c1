"""What `predict` prints and writes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import typer

from ...nas.deployment.predict import CSV_TABLE, JSON_TABLE, OK, Prediction, PredictResult
from ...results.metrics.thresholds import Threshold
from ...results.store.files import write
from ..render.console import BAD_INPUT
from ..render.formats import Format, as_csv, as_json, emit
from ..render.table import Column, Row, Table, decimals
from ..render.words import count, listed
from .inspection import describe_threshold, threshold_fields

MOST_ROWS = 50
_BOX_FIELDS = ("class", "confidence", "left", "top", "right", "bottom")


def print_predictions(result: PredictResult, folder: Path, output: Format) -> None:
    by_image = _images_table(result, folder)
    by_box = _boxes_table(by_image)
    write(folder / JSON_TABLE, as_json(by_image).encode())
    write(folder / CSV_TABLE, as_csv(by_box).encode("utf-8-sig", "backslashreplace"))
    emit(by_box if output is Format.CSV else by_image, output, _shortened(by_image))
    if any(each.cause for each in result.predictions):
        raise typer.Exit(BAD_INPUT)


def _shortened(table: Table) -> Table:
    """A terminal gets the first rows of a long table, with the good parts last."""
    if len(table.rows) <= MOST_ROWS:
        return table
    rows = sorted(table.rows, key=lambda row: (not row["cause"], row["verdict"] == OK))
    rest = f"These are {MOST_ROWS} of them. The files, and the other formats, have all."
    return replace(table, rows=rows[:MOST_ROWS], notes=[rest, *table.notes])


def _images_table(result: PredictResult, folder: Path) -> Table:
    found, classes, used, skipped, warnings = result
    threshold = used if isinstance(used, Threshold) else Threshold(used)
    verdicts = Counter(each.verdict for each in found)
    tally = listed(f"{number:,} {verdict}" for verdict, number in sorted(verdicts.items()))
    others = ", ".join(f"{number:,} {kind}" for kind, number in skipped.items())
    pictures = ["Pictures"] * any(each.picture for each in found)
    return Table(
        title=f"{count(len(found), 'image')}: {tally}",
        columns=[
            Column("image", "image"),
            Column("verdict", "verdict"),
            Column("_defects", "defects"),
            Column("confidence", "surest", decimals(2)),
        ],
        rows=[_row(each, classes) for each in found],
        notes=[
            *filter(None, (each.cause for each in found)),
            *([f"Files that are not images to fmsd, skipped: {others}."] if others else []),
            describe_threshold(used)
            if isinstance(used, Threshold)
            else f"NG is any detection with a confidence above {used:g}.",
            f"{listed([*pictures, JSON_TABLE, CSV_TABLE])} are in {folder}",
        ],
        warnings=warnings,
        facts={**threshold_fields(threshold), "folder": str(folder), "skipped": skipped},
    )


def _boxes_table(by_image: Table) -> Table:
    """A row for each box, and an empty one for an image that has none."""
    rows = [
        {name: row[name] for name in ("image", "verdict", "width", "height")} | box
        for row in by_image.rows
        for box in row["boxes"] or [dict.fromkeys(_BOX_FIELDS)]
    ]
    return replace(by_image, rows=rows)


def _row(prediction: Prediction, classes: Sequence[str]) -> Row:
    width, height = prediction.size or (None, None)
    boxes = [
        (classes[box.label], round(confidence, 5), *(round(corner, 1) for corner in box[1:]))
        for box, confidence in prediction.boxes
    ]
    defects = Counter(name for name, *_ in boxes)
    return {
        "image": str(prediction.image),
        "verdict": prediction.verdict,
        "width": width,
        "height": height,
        "confidence": boxes[0][1] if boxes else None,
        "boxes": [dict(zip(_BOX_FIELDS, box, strict=True)) for box in boxes],
        "picture": prediction.picture and str(prediction.picture),
        "cause": prediction.cause,
        "_defects": ", ".join(f"{number} {name}" for name, number in defects.items()),
    }
