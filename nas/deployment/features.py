"""What a network's P3 map makes of defects and of their background."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from PIL import Image

from ...results.evaluation import Floats
from ..data.images import Pixels
from ..data.pack import frame_of, zoom_and_shift
from ..model.detector import Detector
from .runner import as_input


def p3_features(model: Detector, pixels: Pixels, size: int) -> Floats:
    """Channels × rows × columns, as the head gets them: after SFC, where there is one."""
    with torch.no_grad():
        seen = []
        with model.head.register_forward_pre_hook(lambda _, given: seen.append(given[0][0])):
            model(as_input(pixels, size))
    return np.asarray(seen[0][0].numpy())


def heat_map(features: Floats, pixels: Pixels, size: int, shown: int) -> Image.Image:
    """The mean strength of the channels over the image, from its weakest to its strongest."""
    height, width, _ = pixels.shape
    left, top, right, bottom = frame_of(width, height, size)
    strength = cv2.resize(abs(features).mean(axis=0), (size, size), interpolation=cv2.INTER_CUBIC)
    inside = strength[top:bottom, left:right]
    levels = (255 * (inside - inside.min()) / max(np.ptp(inside), 1e-9)).astype(np.uint8)
    colours = Image.fromarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1])
    left, top, right, bottom = frame_of(width, height, shown)
    fitted = (right - left, bottom - top)
    return Image.blend(Image.fromarray(pixels).resize(fitted), colours.resize(fitted), 0.6)


def similarity(
    features: Floats, boxes: Iterable[Floats], image_size: tuple[int, int], size: int
) -> float | None:
    """The cosine between the mean feature inside the boxes and that of the rest of the image.

    A cell counts by how much of it lies there. None if less than a cell of background is left.
    """
    left, top, right, bottom = frame_of(*image_size, size)
    zoom, shift = zoom_and_shift(*image_size, size)
    defect, background = np.zeros((2, size, size), np.float32)
    background[top:bottom, left:right] = 1
    for box in boxes:
        corners = box * zoom + shift
        (x1, y1), (x2, y2) = np.floor(corners[:2]).astype(int), np.ceil(corners[2:]).astype(int)
        defect[y1:y2, x1:x2], background[y1:y2, x1:x2] = 1, 0
    cells = features.shape[:0:-1]
    weights = [cv2.resize(m, cells, interpolation=cv2.INTER_AREA) for m in (defect, background)]
    if weights[1].sum() < 1 or not defect.any():
        return None
    inside, outside = ((features * each).sum(axis=(1, 2)) for each in weights)
    return float(inside @ outside / max(np.linalg.norm(inside) * np.linalg.norm(outside), 1e-12))
