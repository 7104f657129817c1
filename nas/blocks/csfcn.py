"""Context (CFC) and spatial (SFC) feature calibration, from FMSD-YOLO12.

CFC's first convolution is 3×3. The paper's prose says 1×1, but only 3×3 gives its parameter counts.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import Conv

CONTEXT_GRIDS = (6, 3, 2, 1)
OFFSET_GROUPS = 2


class ZeroConv(nn.Conv2d):
    """A 3×3 convolution that starts at zero, so that the correction it predicts starts as none."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 3, padding=1, bias=False)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)


class CFC(nn.Module):
    """Lets each position of a deep map attend to pooled context. Halves the channels."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.out_channels = channels = in_channels // 2
        self.reduce = Conv(in_channels, channels, 3)
        self.query = nn.Conv2d(channels, 32, 1)
        self.key = nn.Conv2d(channels, 32, 1)
        self.value = nn.Conv2d(channels, channels, 1)
        self.refine = nn.Sequential(Conv(channels, 16, 1), ZeroConv(16, channels), nn.Tanh())

    def forward(self, p5: Tensor) -> Tensor:
        x: Tensor = self.reduce(p5)
        pooled = [pool(x, grid).flatten(2) for grid in CONTEXT_GRIDS]
        tokens = torch.cat(pooled, dim=2).unsqueeze(3)
        queries, keys = self.query(x).flatten(2).transpose(1, 2), self.key(tokens).flatten(2)
        attention = (queries @ keys).softmax(dim=-1).transpose(1, 2)
        context: Tensor = (self.value(tokens).flatten(2) @ attention).reshape(x.shape)
        modulation: Tensor = self.refine(context)
        return x + context * (1 + modulation)


class SFC(nn.Module):
    """Fuses a fine map with a deep one, after shifting and gating each so that they line up."""

    def __init__(self, channels: int, deep_channels: int) -> None:
        super().__init__()
        self.shallow = Conv(channels, channels, 3)
        self.deep = Conv(deep_channels, channels, 3)
        self.align = nn.Sequential(
            Conv(2 * channels, channels, 1), ZeroConv(channels, 4 * OFFSET_GROUPS + 2)
        )

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        shallow = self.shallow(maps[0])
        deep = F.interpolate(
            self.deep(maps[1]), shallow.shape[2:], mode="bilinear", align_corners=True
        )
        alignment: Tensor = self.align(torch.cat([shallow, deep], dim=1))
        shallow_offsets, deep_offsets, gates = alignment.split(2 * OFFSET_GROUPS, dim=1)
        shallow_gate, deep_gate = (1 + gates.tanh()).chunk(2, dim=1)
        shallow, deep = resample(shallow, shallow_offsets), resample(deep, deep_offsets)
        fused: Tensor = shallow * shallow_gate + deep * deep_gate
        return fused


def pool(features: Tensor, grid: int) -> Tensor:
    if not torch.onnx.is_in_onnx_export():
        return F.adaptive_avg_pool2d(features, grid)
    # ONNX has no pooling into windows of uneven size, but that is two products with constants.
    height, width = map(int, features.shape[2:])
    return _window_means(height, grid) @ features @ _window_means(width, grid).t()


def _window_means(length: int, windows: int) -> Tensor:
    ends = np.arange(windows + 1)[:, None] * length / windows
    inside = (np.floor(ends[:-1]) <= np.arange(length)) & (np.arange(length) < np.ceil(ends[1:]))
    return torch.tensor(inside / inside.sum(axis=1, keepdims=True), dtype=torch.float32)


def resample(features: Tensor, offsets: Tensor) -> Tensor:
    """Read each group of channels at its own position plus an (x, y) offset in pixels."""
    batch, _, height, width = features.shape
    # In half precision, positions on a large map would be off by a visible part of a pixel.
    dx, dy = offsets.float().reshape(batch * OFFSET_GROUPS, 2, height, width).unbind(1)
    x = torch.arange(width, device=features.device) + dx
    y = torch.arange(height, device=features.device).unsqueeze(1) + dy
    grid = torch.stack([2 * x / (width - 1) - 1, 2 * y / (height - 1) - 1], dim=-1)
    groups = features.float().reshape(batch * OFFSET_GROUPS, -1, height, width)
    return F.grid_sample(groups, grid, align_corners=True).reshape(features.shape).type_as(features)
