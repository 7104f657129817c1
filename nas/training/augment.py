"""Mosaic, scale, translation, flips and HSV, on whole batches on the training device.

Each source image is a tile, placed in its output by one zoom and one shift along each axis. The
same two numbers move its pixels and its boxes. Draws and boxes stay in NumPy, so the device is
never waited for and a seed gives the same batches on every device.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...results.metrics.matching import Floats, Ints
from ...results.store.records import Subset
from ...search_spaces.recipe import Settings
from ..data.cache import ImageCache
from ..data.letterbox import FILL
from .device_loader import DeviceLoader

# A box is dropped once the edge of the output has cut it down to less than this.
MIN_VISIBLE_SHARE = 0.1
MIN_VISIBLE_PIXELS = 2

# For each quarter of a mosaic, the corner of its image's frame that touches the centre.
_INNER_CORNERS = np.array([(2, 3), (0, 3), (2, 1), (0, 1)])


@dataclass(frozen=True, kw_only=True)
class Tiles:
    """A point p of cached image `source` lands at `zoom * p + shift` in output image `target`."""

    source: Ints
    target: Ints
    zoom: Floats
    shift: Floats


def training_batch(
    loader: DeviceLoader,
    images: Ints,
    settings: Settings,
    rng: np.random.Generator,
    *,
    mosaic: bool,
) -> dict[str, Tensor]:
    """Augmented images and their boxes, in the form that Ultralytics' losses take."""
    tiles = _lay_out(loader.cache, images, settings, rng, settings.mosaic if mosaic else 0)
    pixels = _render(loader, tiles, len(images))
    gains = np.array([settings.hsv_h, settings.hsv_s, settings.hsv_v])
    if gains.any():
        changes = rng.uniform(-1, 1, (len(images), 3)) * gains
        pixels = shift_hsv(pixels, loader.send(changes, torch.float32))
    boxes = loader.send(_move_boxes(loader.cache, tiles), torch.float32)
    return {
        "img": pixels.contiguous(memory_format=torch.channels_last),
        "batch_idx": boxes[:, 0],
        "cls": boxes[:, 1],
        "bboxes": boxes[:, 2:],
    }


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


def _lay_out(
    cache: ImageCache, images: Ints, settings: Settings, rng: np.random.Generator, mosaic: float
) -> Tiles:
    count, size = len(images), _extent(cache)
    is_mosaic = rng.random(count) < mosaic
    zoom = rng.uniform(1 - settings.scale, 1 + settings.scale, (count, 1))
    zoom = zoom * np.where(rng.random((count, 2)) < [settings.fliplr, settings.flipud], -1, 1)
    centre = size * (0.5 + rng.uniform(-settings.translate, settings.translate, (count, 2)))
    centre += is_mosaic[:, None] * zoom * size * rng.uniform(-0.5, 0.5, (count, 2))

    sources = np.column_stack([images, rng.choice(cache.subsets[Subset.TRAIN], (count, 3))])
    target, quarter = np.nonzero(is_mosaic[:, None] | (np.arange(4) == 0))
    source = sources[target, quarter]
    corner = cache.frames[source[:, None], _INNER_CORNERS[quarter]]
    anchor = np.where(is_mosaic[target, None], corner, size / 2)
    return Tiles(
        source=source,
        target=target,
        zoom=zoom[target],
        shift=centre[target] - zoom[target] * anchor,
    )


def _render(loader: DeviceLoader, tiles: Tiles, count: int) -> Tensor:
    """With the padding grey taken as zero, an output is simply the sum of its tiles."""
    shape, grey = loader.cache.shape, FILL / 255

    def read_at(axis: int, length: int) -> Tensor:
        centres = (np.arange(length) + 0.5 - tiles.shift[:, axis, None]) / tiles.zoom[:, axis, None]
        return loader.send(2 * centres / length - 1, torch.float32)

    x, y = read_at(0, shape.width), read_at(1, shape.height)
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), dim=-1)
    sources = loader.images(tiles.source) - grey
    placed = F.grid_sample(sources, grid, align_corners=False)
    outputs = torch.full((count, 3, *shape), grey, device=loader.device)
    return outputs.index_add_(0, loader.send(tiles.target), placed).clamp_(0, 1)


def _move_boxes(cache: ImageCache, tiles: Tiles) -> Floats:
    """Rows of (output image, label, centre x, centre y, width, height), as fractions."""
    per_tile = [cache.boxes_of(source) for source in tiles.source]
    tile = np.arange(len(per_tile)).repeat([len(boxes) for boxes in per_tile])
    boxes = np.concatenate(per_tile)
    corners = boxes[:, 1:].reshape(-1, 2, 2) * tiles.zoom[tile, None] + tiles.shift[tile, None]
    corners.sort(axis=1)  # a flip swaps them
    visible = corners.clip(0, _extent(cache))
    whole, sides = corners[:, 1] - corners[:, 0], visible[:, 1] - visible[:, 0]
    enough_area = sides.prod(axis=1) > MIN_VISIBLE_SHARE * whole.prod(axis=1)
    no_sliver = (sides >= np.minimum(whole, MIN_VISIBLE_PIXELS)).all(axis=1)
    fractions = np.column_stack([visible.mean(axis=1), sides]) / np.tile(_extent(cache), 2)
    rows = np.column_stack([tiles.target[tile], boxes[:, 0], fractions])
    return rows.compress(enough_area & no_sliver, axis=0)


def _extent(cache: ImageCache) -> Ints:
    """In the order of a point's coordinates."""
    return np.array([cache.shape.width, cache.shape.height])
