"""The papers' comparators of other families."""

from pathlib import Path

import pytest
import torch
from helpers import a_protocol, fmsd, fmsd_json, on

from fmsd.nas.families.yolox import sim_ota
from fmsd.nas.models.detector import Detector
from fmsd.nas.training.loss import loss_of
from fmsd.search_spaces.candidate import Candidate


@pytest.mark.parametrize(
    ("name", "millions"),
    [("mobilenetv4-yolo11", 2.7), ("rt-detr", 19.9), ("faster-rcnn", 28.3), ("yolox-nano", 0.9)],
)
def test_a_comparator_has_its_size_and_a_gradient_and_fuses(name, millions):
    torch.manual_seed(0)
    model, images = Detector(Candidate(name), 6), torch.rand(2, 3, 64, 96)
    loss = loss_of(model.head, a_protocol().settings)
    for targets in (torch.tensor([[[1.0, 8, 8, 50, 40]], [[0.0] * 5]]), torch.zeros(2, 1, 5)):
        loss(model(images), targets, 1).backward()
    gradients = [each.grad for each in model.parameters() if each.requires_grad]
    assert all(each is not None and each.isfinite().all() for each in gradients)
    fused = model.fused()
    assert round(sum(each.numel() for each in fused.parameters()) / 1e6, 1) == millions
    with torch.no_grad():
        outputs = [each.detect(images) for each in (model.eval(), fused)]
    scores = [
        (out[..., 4] if model.end2end else out[:, 4:].flatten(1)).sort().values for out in outputs
    ]
    torch.testing.assert_close(*scores, rtol=0, atol=1e-2)


def test_sim_ota_gives_each_box_its_best_cells_and_a_shared_cell_to_the_cheaper_box():
    centres, strides = torch.tensor([[x + 0.5, 0.5] for x in range(8)]), torch.full((8, 1), 8.0)
    left, right, stray = [0.0, 0, 24, 8], [16.0, 0, 40, 8], [60.0, 0, 61, 1]
    predicted = torch.tensor([[left, left, right, right, stray, stray, stray, stray]])
    targets = torch.tensor([[[0, *left], [0, *right], [0.0] * 5]])
    owner, is_owned = sim_ota(predicted, torch.full((1, 8, 1), 0.5), centres, strides, targets)
    assert is_owned.tolist() == [[1, 1, 1, 1, 0, 0, 0, 0]]
    assert owner[0, :4].tolist() == [0, 0, 1, 1]


def test_a_setting_of_yolos_loss_is_refused_for_another_family(tiny):
    refusal = fmsd("train", "yolox-nano+box_loss=nwd", *on(tiny), status=2).stderr
    assert "a loss of its own" in refusal


@pytest.mark.parametrize("optimizer", ["SGD", "Muon"])
@pytest.mark.parametrize(
    "head",
    ["RTDETRDecoder, [nc, 32, 20, 2, 2, 1, 32]", "FasterRCNNHead, [nc, 8]", "YOLOXHead, [nc, 8]"],
)
def test_a_familys_head_trains_on_a_users_file_and_on_crops(head, optimizer, tiny):
    backbone = "[[-1, 1, Conv, [8, 3, 8]], [-1, 1, Conv, [8, 3, 2]]]"
    Path("mine.yaml").write_text(f"backbone: {backbone}\nhead: [[[0, 1], 1, {head}]]")
    name = f"mine.yaml+optimizer={optimizer}+epochs=2+imgsz=96+crop=64"
    (row,) = fmsd_json("train", name, *on(tiny))["rows"]
    assert (row["status"], row["passes"]) == ("done", 4 if "DETR" in head else 1)
