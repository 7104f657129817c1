"""fmsd's loss against Ultralytics'."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import a_protocol
from hypothesis import example, given
from hypothesis import strategies as st
from ultralytics.utils.ops import xyxy2xywh

from fmsd.nas.models.detector import Detector
from fmsd.nas.training.batch import padded
from fmsd.nas.training.loss import DetectionLoss, one_to_many_share
from fmsd.search_spaces.candidate import Candidate

CLASSES, HEIGHT, WIDTH = 3, 128, 192
SETTINGS = a_protocol(epochs=5).settings
NETWORKS = ["yolo11n", "yolo11n+levels:p3", "yolo11n+levels:p2-p4", "yolo26n", "yolov10n"]


@cache
def network(name):
    model = Detector(Candidate.parse(f"{name}+width:0.25"), CLASSES)
    model.args = SimpleNamespace(**dict(SETTINGS))
    return model


def an_output(head, images, rng):
    """Of each of the network's heads, with boxes that reach a few cells to each side."""
    maps = [torch.zeros(images, 1, int(HEIGHT / s), int(WIDTH / s)) for s in head.stride]
    cells = sum(each[0].numel() for each in maps)

    def of_one_head():
        sides = rng.normal(
            -0.4 * np.arange(head.reg_max)[:, None], 1, (images, 4, head.reg_max, cells)
        )
        sides = sides if head.reg_max > 1 else 1 + abs(sides)
        values = sides.reshape(images, -1, cells), rng.normal(-2, 1, (images, CLASSES, cells))
        boxes, scores = (torch.tensor(each).float().requires_grad_() for each in values)
        return {"boxes": boxes, "scores": scores, "feats": maps}

    heads = [of_one_head() for _ in range(1 + hasattr(head, "one2one_cv2"))]
    output = dict(zip(("one2many", "one2one"), heads, strict=True)) if heads[1:] else heads[0]
    return output, [each[key] for each in heads for key in ("boxes", "scores")]


def some_boxes(counts, rng):
    """Rows of (image, label, left, top, right, bottom), from specks to most of the image."""
    total, extent = sum(counts), np.array([WIDTH, HEIGHT])
    sides = np.exp(rng.uniform(np.log(2), np.log(120), (total, 1))) * rng.uniform(
        0.5, 1, (total, 2)
    )
    start = rng.random((total, 2)) * (extent - sides)
    images = np.arange(len(counts)).repeat(counts)
    return np.column_stack([images, rng.integers(CLASSES, size=total), start, start + sides])


@pytest.mark.parametrize("name", NETWORKS)
@given(
    counts=st.lists(st.integers(0, 12), min_size=1, max_size=3),
    seed=st.integers(0, 1000),
    epoch=st.integers(0, 4),
    least_room=st.sampled_from([1, 16]),
)
@example(counts=[0, 0], seed=0, epoch=0, least_room=1)
@example(counts=[400, 0, 3], seed=1, epoch=2, least_room=16)
def test_the_loss_and_its_gradients_are_ultralytics(name, counts, seed, epoch, least_room):
    model, rng = network(name), np.random.default_rng(seed)
    (output, leaves), rows = an_output(model.head, len(counts), rng), some_boxes(counts, rng)
    targets = torch.tensor(padded(rows, len(counts), lambda most: max(most, least_room))).float()
    ours = DetectionLoss(model.head, SETTINGS)(output, targets, one_to_many_share(SETTINGS, epoch))

    stock, rows = model.init_criterion(), torch.tensor(rows).float()
    for _ in range(epoch if "one2one" in output else 0):
        stock.update()
    fractions = xyxy2xywh(rows[:, 2:]) / torch.tensor([WIDTH, HEIGHT] * 2)
    theirs = stock(output, {"batch_idx": rows[:, 0], "cls": rows[:, 1], "bboxes": fractions})[
        0
    ].sum()
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, leaves) for each in (ours, theirs)), rtol=1e-3, atol=1e-4
    )
