"""Whole runs with the default recipe."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_agrees_with_ultralytics, fmsd, fmsd_json

from fmsd.nas.data.load import read_dataset
from fmsd.nas.deployment.scoring import Scorer, fused_network
from fmsd.nas.models import hub
from fmsd.results.analysis.selection import find_trained
from fmsd.results.metrics.average_precision import score
from fmsd.results.store.records import Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.bases import BASES, inspected

CPU = torch.device("cpu")
WORKSPACE = Workspace(Path("fmsd-runs"))


def check_finds_defects(name, data, at_least):
    """Train, then score the stored weights again with the stock validator."""
    (row,) = fmsd_json("train", name, "--data", data, "--device", "cpu")["rows"]
    assert (row["status"], row["epochs"]) == ("done", 12)
    assert min(row["map50"], row["test_map50"]) >= at_least

    trained = find_trained(WORKSPACE, row["id"])
    run, predictor = (
        trained.run,
        Scorer.in_torch(trained, fused_network(trained, "cpu", print)).predictor,
    )
    dataset, split = read_dataset(str(data)), WORKSPACE.ledger.split_of(trained.protocol)
    for subset, scores in ((Subset.VAL, run.val), (Subset.TEST, run.test)):
        samples = dataset.on(split, subset)
        detections = [predictor(sample.picture.decode()) for sample in samples]
        truths = [np.array(sample.boxes).reshape(-1, 5) for sample in samples]
        assert_agrees_with_ultralytics(scores, truths, detections, samples[0].picture.width)
        assert score(WORKSPACE.read_evaluation(run, subset), len(dataset.classes)) == scores
    best = max(epoch.val.map50 for epoch in WORKSPACE.ledger.curve(run.id) if epoch.val)
    assert run.val.map50 >= best - 0.1


def test_the_synthetic_defects_are_found():
    check_finds_defects("yolo11n", "synthetic", at_least=80)


@pytest.mark.parametrize(
    ("name", "epochs"),
    [("mobilenetv4-yolo11", 4), ("rt-detr", 7), ("faster-rcnn", 3), ("yolox-nano", 30)],
)
def test_a_comparator_learns_the_synthetic_defects_and_is_exported(name, epochs):
    if (backbone := inspected(name).backbone) and not hub.cached(backbone):
        pytest.skip("its weights are not in the hub's cache; `make weights` downloads them")
    options = ["--data", "synthetic", "--device", "cpu", "--set", f"epochs={epochs}"]
    (row,) = fmsd_json("train", name, *options)["rows"]
    assert min(row["map50"], row["test_map50"]) >= 70
    assert fmsd_json("pareto")["rows"][0]["fps"] > 0
    fmsd("export", name, "--output", "model.onnx")  # It fails unless the file scores the same.
    assert Path("model.onnx").exists()


def test_a_pretrained_backbone_reaches_60_on_neu_det(neu_det):
    if not hub.cached(BASES["mobilenetv4s"].backbone):
        pytest.skip("its weights are not in the hub's cache; `make weights` downloads them")
    check_finds_defects("mobilenetv4s+levels:p3-p4", neu_det, at_least=60)


def test_train_needs_neither_ray_nor_optuna(tiny):
    code = "import sys; sys.modules.update(ray=None, optuna=None); import fmsd.cli.__main__"
    command = [sys.executable, "-c", code, "train", "yolo11n", "--data", tiny, "--set", "epochs=1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "validation" in result.stdout
