"""YOLOX-Nano's blocks, in which every 3×3 convolution is depthwise separable."""

from torch import Tensor, nn
from ultralytics.nn.modules import C3, Conv


class SeparableConv(nn.Sequential):
    def __init__(self, c1: int, c2: int, k: int = 3, s: int = 1) -> None:
        super().__init__(Conv(c1, c1, k, s, g=c1), Conv(c1, c2, 1))


class SeparableC3(C3):
    def __init__(self, c1: int, c2: int, n: int = 1, shortcut: bool = True) -> None:
        super().__init__(c1, c2, n, shortcut)
        self.m = nn.Sequential(*(_SeparableBottleneck(c2 // 2, shortcut) for _ in range(n)))


class _SeparableBottleneck(nn.Module):
    def __init__(self, channels: int, shortcut: bool) -> None:
        super().__init__()
        self.branch = nn.Sequential(Conv(channels, channels, 1), SeparableConv(channels, channels))
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.branch(x)
        return x + output if self.shortcut else output
