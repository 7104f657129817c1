"""Whole runs with the default recipe."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import assert_agrees_with_ultralytics, fmsd_json

from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import Recorder
from fmsd.nas.experiment import Experiment
from fmsd.nas.models.detector import Detector
from fmsd.nas.training.device_loader import DeviceLoader
from fmsd.nas.training.evaluate import detect
from fmsd.results.metrics.average_precision import score
from fmsd.results.store.records import Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate

CPU = torch.device("cpu")
YOLO11N = Candidate("yolo11n")
WORKSPACE = Workspace(Path("fmsd-runs"))


def check_finds_defects(data, at_least):
    """Train with `quick`, then score the stored weights again with the stock validator."""
    (row,) = fmsd_json("train", "yolo11n", "--data", data, "--device", "cpu")["rows"]
    assert (row["status"], row["epochs"]) == ("done", 12)
    assert min(row["map50"], row["test_map50"]) >= at_least

    experiment = Experiment.prepare(WORKSPACE, data=str(data), device="cpu")
    run, cache = (
        experiment.run(YOLO11N, 0),
        Recorder(experiment, Callback()).cache(experiment.protocol.settings.input),
    )
    model = Detector(YOLO11N, cache.classes)
    model.load_state_dict(torch.load(WORKSPACE.weights(run.id), weights_only=True))
    for subset, scores in ((Subset.VAL, run.val), (Subset.TEST, run.test)):
        detections = detect(
            model.fused(), DeviceLoader(cache, CPU), subset, experiment.protocol.settings
        )
        truths = [cache.truth_of(image) for image in cache.subsets[subset]]
        assert_agrees_with_ultralytics(scores, truths, detections, int(cache.sizes.max()))
        assert score(WORKSPACE.read_evaluation(run, subset), cache.classes) == scores
    best = max(epoch.val.map50 for epoch in WORKSPACE.ledger.curve(run.id))
    assert run.val.map50 == pytest.approx(best, abs=0.1)


def test_quick_finds_the_synthetic_defects():
    check_finds_defects("synthetic", at_least=80)


def test_quick_reaches_50_on_neu_det(neu_det):
    check_finds_defects(neu_det, at_least=50)


def test_train_needs_neither_ray_nor_optuna(tiny):
    code = "import sys; sys.modules.update(ray=None, optuna=None); import fmsd.cli.__main__"
    command = [sys.executable, "-c", code, "train", "yolo11n", "--data", tiny, "--set", "epochs=1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "validation" in result.stdout
