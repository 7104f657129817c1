"""An export, and the proof that it scores as its run did."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...results.analysis.selection import Trained
from ...results.metrics.average_precision import score
from ...results.metrics.matching import Evaluation
from ...results.metrics.thresholds import Inspection
from ...results.store.files import write
from ...results.store.outputs import check_output
from ...results.store.records import Scores, Subset
from ..data.parallel import Track
from .held_out import pictures_of, training_data
from .onnx_file import exported, open_exported

MAX_GAP = 0.2  # points of mAP50


@dataclass(frozen=True, kw_only=True)
class Export:
    """On the test split."""

    path: Path
    trained: Scores
    exported: Scores
    inspection: Inspection

    @property
    def gap(self) -> float:
        return abs(self.trained.map50 - self.exported.map50)

    @property
    def agrees(self) -> bool:
        return self.gap <= MAX_GAP


def export_run(
    trained: Trained, path: Path | None, *, min_recall: float | None, data: str | None, track: Track
) -> Export:
    """The file is written only if it agrees."""
    path = path or trained.workspace.export(trained.run.id, min_recall)
    check_output(path, [".onnx"], workspace=trained.workspace)
    trained.check_learnt()
    content = exported(trained, trained.threshold(min_recall))
    model = open_exported(content, path)
    recorded = trained.evaluation(Subset.TEST)
    pictures = pictures_of(recorded, training_data(trained.protocol, data, track))
    truths = np.column_stack([recorded.truth_label, recorded.truth_box])
    evaluation = Evaluation.match(
        list(recorded.image_digests),
        [truths[recorded.truth_image == image] for image in range(len(pictures))],
        model.for_scoring(pictures, 0, track),
    )
    export = Export(
        path=path,
        trained=trained.run.scores_on(Subset.TEST),
        exported=score(evaluation, len(model.classes)),
        inspection=Inspection.of(evaluation, model.threshold),
    )
    if export.agrees:
        write(path, content)
        trained.workspace.mark_exported(trained.run.id)
    return export
