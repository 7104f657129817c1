"""Each loss against its paper's formulas, worked out for one pair of boxes at a time."""

import math
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import a_protocol, assert_as_unbroken, fmsd, fmsd_json, on, stop_after_an_epoch
from hypothesis import given
from hypothesis import strategies as st

from fmsd.nas.blocks.box_losses import NWD, CIoU, EIoU, SIoU, WiseIoU
from fmsd.nas.models.detector import Detector
from fmsd.nas.training.loss import DetectionLoss
from fmsd.search_spaces.candidate import Candidate

EXAMPLE = Path(__file__).parents[2] / "examples" / "box_loss.py"
boxes = st.builds(
    lambda x, y, w, h: SimpleNamespace(
        x=x, y=y, w=w, h=h, corners=[x - w / 2, y - h / 2, x + w / 2, y + h / 2]
    ),
    *[st.integers(0, 40)] * 2,
    *[st.integers(1, 60)] * 2,
)


def geometry(a, b):
    (al, at, ar, ab), (bl, bt, br, bb) = a.corners, b.corners
    shared = max(min(ar, br) - max(al, bl), 0) * max(min(ab, bb) - max(at, bt), 0)
    cw, ch = max(ar, br) - min(al, bl), max(ab, bb) - min(at, bt)
    return shared / (a.w * a.h + b.w * b.h - shared), math.hypot(a.x - b.x, a.y - b.y), cw, ch


def ciou(a, b):
    iou, rho, cw, ch = geometry(a, b)
    v = 4 / math.pi**2 * (math.atan(b.w / b.h) - math.atan(a.w / a.h)) ** 2
    return 1 - iou + rho**2 / (cw**2 + ch**2) + (v and v * v / (1 - iou + v))


def eiou(a, b):
    iou, rho, cw, ch = geometry(a, b)
    return 1 - iou + rho**2 / (cw**2 + ch**2) + (a.w - b.w) ** 2 / cw**2 + (a.h - b.h) ** 2 / ch**2


def siou(a, b):
    iou, sigma, cw, ch = geometry(a, b)
    angle = 1 - 2 * math.sin(math.asin(sigma and abs(a.y - b.y) / sigma) - math.pi / 4) ** 2
    rhos = ((b.x - a.x) / cw) ** 2, ((b.y - a.y) / ch) ** 2
    omegas = abs(a.w - b.w) / max(a.w, b.w), abs(a.h - b.h) / max(a.h, b.h)
    distance = sum(1 - math.exp(-(2 - angle) * rho) for rho in rhos)
    return 1 - iou + (distance + sum((1 - math.exp(-omega)) ** 4 for omega in omegas)) / 2


def wiou(a, b):
    iou, rho, cw, ch = geometry(a, b)
    beta = (1 - iou) / (0.99 + 0.01 * (1 - iou))
    return beta / (3 * 1.9 ** (beta - 3)) * math.exp(rho**2 / (cw**2 + ch**2)) * (1 - iou)


def nwd(a, b):
    distance = math.dist(*((each.x, each.y, each.w / 2, each.h / 2) for each in (a, b)))
    return 1 - math.exp(-distance / math.sqrt(b.w * b.h))


@pytest.mark.parametrize(
    ("loss", "formula"), [(CIoU, ciou), (EIoU, eiou), (SIoU, siou), (WiseIoU, wiou), (NWD, nwd)]
)
@given(boxes, boxes)
def test_a_loss_is_its_papers(loss, formula, a, b):
    for truth in (b, a):
        predicted = torch.tensor([a.corners], requires_grad=True)
        found = loss()(predicted, torch.tensor([truth.corners]))
        assert found.item() == pytest.approx(formula(a, truth), abs=1e-3)
        assert torch.autograd.grad(found.sum(), predicted)[0].isfinite().all()


@pytest.mark.parametrize("name", ["eiou", "siou", "wiou", "nwd"])
@pytest.mark.parametrize("count", [0, 2])
def test_padding_and_good_images_do_not_reach_a_loss(name, count):
    model = Detector(Candidate.parse("yolo11n+width:0.25+levels:p3"), 1)
    targets = torch.zeros(3, 4, 5)
    targets[0, :count] = torch.tensor([[0.0, 8, 8, 30, 40], [0, 40, 30, 60, 60]])[:count]
    loss, seen = DetectionLoss(model.head, a_protocol(box_loss=name).settings), []
    loss.box_loss.register_forward_pre_hook(lambda _, given: seen.append(given[1]))
    loss(model(torch.rand(3, 3, 64, 64)), targets, 1).backward()
    assert all(each.grad.isfinite().all() for each in model.parameters() if each.requires_grad)
    assert not count or seen[0].unique(dim=0).tolist() == targets[0, :count, 1:].tolist()


def test_a_plug_ins_loss_is_one_run_as_a_setting_or_a_part_until_it_is_edited(tiny):
    Path("mine.py").write_text(EXAMPLE.read_text())
    options = [*on(tiny), "--set", "epochs=1", "--plugin", "mine.py"]
    base = "yolo11n+width:0.25+levels:p3"

    def trained(*arguments):
        return fmsd_json("train", *arguments, *options)["rows"][0]["id"]

    first = trained(f"{base}+box_loss=giou")
    assert trained(base, "--set", "box_loss=GIoU") == first
    Path("mine.py").write_text(EXAMPLE.read_text().replace("return ", "return 2 * "))
    assert trained(base, "--set", "box_loss=giou") != first
    assert (
        "Did you mean 'wiou'"
        in fmsd("train", base, *options, "--set", "box_loss=wiou3", status=2).stderr
    )


def test_wise_iou_resumes_with_its_mean(tiny):
    name = "yolo11n+width:0.25+levels:p3+box_loss=wiou"
    stop_after_an_epoch(tiny, name)
    command = ["train", name, *on(tiny), "--set", "epochs=2"]
    assert "resumed after epoch 1" in fmsd(*command).stderr
    assert_as_unbroken(command)
