"""Try it: fmsd show yolo11n+partial@p4,p5 --plugin examples/stage.py"""

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from fmsd.nas.api import stage


@stage("partial")
class PartialStage(nn.Module):
    """Convolves a quarter of the channels, and then mixes them all."""

    def __init__(self, c1: int, c2: int, n: int) -> None:
        super().__init__()
        self.part = c2 // 4
        self.enter, self.mix = Conv(c1, c2), Conv(c2, c2)
        self.convs = nn.Sequential(*(Conv(self.part, self.part, 3) for _ in range(n)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.enter(x)
        return x + self.mix(torch.cat([self.convs(x[:, : self.part]), x[:, self.part :]], 1))
