"""Some models side by side: how they learned, and what they get right and wrong."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev

from ...results.analysis.gallery import Gallery
from ...results.analysis.report_data import ReportData
from ...results.analysis.trained import Trained
from ...results.metrics.average_precision import CONFIDENCES, Curves
from ...results.metrics.error_analysis import confusion
from ...results.published.tables import SIMILARITIES, paper_name
from ...results.store.records import Run, Subset
from ..render.table import Column, Table, decimals
from ..render.words import SCORE_LABELS, SUBSET_WORDS, listed
from . import charts
from .elements import Element, Figure, Figures, Heading, Paragraph, Strips

MOST_OTHER_CURVES = 30
MOST_CLASSES = 30  # in a confusion matrix

Models = Mapping[str, Trained]  # by the name that each is shown with


def named(models: Sequence[Trained]) -> Models:
    candidates = [model.run.candidate for model in models]
    is_seed_needed = len(set(candidates)) < len(models)
    return {
        f"{paper_name(each) or each}" + is_seed_needed * f", seed {model.run.seed}": model
        for each, model in zip(candidates, models, strict=True)
    }


def learning(report: ReportData, models: Models) -> Iterator[Element]:
    names = {model.run.candidate: name for name, model in models.items()}
    ids = {model.run.id: name for name, model in models.items()}
    started = [run for run in report.runs if run.epochs]
    others = [run for run in started if run.candidate not in names][-MOST_OTHER_CURVES:]
    curves = [
        (run, report.workspace.ledger.curve(run.id))
        for run in [*others, *(r for r in started if r.candidate in names)]
    ]
    if not any(curve for _, curve in curves):
        return

    def name_of(run: Run) -> str:
        own = ids.get(run.id) if len(names) < len(models) else names.get(run.candidate)
        return own or f"{run.candidate}, seed {run.seed}, run {run.id}"

    figures = []
    for name, title in (
        ("accuracy", f"validation {report.metric.label}"),
        ("loss", "training loss"),
    ):
        rows = [
            {"x": epoch.number, "y": round(y, 3), "line": run.id, "model": name_of(run)}
            | (
                {
                    "tooltip": {
                        "title": name_of(run),
                        "seed": run.seed,
                        "epoch": epoch.number,
                        title: f"{y:.2f}",
                    }
                }
                if run.candidate in names
                else {}
            )
            for run, curve in curves
            for epoch in curve
            if (y := epoch.loss if name == "loss" else epoch.accuracy(report.metric)) is not None
        ]
        chart = charts.lines(rows, list(models), "epoch", title)
        figures.append(
            Figure(name=f"learning-{name}", title=title[0].upper() + title[1:], chart=chart)
        )
    grey = f" The latest {len(others)} runs of other architectures are grey." if others else ""
    yield Figures(figures, f"One line for each seed.{grey}")


def diagnostics(models: Models, subset: Subset, gallery: Gallery) -> Iterator[Element]:
    if not models:
        return
    runs = (
        f"{name} (seed {model.run.seed}, threshold {model.box_threshold:g})"
        for name, model in models.items()
    )
    yield Paragraph(
        f"On the {SUBSET_WORDS[subset]} images, with one run of each: {listed(runs)}. "
        "Thresholds are those of the best F1 on validation."
    )
    yield Figures(
        [_by_class(models, subset, "ap50", "AP50"), _by_class(models, subset, "ap50_95", "AP50-95")]
    )
    yield Figures(
        list(_against_confidence(models, subset)), "Means over the classes, at an IoU of 0.5."
    )
    if len(next(iter(models.values())).protocol.classes) <= MOST_CLASSES:
        yield Figures(
            [_confusion(number, *each, subset) for number, each in enumerate(models.items(), 1)],
            "Boxes are matched at an IoU of 0.5, whatever their class. Shades are shares of a row.",
        )
    headers = ["ground truth", *models]
    for title, strips in (
        (f"The worst misses of {headers[1]}", gallery.worst),
        ("Labels to check: the model firmly disagrees with these", gallery.suspects),
        ("Detections in images taken by chance", gallery.typical),
        ("P3 feature heat maps", gallery.heat_maps),
    ):
        if strips:
            yield from (Heading(title), Strips(headers[: len(strips[0].pictures)], strips))
    if gallery.heat_maps:
        yield Paragraph(
            "The mean strength of the P3 map that the head gets, from each image's weakest (dark) "
            "to its strongest (yellow). A network without P3 shows its nearest level.",
            is_aside=True,
        )
    if any(gallery.similarities):
        yield _similarities(models, gallery.similarities)
    yield from (Paragraph(gap, is_aside=True) for gap in gallery.gaps)


def _by_class(models: Models, subset: Subset, field: str, label: str) -> Figure:
    rows = [
        {
            "name": name,
            "model": model,
            "value": ap,
            "tooltip": {"title": name, "model": model, label: f"{ap:.1f}"},
        }
        for model, trained in models.items()
        for name, ap in zip(
            trained.protocol.classes, getattr(trained.run.scores_on(subset), field), strict=True
        )
        if ap is not None
    ]
    chart = charts.bars(rows, list(models), f"{SUBSET_WORDS[subset]} {label}")
    return Figure(name=f"{field}-by-class", title=f"{label} by class", chart=chart)


def _against_confidence(models: Models, subset: Subset) -> Iterator[Figure]:
    curves = {name: Curves.of(model.evaluation(subset)) for name, model in models.items()}
    for field in ("precision", "recall", "f1"):
        label = SCORE_LABELS[field] if field == "f1" else field
        rows = [
            {
                "x": x,
                "y": y,
                "line": name,
                "model": name,
                "tooltip": {"title": name, "confidence": f"{x:.2f}", label: f"{y:.1f}"},
            }
            for name, own in curves.items()
            for x, y in zip(
                CONFIDENCES[::9].round(3).tolist(),
                (100 * getattr(own, field).mean(axis=0))[::9].round(2).tolist(),
                strict=True,
            )
        ]
        chart = charts.lines(rows, list(models), "confidence", f"{label} (%)")
        yield Figure(
            name=f"{field}-curve", title=f"{label.title()} against confidence", chart=chart
        )


def _confusion(number: int, name: str, model: Trained, subset: Subset) -> Figure:
    classes = model.protocol.classes
    matrix = confusion(model.evaluation(subset), len(classes), model.box_threshold)
    truths, detected = [*classes, "(background)"], [*classes, "(missed)"]
    cells = [
        {
            "x": x,
            "y": y,
            "shade": boxes / max(sum(row), 1),
            "text": str(boxes or ""),
            "tooltip": {"true": y, "detected": x, "boxes": boxes},
        }
        for y, row in zip(truths, matrix.tolist(), strict=True)
        for x, boxes in zip(detected, row, strict=True)
    ]
    chart = charts.heat_map(
        cells[:-1], {"title": "detected", "domain": detected}, {"title": "true", "domain": truths}
    )
    return Figure(name=f"confusion-{number}", title=f"Confusion matrix of {name}", chart=chart)


def _similarities(models: Models, similarities: Sequence[Sequence[float]]) -> Table:
    published = listed(f"{mean} ± {sd} for {name}" for name, (mean, sd) in SIMILARITIES.items())
    return Table(
        title="How alike defects and background are at P3",
        columns=[
            Column("model", "model"),
            Column("mean", "cosine similarity", decimals(3), spread="sd", best=min),
            Column("images", "images", str),
        ],
        rows=[
            {
                "model": name,
                "mean": fmean(own),
                "sd": stdev(own) if own[1:] else None,
                "images": len(own),
            }
            for name, own in zip(models, similarities, strict=True)
        ],
        notes=[
            "Between the mean feature inside an image's true boxes and outside them, as mean ± SD "
            "over images. Lower separates them better.",
            f"Published, on FMSD-YOLO12's private ferrite images at 640 px: {published}.",
        ],
    )
