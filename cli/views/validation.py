"""What `val` prints."""

from collections.abc import Iterator

from ...nas.data.notes import summary
from ...nas.deployment.validate import Validation
from ...results.analysis.run_rows import score_fields
from ..render.formats import Format
from ..render.table import Column, Row, Table, decimals
from ..render.words import SCORE_LABELS, count, listed
from .inspection import (
    describe_threshold,
    emit_with_trade_off,
    inspection_fields,
    rate_sentences,
    trade_off_fields,
)


def print_validation(validation: Validation, output: Format) -> None:
    emit_with_trade_off(_table(validation), validation.trade_off, "these images", output)


def _table(validation: Validation) -> Table:
    model, scores, trade_off = validation.model, validation.scores, validation.trade_off
    images = count(validation.images, "image")
    rows: list[Row] = []
    caption = "They hold no box of its classes, so there is no mAP"
    if scores:
        by_class = zip(model.classes, scores.ap50, scores.ap50_95, strict=True)
        everything = [("all classes", scores.map50, scores.map50_95), *by_class]
        rows = [{"class": name, "ap50": ap, "ap50_95": strict} for name, ap, strict in everything]
        caption = listed(
            f"{label} {getattr(scores, name):.1f}" for name, label in SCORE_LABELS.items()
        )
    return Table(
        title=f"{model.file or model.architecture} on {images} of {validation.dataset.name}",
        caption=[f"{caption}."],
        columns=[
            Column("class", "class"),
            Column("ap50", "AP50", decimals(1)),
            Column("ap50_95", "AP50-95", decimals(1)),
        ],
        rows=rows,
        notes=[
            describe_threshold(trade_off.threshold),
            *rate_sentences(trade_off),
            *_notes(validation),
        ],
        warnings=model.warnings,
        facts={
            "id": model.run_id,
            "architecture": model.architecture,
            "seed": model.seed,
            "images": validation.images,
            "left_out": validation.trained_on + validation.chose_by,
            **score_fields(scores, model.classes),
            **inspection_fields(trade_off.threshold, trade_off.chosen),
            **trade_off_fields(trade_off),
        },
    )


def _notes(validation: Validation) -> Iterator[str]:
    yield f"Images that it trained on, left out: {validation.trained_on:,}."
    if validation.model.file:
        yield "A file knows them only by their bytes, so copies that were saved again are scored."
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
