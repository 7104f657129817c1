"""A grid's rows as plain records: measured means and spreads, with the published figures."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import MAP_METRICS, Metric
from ..published.tables import (
    NEU_DET,
    PublishedRow,
    is_neu_det,
    paper_name,
    published_ap50,
    published_table,
)
from ..stats.pareto import undominated
from ..store.records import Status
from .ablation import Ablation
from .front import Axis
from .learned import learned_fields, mean_learned


def grid_rows(ablation: Ablation) -> Iterator[dict[str, Any]]:
    grid, prefix = ablation.grid, ablation.subset.prefix
    for name, cell in grid.rows.items():
        done, scores = (ablation.done(cell), ablation.scores(cell)) if cell else ([], [])
        first = ablation.runs[cell][0] if cell and ablation.runs[cell] else None
        row: dict[str, Any] = {
            "grid": grid.name,
            "row": name,
            "architecture": cell and str(cell),
            "paper": cell and paper_name(cell),
            "status": _status(ablation, cell),
            "seeds": len(scores),
        }
        for figure in ("precision", "recall", "f1", *Metric):
            values = [v for each in scores if (v := getattr(each, figure)) is not None]
            row |= {prefix + figure: _mean(values), f"{prefix}{figure}_sd": _spread(values)}
        by_class = {
            label: [ap for each in scores if (ap := each.ap50[index]) is not None]
            for index, label in enumerate(ablation.protocol.classes)
        }
        yield row | {
            "difference": cell and ablation.difference(cell),
            "params": first and first.cost.params,
            "gflops": first and first.cost.gflops,
            "input": first and first.input,
            "passes": first and first.passes,
            "_workload": first and first.workload,
            "fps": first and ablation.frame_rates and ablation.frame_rates.fps(first.workload),
            "end_to_end_fps": ablation.frame_rates and ablation.frame_rates.end_to_end_fps(done),
            "pretrained": done[0].pretrained if done else None,
            **learned_fields(mean_learned(done)),
            "_learned": mean_learned(done),
            "factors": {
                f: bool(cell and grid.has(cell, parts)) for f, parts in grid.factors.items()
            },
            f"{prefix}ap50": {label: _mean(values) for label, values in by_class.items()},
            f"{prefix}ap50_sd": {label: _spread(values) for label, values in by_class.items()},
            **_published_fields(ablation, name),
        }


class FrontPoint(NamedTuple):
    number: int  # of its row
    name: str
    accuracy: float
    sd: float | None
    cost: float
    is_on_front: bool


def grid_front(ablation: Ablation, axis: Axis) -> list[FrontPoint]:
    """The rows that have a score and this cost."""
    score = ablation.subset.prefix + ablation.metric
    rows = {n: row for n, row in enumerate(grid_rows(ablation), 1) if row["seeds"] and row[axis]}
    merits = np.array([(row[score], axis.sign * row[axis]) for row in rows.values()])
    members = undominated(merits) if rows else []
    return [
        FrontPoint(number, row["row"], row[score], row[f"{score}_sd"], row[axis], place in members)
        for place, (number, row) in enumerate(rows.items())
    ]


def _status(ablation: Ablation, cell: Candidate | None) -> str:
    if cell is None:
        return "published only"
    failed = sum(run.status is Status.FAILED for run in ablation.runs[cell])
    lost = {Status.FAILED: failed, "unfinished": ablation.seeds - len(ablation.done(cell)) - failed}
    fates = [
        fate if count == ablation.seeds else f"{count} of {ablation.seeds} {fate}"
        for fate, count in lost.items()
        if count
    ]
    return ", ".join(fates) or Status.DONE


def _published_fields(ablation: Ablation, name: str) -> dict[str, Any]:
    """The plain fields take the table whose dataset is this one, or else the first."""
    found: dict[str, PublishedRow] = {}
    by_class: dict[str, float] = {}
    for table in ablation.grid.published_tables:
        for row in published_table(*table):
            # In an edited copy of a paper's grid, the name may now stand for another network.
            if row.name == name and ablation.grid.rows[name] in (row.candidate, None):
                found.setdefault(row.dataset, row)
                by_class |= published_ap50(*table).get(name, {})
    nearest = next(iter(found.values()), None)
    if is_neu_det(ablation.protocol.classes):
        nearest = found.get(NEU_DET, nearest)
    return {
        "published_dataset": nearest and nearest.dataset,
        **{f"published_{each}": nearest and nearest.accuracies.get(each) for each in MAP_METRICS},
        "published_params": nearest and nearest.params,
        "published_gflops": nearest and nearest.gflops,
        "published_ap50": by_class,
        "published": {dataset: row.figures for dataset, row in found.items()},
    }


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _spread(values: Sequence[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None
