"""What a network's P3 map makes of defects and of their background."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from PIL import Image

from ...results.metrics.matching import Floats
from ...search_spaces.shape import Shape
from ..data.images import Pixels
from ..detection.predictor import Predictor, as_input
from ..models.detector import Detector
from ..standalone import frame_of, zoom_and_shift

P3_STRIDE = 8


def p3_features(model: Detector, predictor: Predictor, pixels: Pixels) -> Floats:
    """Channels × rows × columns, as the head gets them. Without P3, it is the nearest level.

    Where tiles overlap, the later one's features stand.
    """
    level, seen = int((model.head.stride / P3_STRIDE).log().abs().argmin()), list[torch.Tensor]()
    frame, stride = predictor.settings.frame, int(model.head.stride[level])
    with model.head.register_forward_pre_hook(lambda _, maps: seen.extend(maps[0][level])):
        predictor.look_at(as_input(pixels, frame))
    channels, rows, columns = seen[0].shape
    features = np.zeros((channels, frame.height // stride, frame.width // stride), np.float32)
    for tile, (x, y) in zip(seen, np.array(predictor.corners) // stride, strict=True):
        place = features[:, y : y + rows, x : x + columns]
        place[:] = tile.numpy()[:, : place.shape[1], : place.shape[2]]  # P6 pads its input.
    return features


def heat_map(features: Floats, pixels: Pixels, shape: Shape, shown: int) -> Image.Image:
    """The mean strength of the channels over the image, from its weakest to its strongest."""
    height, width, _ = pixels.shape
    left, top, right, bottom = frame_of(width, height, shape)
    strength = cv2.resize(abs(features).mean(axis=0), shape[::-1], interpolation=cv2.INTER_CUBIC)
    inside = strength[top:bottom, left:right]
    levels = (255 * (inside - inside.min()) / max(np.ptp(inside), 1e-9)).astype(np.uint8)
    colours = Image.fromarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1])
    left, top, right, bottom = frame_of(width, height, Shape(shown, shown))
    fitted = (right - left, bottom - top)
    return Image.blend(Image.fromarray(pixels).resize(fitted), colours.resize(fitted), 0.6)


def similarity(
    features: Floats, boxes: Iterable[Floats], image_size: tuple[int, int], shape: Shape
) -> float | None:
    """The cosine between the mean feature inside the boxes and that of the rest of the image.

    A cell counts by how much of it lies there. None if less than a cell of background is left.
    """
    left, top, right, bottom = frame_of(*image_size, shape)
    zoom, shift = zoom_and_shift(*image_size, shape)
    defect, background = np.zeros((2, *shape), np.float32)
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
