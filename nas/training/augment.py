"""Mosaic, scale, translation, flips and colour, on whole batches on the training device.

Each source is a patch of a cached image, placed in its output by one zoom and one shift along each
axis. The same two numbers move its pixels and its boxes. Draws and boxes stay in NumPy, so the
device is never waited for and a seed gives the same batches on every device.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...results.metrics.matching import Floats, Ints
from ...search_spaces.settings import AUTO, Settings
from ...search_spaces.shape import Shape
from ..data.cache import ImageCache
from ..gpus.setup import memory_format
from ..standalone import FILL
from .batch import Batch, fixed_room, padded
from .device_loader import DeviceLoader
from .sampling import Sampler, Windows

# A box is dropped once the edge of the output has cut it down to less than this.
MIN_VISIBLE_SHARE, MIN_VISIBLE_SHARE_IN_CROP = 0.1, 0.3
MIN_VISIBLE_PIXELS = 2

# What a setting of auto grows to, between these numbers of passes over the data.
FULL_STRENGTH = {
    "mosaic": 0.5,
    "scale": 0.5,
    "stretch": 0.3,
    "translate": 0.15,
    "hsv_v": 0.5,
    "contrast": 0.4,
}
GROWING_PASSES = (20, 80)
# For each quarter of a mosaic, the corner of its patch that touches the centre.
_INNER_CORNERS = np.array([(2, 3), (0, 3), (2, 1), (0, 1)])


@dataclass(frozen=True, kw_only=True)
class Patches:
    """A point p of a patch lands at `zoom * p + shift` in output image `target`."""

    source: Ints  # the cached image
    corner: Ints  # the patch's left and top in it
    shape: Shape
    target: Ints
    zoom: Floats
    shift: Floats


class Augmentation(NamedTuple):
    mosaic: float
    scale: float
    stretch: float
    translate: float
    fliplr: float
    flipud: float
    hsv_h: float
    hsv_s: float
    hsv_v: float
    contrast: float

    @classmethod
    def of(cls, settings: Settings, passes: float, epoch: int) -> Self:
        """A short run underfits, and even a faint zoom costs it accuracy, since that blurs."""
        strength = float(np.interp(passes, GROWING_PASSES, [0, 1]))
        given = {key: getattr(settings, key) for key in cls._fields}
        own = cls(*(FULL_STRENGTH[k] * strength if v == AUTO else v for k, v in given.items()))
        # Zoomed images are blurred and bordered, so a run ends on images like those it will meet.
        if epoch >= settings.epochs * (1 - settings.close_augment):
            own = cls(*[0.0] * len(own))._replace(fliplr=own.fliplr, flipud=own.flipud)
        return own if epoch < settings.epochs - settings.close_mosaic else own._replace(mosaic=0)


def training_batch(
    loader: DeviceLoader,
    sampler: Sampler,
    windows: Windows,
    amounts: Augmentation,
    rng: np.random.Generator,
) -> Batch:
    count, shape = len(windows.images), windows.shape
    patches = _lay_out(loader.cache, sampler, windows, amounts, rng)
    pixels = _render(loader, patches, count, shape)
    gains = np.array([amounts.hsv_h, amounts.hsv_s, amounts.hsv_v])
    if gains.any():
        changes = loader.send(rng.uniform(-1, 1, (count, 3)) * gains, torch.float32)
        pixels = shift_hsv(pixels, changes) if gains[:2].any() else _brighten(pixels, changes[:, 2])
    if amounts.contrast:
        factors = np.exp(rng.uniform(-amounts.contrast, amounts.contrast, (count, 1, 1, 1)))
        mean = pixels.mean((1, 2, 3), keepdim=True)
        pixels = mean.lerp(pixels, loader.send(factors, torch.float32)).clamp_(0, 1)
    # On a CPU, padding costs time and gains nothing.
    room_for = int if loader.device.type == "cpu" else fixed_room
    targets = padded(_move_boxes(loader.cache, patches, shape), count, room_for)
    layout = memory_format(loader.device)
    return Batch(pixels.contiguous(memory_format=layout), loader.send(targets, torch.float32))


def shift_hsv(images: Tensor, changes: Tensor) -> Tensor:
    """For each image: turn the hue by a share of a circle; scale saturation and value by 1 + x."""
    hue_turn, saturation_gain, value_gain = changes[:, :, None, None].unbind(1)
    red, green, blue = images.unbind(1)
    value = images.amax(1)
    chroma = value - images.amin(1)
    spread = chroma.clamp(min=1e-6)
    sixths = torch.where(
        value == red,
        (green - blue) / spread,
        torch.where(value == green, 2 + (blue - red) / spread, 4 + (red - green) / spread),
    )
    saturation = (chroma / value.clamp(min=1e-6) * (1 + saturation_gain)).clamp(max=1)
    value = (value * (1 + value_gain)).clamp(max=1)
    phases = [(sixths + 6 * hue_turn + start) % 6 for start in (5, 3, 1)]
    return torch.stack([value * (1 - saturation * k.minimum(4 - k).clamp(0, 1)) for k in phases], 1)


def _brighten(images: Tensor, changes: Tensor) -> Tensor:
    """As `shift_hsv` changes the value alone, with far fewer passes over the pixels."""
    return images * (1 + changes[:, None, None, None]).minimum(1 / images.amax(1, keepdim=True))


def _lay_out(
    cache: ImageCache,
    sampler: Sampler,
    windows: Windows,
    amounts: Augmentation,
    rng: np.random.Generator,
) -> Patches:
    count, size = len(windows.images), _extent(windows.shape)
    is_mosaic = rng.random(count) < amounts.mosaic
    zoom = rng.uniform(1 - amounts.scale, 1 + amounts.scale, (count, 1))
    if amounts.stretch:
        zoom = zoom * np.exp(rng.uniform(-amounts.stretch, amounts.stretch, (count, 1)) * [1, -1])
    zoom = zoom * np.where(rng.random((count, 2)) < [amounts.fliplr, amounts.flipud], -1, 1)
    # A crop lies at random already.
    translate = amounts.translate if windows.shape == cache.shape else 0
    centre = size * (0.5 + rng.uniform(-translate, translate, (count, 2)))
    centre += is_mosaic[:, None] * zoom * size * rng.uniform(-0.5, 0.5, (count, 2))

    more = sampler.like(windows, 3 * count, rng)
    target, quarter = np.nonzero(is_mosaic[:, None] | (np.arange(4) == 0))
    source = np.concatenate([windows.images, more.images])[quarter * count + target]
    middle = np.concatenate([windows.centres, more.centres])[quarter * count + target].round()
    # A patch is larger than its window, so that zooming out shows more of the image and no border.
    least_zoom = (1 - amounts.scale) * math.exp(-amounts.stretch)
    reach = np.minimum(np.ceil(size / least_zoom).astype(int), _extent(cache.shape))
    # In a mosaic, the window lies in that corner of its patch which touches the centre.
    margin = np.where(is_mosaic[target, None], _INNER_CORNERS[quarter] // 2, 0.5) * (reach - size)
    corner = (middle - size / 2 - margin).clip(0, _extent(cache.shape) - reach).astype(int)
    image = (cache.frames[source] - np.tile(corner, 2)).clip(0, np.tile(reach, 2))
    inner = np.take_along_axis(image, _INNER_CORNERS[quarter], axis=1)
    anchor = np.where(is_mosaic[target, None], inner, middle - corner)
    return Patches(
        source=source,
        corner=corner,
        shape=Shape(*reach[::-1].tolist()),
        target=target,
        zoom=zoom[target],
        shift=centre[target] - zoom[target] * anchor,
    )


def _render(loader: DeviceLoader, patches: Patches, count: int, shape: Shape) -> Tensor:
    """With the padding grey taken as zero, an output is simply the sum of its patches."""
    grey = FILL / 255

    def read_at(axis: int) -> Tensor:
        centres = np.arange(_extent(shape)[axis]) + 0.5 - patches.shift[:, axis, None]
        length = patches.zoom[:, axis, None] * _extent(patches.shape)[axis]
        return loader.send(2 * centres / length - 1, torch.float32)

    x, y = read_at(0), read_at(1)
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), dim=-1)
    sources = loader.patches(patches.source, patches.corner, patches.shape).sub_(grey)
    placed = F.grid_sample(sources, grid, align_corners=False)
    outputs = torch.full((count, 3, *shape), grey, device=loader.device)
    return outputs.index_add_(0, loader.send(patches.target), placed).clamp_(0, 1)


def _move_boxes(cache: ImageCache, patches: Patches, shape: Shape) -> Floats:
    """Rows of (output image, label, left, top, right, bottom), image after image."""
    per_patch, size = [cache.boxes_of(source) for source in patches.source], _extent(shape)
    patch = np.arange(len(per_patch)).repeat([len(boxes) for boxes in per_patch])
    boxes = np.concatenate(per_patch)

    def placed(points: Floats) -> Floats:  # sorted, because a flip swaps them
        return np.sort(points * patches.zoom[patch, None] + patches.shift[patch, None], axis=1)

    corners = boxes[:, 1:].reshape(-1, 2, 2) - patches.corner[patch, None]
    visible = placed(corners.clip(0, _extent(patches.shape))).clip(0, size)
    whole, sides = np.ptp(placed(corners), axis=1), np.ptp(visible, axis=1)
    if shape == cache.shape:
        least = MIN_VISIBLE_SHARE * whole.prod(axis=1)
    else:  # A crop may lie wholly inside a large defect.
        least = MIN_VISIBLE_SHARE_IN_CROP * np.minimum(whole, size).prod(axis=1)
    enough_area = sides.prod(axis=1) > least
    no_sliver = (sides >= np.minimum(whole, MIN_VISIBLE_PIXELS)).all(axis=1)
    rows = np.column_stack([patches.target[patch], boxes[:, 0], visible.reshape(-1, 4)])
    return rows.compress(enough_area & no_sliver, axis=0)


def _extent(shape: Shape) -> Ints:
    """In the order of a point's coordinates."""
    return np.array([shape.width, shape.height])
