"""Run a detector over one side of the split."""

import math

import numpy as np
import torch
import torchvision  # noqa: F401  (Ultralytics uses its far quicker NMS only if it is imported)
from ultralytics.utils.nms import non_max_suppression

from ...results.evaluation import Evaluation, Floats
from ...results.records import Side
from ...search_spaces.recipe import Settings
from ..model.detector import Detector
from .feed import Feed


def evaluate(model: Detector, feed: Feed, side: Side, settings: Settings) -> Evaluation:
    pack, images = feed.pack, feed.pack.sides[side]
    truths, detections = [], []
    for image, found in zip(images, detect(model, feed, side, settings), strict=True):
        truth = pack.boxes_of(image)
        truths.append(np.column_stack([truth[:, 0], pack.to_original(image, truth[:, 1:])]))
        detections.append(np.column_stack([pack.to_original(image, found[:, :4]), found[:, 4:]]))
    return Evaluation.match([pack.digests[image] for image in images], truths, detections)


def detect(model: Detector, feed: Feed, side: Side, settings: Settings) -> list[Floats]:
    images, detections = feed.pack.sides[side], []
    for start in range(0, len(images), settings.batch):
        detections += predict(model, feed.images(images[start : start + settings.batch]), settings)
    return detections


@torch.no_grad()
def predict(model: Detector, batch: torch.Tensor, settings: Settings) -> list[Floats]:
    """For each image, rows of (left, top, right, bottom, confidence, label), in packed pixels."""
    model.head.max_det = settings.max_det
    return suppress(model(batch)[0], settings, end2end=model.end2end, every_class=True)


def suppress(
    output: torch.Tensor, settings: Settings, *, end2end: bool, every_class: bool
) -> list[Floats]:
    """Scoring counts a box for `every_class` that it might be, and deployment for its surest."""
    detections = non_max_suppression(
        output,
        settings.conf,
        settings.iou,
        multi_label=every_class,
        max_det=settings.max_det,
        end2end=end2end,
        max_time_img=math.inf,  # past its time limit, it returns no boxes for the other images
    )
    return [found.cpu().numpy() for found in detections]
