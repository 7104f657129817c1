"""Spatially re-weighted convolution, from FMSD-YOLO12.

The kernel is W ⊙ Φ, with Φ = outer(a, a) and a = (den, 1, den). BatchNorm and SiLU stay, so den = 1
is the plain convolution.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import Bottleneck, Conv

from ...search_spaces.registry import learnable_values

LEARN = "learn"
LEARNED_DEN_START = float(learnable_values()["den"].default or 1)


class Mask(nn.Module):
    """Φ, shared by the convolutions of one stage."""

    den: Tensor

    def __init__(self, den: float, *, learn: bool = False) -> None:
        super().__init__()
        if learn:
            self.den = nn.Parameter(torch.tensor(den))
        else:
            self.register_buffer("den", torch.tensor(den), persistent=False)

    @property
    def learned_value(self) -> float | None:
        return self.den.item() if isinstance(self.den, nn.Parameter) else None

    def forward(self) -> Tensor:
        side = torch.stack([self.den, torch.ones_like(self.den), self.den])
        return torch.outer(side, side)


class SRConv(nn.Conv2d):
    def __init__(self, in_channels: int, out_channels: int, mask: Mask) -> None:
        super().__init__(in_channels, out_channels, 3, padding=1, bias=False)
        self.mask = mask

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight * self.mask(), padding=1)

    def fold(self) -> nn.Conv2d:
        plain = nn.Conv2d(self.in_channels, self.out_channels, 3, padding=1, bias=False)
        plain.weight = nn.Parameter(self.weight * self.mask())
        return plain


def reweight(bottlenecks: Sequence[Bottleneck], den: str) -> None:
    """Put SR into their plain 3×3 convolutions. In most bases, each has two."""
    mask = Mask(LEARNED_DEN_START if den == LEARN else float(den), learn=den == LEARN)
    for unit in (unit for bottleneck in bottlenecks for unit in (bottleneck.cv1, bottleneck.cv2)):
        if isinstance(unit, Conv) and unit.conv.kernel_size == (3, 3):
            unit.conv = SRConv(unit.conv.in_channels, unit.conv.out_channels, mask)
