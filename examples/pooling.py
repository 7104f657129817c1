"""Try it: fmsd show yolo11n+atrous --plugin examples/pooling.py"""

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from fmsd.nas.api import pooling


@pooling("atrous")
class AtrousPyramid(nn.Module):
    """Gathers context with dilated convolutions, in the SPPF's place."""

    def __init__(self, c1: int, c2: int) -> None:
        super().__init__()
        self.views = nn.ModuleList(Conv(c1, c1, 3, g=c1, d=dilation) for dilation in (1, 2, 4))
        self.mix = Conv(3 * c1, c2)

    def forward(self, x: Tensor) -> Tensor:
        return self.mix(torch.cat([view(x) for view in self.views], 1))
