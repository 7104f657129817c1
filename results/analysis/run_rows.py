"""Runs as plain records."""

from collections.abc import Sequence
from typing import Any

from ...search_spaces.settings import Metric
from ..published.tables import paper_name
from ..store.records import Protocol, Run, Scores, Subset
from .learned import learned_fields


def run_row(run: Run, protocol: Protocol) -> dict[str, Any]:
    return {
        "id": run.id,
        "architecture": str(run.candidate),
        "paper": paper_name(run.candidate),
        "seed": run.seed,
        "status": run.status,
        "cause": run.cause,
        "epochs": run.epochs,
        "input": run.input,
        "passes": run.passes,
        "iou": run.iou,
        "best_epoch": run.best_epoch,
        "seconds": run.seconds,
        "params": run.cost.params,
        "gflops": run.cost.gflops,
        "pretrained": run.pretrained,
        "plugins": dict(run.plugins),
        "outdated": not protocol.is_current(run),
        **learned_fields(run.learned),
        **score_fields(run.val, protocol.classes, Subset.VAL.prefix),
        **score_fields(run.test, protocol.classes, Subset.TEST.prefix),
    }


def score_fields(scores: Scores | None, classes: Sequence[str], prefix: str = "") -> dict[str, Any]:
    fields = {
        name: scores and getattr(scores, name) for name in ("precision", "recall", "f1", *Metric)
    }
    for name in ("ap50", "ap50_95"):
        fields[name] = dict(zip(classes, getattr(scores, name), strict=True)) if scores else {}
    return {prefix + name: value for name, value in fields.items()}
