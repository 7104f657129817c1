"""What `export` and `val` print."""

from collections.abc import Iterator

from ...nas.data.notes import summary
from ...nas.deployment.export import MAX_GAP, Export
from ...nas.deployment.validate import Validation
from ...results.analysis.run_rows import score_fields
from ...results.analysis.selection import Trained
from ...results.analysis.warnings import learning_warnings
from ...results.store.records import PixelRange, Subset
from ..render.table import Column, Row, Table, decimals
from ..render.words import SCORE_LABELS, count, listed
from .inspection import inspection_fields, inspection_sentences


def export_table(trained: Trained, export: Export) -> Table:
    gap, prefix = export.gap, Subset.TEST.prefix
    scale = trained.protocol.pixel_range
    both = {"as trained": export.trained, "in ONNX Runtime": export.exported}
    notes = [*inspection_sentences(export.inspection), *_scaling(scale), *_tiling(trained)]
    failure = (
        f"Failed: the export is {gap:.2f} mAP50 points off, over {MAX_GAP}. Nothing is written"
    )
    return Table(
        title=f"Wrote {export.path}" if export.agrees else failure,
        columns=[
            Column("model", "test split"),
            *(Column(prefix + name, label, decimals(2)) for name, label in SCORE_LABELS.items()),
        ],
        rows=[
            {"model": name, **score_fields(scores, trained.protocol.classes, prefix)}
            for name, scores in both.items()
        ],
        notes=notes if export.agrees else [],
        facts={
            "path": str(export.path) if export.agrees else None,
            **_run_fields(trained),
            "test_map50": export.trained.map50,
            "exported_test_map50": export.exported.map50,
            "black_level": scale.black_level,
            "white_levels": scale.white_levels,
            **inspection_fields(export.inspection),
        },
    )


def _scaling(scale: PixelRange) -> Iterator[str]:
    if scale.white_levels:
        whites = ", or for brighter images ".join(f"{white:g}" for white in scale.white_levels)
        yield (
            "The model trained on images of more than 8 bits. A program that runs this file must "
            f"first scale each image to 8 bits: {scale.black_level:g} becomes 0, and {whites} "
            "becomes 255. 'fmsd predict' does this itself."
        )


def _tiling(trained: Trained) -> Iterator[str]:
    if (run := trained.run).passes > 1:
        yield (
            f"The file takes one tile of {run.input} px. A program that runs it must scale each "
            f"image to {trained.settings.frame} px, cut it into {run.passes} overlapping tiles and "
            "merge their boxes. 'fmsd predict' does this itself; stock Ultralytics does not."
        )


def validation_table(trained: Trained, validation: Validation) -> Table:
    scores, classes = validation.scores, trained.protocol.classes
    images = count(validation.images, "image")
    rows: list[Row] = []
    caption = "They hold no box of its classes, so there is no mAP"
    if scores:
        by_class = zip(classes, scores.ap50, scores.ap50_95, strict=True)
        everything = [("all classes", scores.map50, scores.map50_95), *by_class]
        rows = [{"class": name, "ap50": ap, "ap50_95": strict} for name, ap, strict in everything]
        caption = listed(
            f"{label} {getattr(scores, name):.1f}" for name, label in SCORE_LABELS.items()
        )
    return Table(
        title=f"{trained.run.candidate} on {images} of {validation.dataset.name}",
        caption=[f"{caption}."],
        columns=[
            Column("class", "class"),
            Column("ap50", "AP50", decimals(1)),
            Column("ap50_95", "AP50-95", decimals(1)),
        ],
        rows=rows,
        notes=[*inspection_sentences(validation.inspection), *_validation_notes(validation)],
        warnings=learning_warnings([trained.run]),
        facts={
            **_run_fields(trained),
            "images": validation.images,
            "left_out": validation.trained_on + validation.chose_by,
            **score_fields(scores, classes),
            **inspection_fields(validation.inspection),
        },
    )


def _validation_notes(validation: Validation) -> Iterator[str]:
    yield f"Images that it trained on, left out: {validation.trained_on:,}."
    if validation.look_alikes:
        yield f"Images that only look like one of those, kept: {validation.look_alikes:,}."
    if missing := validation.unseen_originals:
        yield (
            f"{count(missing, 'training image')} could not be read where they were, so copies of "
            "them with other bytes would go unnoticed."
        )
    if validation.chose_by:
        yield f"Validation images, which set its threshold, left out: {validation.chose_by:,}."
    if validation.unknown_classes:
        yield f"Unknown classes, left out of the mAP: {listed(validation.unknown_classes)}."
    yield from summary(validation.dataset.repairs)


def _run_fields(trained: Trained) -> Row:
    run = trained.run
    return {"id": run.id, "architecture": str(run.candidate), "seed": run.seed}
