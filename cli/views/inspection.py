"""A threshold, and what it lets through and rejects, in words."""

from collections.abc import Iterator
from dataclasses import asdict

from ...results.metrics.thresholds import Inspection, Rate, Threshold
from ..render.table import Row

NO_GOOD_IMAGES = "These images include no defect-free one, so false rejects are unknown."


def describe_threshold(threshold: Threshold) -> str:
    value, recall = threshold
    aim = f"to reject {100 * recall:g}% of defective images" if recall else "for the best F1"
    return f"Threshold: confidence above {value:g}, set on validation {aim}."


def inspection_sentences(inspection: Inspection) -> Iterator[str]:
    yield describe_threshold(inspection.threshold)
    if inspection.escapes:
        yield f"Defective images that get through: {_rate(inspection.escapes)}."
    if inspection.false_rejects:
        yield f"Good images that are rejected: {_rate(inspection.false_rejects)}."
    else:
        yield NO_GOOD_IMAGES


def inspection_fields(inspection: Inspection) -> Row:
    return {
        "threshold": inspection.threshold.value,
        "min_recall": inspection.threshold.min_recall,
        "escapes": inspection.escapes and asdict(inspection.escapes),
        "false_rejects": inspection.false_rejects and asdict(inspection.false_rejects),
    }


def _rate(rate: Rate) -> str:
    interval = f"95% interval {rate.low:.1f} to {rate.high:.1f}%"
    return f"{rate.count:,} of {rate.images:,}, or {rate.percent:.1f}% ({interval})"
