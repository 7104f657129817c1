"""An export, and the proof that it scores as its run did."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...results.evaluation import Evaluation
from ...results.inspection import Inspection
from ...results.metrics import score
from ...results.records import Scores, Side
from ...results.storage import write
from ...results.trained import Trained
from ..data.progress import Track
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
    trained: Trained, path: Path, *, min_recall: float | None, data: str | None, track: Track
) -> Export:
    """The file is written only if it agrees."""
    trained.check_learnt()
    content = exported(trained, trained.threshold(min_recall))
    runner, threshold = open_exported(content, path)
    recorded = trained.evaluation(Side.TEST)
    pictures = pictures_of(recorded, training_data(trained.protocol, data, track))
    truths = np.column_stack([recorded.truth_label, recorded.truth_box])
    evaluation = Evaluation.match(
        list(recorded.image_digests),
        [truths[recorded.truth_image == image] for image in range(len(pictures))],
        list(runner.for_scoring(pictures, track)),
    )
    export = Export(
        path=path,
        trained=trained.run.scores_on(Side.TEST),
        exported=score(evaluation, len(runner.classes)),
        inspection=Inspection.of(evaluation, threshold),
    )
    if export.agrees:
        write(path, content)
        trained.workspace.mark_exported(trained.run.id)
    return export
