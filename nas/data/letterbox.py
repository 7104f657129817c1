"""An image, shrunk or grown to fit a network's input, in the middle of a grey border."""

import cv2
import numpy as np

from ...results.metrics.matching import Floats
from ...search_spaces.shape import Shape
from .images import Pixels

FILL = 114  # the grey that Ultralytics pads with


def letterbox(pixels: Pixels, shape: Shape) -> Pixels:
    left, top, right, bottom = frame_of(pixels.shape[1], pixels.shape[0], shape)
    padded = np.full((*shape, 3), FILL, dtype=np.uint8)
    # OpenCV's bilinear resize is what a deployed Ultralytics model will be fed by.
    padded[top:bottom, left:right] = cv2.resize(pixels, (right - left, bottom - top))
    return padded


def without_border(letterboxed: Pixels) -> Pixels:
    is_image = (letterboxed != FILL).any(axis=2)
    return (
        letterboxed[is_image.any(axis=1)][:, is_image.any(axis=0)]
        if is_image.any()
        else letterboxed
    )


def frame_of(width: int, height: int, shape: Shape) -> tuple[int, int, int, int]:
    """Where an image lies in the input: left, top, right and bottom."""
    zoom = min(shape.width / width, shape.height / height)
    width, height = max(round(width * zoom), 1), max(round(height * zoom), 1)
    left, top = (shape.width - width) // 2, (shape.height - height) // 2
    return left, top, left + width, top + height


def zoom_and_shift(width: int, height: int, shape: Shape) -> tuple[Floats, Floats]:
    """A box's four corners lie at `zoom * corners + shift` in the input."""
    left, top, right, bottom = frame_of(width, height, shape)
    return np.tile([(right - left) / width, (bottom - top) / height], 2), np.tile([left, top], 2)


def to_original(corners: Floats, width: int, height: int, shape: Shape) -> Floats:
    zoom, shift = zoom_and_shift(width, height, shape)
    return np.asarray((corners - shift) / zoom)
