"""What `export` prints."""

from collections.abc import Iterator

from ...nas.deployment.export import Export, Variant
from ...results.analysis.run_rows import score_fields
from ...results.analysis.trained import Trained
from ...results.store.records import Scores, Subset
from ..render.formats import Format, emit
from ..render.table import Column, Row, Table, decimals, filled
from .inspection import (
    describe_threshold,
    emit_with_trade_off,
    inspection_fields,
    rate_sentences,
    trade_off_fields,
)

FASTER = 1.05  # A smaller gain is within the noise of a timing.
_COLUMNS = [
    Column("model", "model"),
    Column("map50", "val\nmAP50", decimals(2)),
    Column("test_map50", "test\nmAP50", decimals(2)),
    Column("test_map50_95", "test\nmAP50-95", decimals(2)),
    Column("threshold", "threshold", "{:.4f}".format),
    Column("bytes", "MB", lambda size: f"{size / 1e6:.2f}"),
    Column("fps", "FPS", decimals(1)),
]


def print_export(trained: Trained, export: Export, output: Format) -> None:
    table = _table(trained, export)
    if export.failure:
        emit(table, output)
    else:
        emit_with_trade_off(
            table, export.written.trade_offs[Subset.VAL], "the validation images", output
        )


def _table(trained: Trained, export: Export) -> Table:
    run, written, scale = trained.run, export.written, trained.protocol.pixel_range
    as_trained = {subset: run.scores_on(subset) for subset in written.scores}
    variants = {"in ONNX Runtime": export.full, "in 8 bits": export.int8}
    rows = [
        {"model": "as trained", **_scores(trained, as_trained)},
        *(_row(trained, name, variant) for name, variant in variants.items() if variant),
    ]
    test = written.trade_offs.get(Subset.TEST)
    return Table(
        title=f"Failed: {export.failure}. Nothing is written"
        if export.failure
        else f"Wrote {written.file.path} and {export.script}",
        columns=filled(_COLUMNS, rows),
        rows=rows,
        notes=[] if export.failure else list(_notes(trained, export)),
        warnings=list(_about_int8(export.full, export.int8)) if export.int8 else [],
        facts={
            "path": None if export.failure else str(written.file.path),
            "script": export.script and str(export.script),
            "id": run.id,
            "architecture": str(run.candidate),
            "seed": run.seed,
            "input": run.input,
            "passes": run.passes,
            "int8": bool(export.int8),
            "bytes": len(written.file.content),
            "fps": written.fps,
            "fps_on_all_cores": export.fps_on_all_cores,
            "map50": run.scores_on(Subset.VAL).map50,
            "exported_map50": written.scores[Subset.VAL].map50,
            "test_map50": run.scores_on(Subset.TEST).map50,
            "exported_test_map50": test and written.scores[Subset.TEST].map50,
            "black_level": scale.black_level,
            "white_levels": scale.white_levels,
            **inspection_fields(written.file.card.threshold, test.chosen if test else None),
            "trade_off_split": Subset.VAL,
            **trade_off_fields(written.trade_offs[Subset.VAL]),
        },
    )


def _scores(trained: Trained, scores: dict[Subset, Scores]) -> Row:
    fields = (score_fields(own, trained.protocol.classes, s.prefix) for s, own in scores.items())
    return {name: value for each in fields for name, value in each.items()}


def _row(trained: Trained, name: str, variant: Variant) -> Row:
    return {
        "model": name,
        **_scores(trained, variant.scores),
        "threshold": variant.file.card.threshold.value,
        "bytes": len(variant.file.content),
        "fps": variant.fps,
    }


def _notes(trained: Trained, export: Export) -> Iterator[str]:
    written, run, scale = export.written, trained.run, trained.protocol.pixel_range
    yield describe_threshold(written.file.card.threshold)
    yield from rate_sentences(written.trade_offs[Subset.TEST], "test ")
    yield from export.notes
    more = f" On {export.cores} cores it does {export.fps_on_all_cores:,.1f}." * (export.cores > 1)
    yield f"FPS is from a decoded image to its boxes, on {export.hardware}.{more}"
    if scale.white_levels:
        whites = ", or for brighter images ".join(f"{white:g}" for white in scale.white_levels)
        yield (
            "The model trained on images of more than 8 bits. Each image must first be scaled: "
            f"{scale.black_level:g} becomes 0, and {whites} becomes 255. The script does this."
        )
    if run.passes > 1:
        yield (
            f"The file takes one tile of {run.input} px. The script scales each image to "
            f"{trained.settings.frame} px, cuts it into {run.passes} overlapping tiles and merges "
            "their boxes. Stock Ultralytics does not."
        )


def _about_int8(full: Variant, int8: Variant) -> Iterator[str]:
    if full.fps and int8.fps and int8.fps < FASTER * full.fps:
        yield "8 bits are no faster than 32 on this processor. Time both files on the line's own."
    if 2 * len(int8.file.content) >= len(full.file.content):
        yield "This network has so few weights that 8 bits do not halve its file."
