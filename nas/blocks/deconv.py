"""Detail-enhanced convolution, which both papers use in LSDECD.

Five branches make one 3×3 kernel, so it convolves once, in training too.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class DEConv(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        # The branches only hold and initialise weights; none is ever called.
        self.standard = nn.Conv2d(channels, channels, 3)
        self.central = nn.Conv2d(channels, channels, 3)
        self.angular = nn.Conv2d(channels, channels, 3)
        self.horizontal = nn.Conv1d(channels, channels, 3)
        self.vertical = nn.Conv1d(channels, channels, 3)

    def kernel(self) -> Tensor:
        central, angular = self.central.weight, self.angular.weight
        column, row = self.horizontal.weight, self.vertical.weight
        gap = torch.zeros_like(row)
        kernel: Tensor = (
            self.standard.weight
            + (central - F.pad(central.sum((2, 3), keepdim=True), (1, 1, 1, 1)))
            + (angular - _turned(angular))
            + torch.stack([column, gap, -column], dim=3)
            + torch.stack([row, gap, -row], dim=2)
        )
        return kernel

    def bias(self) -> Tensor:
        return torch.stack([branch.get_parameter("bias") for branch in self.children()]).sum(0)

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.kernel(), self.bias(), padding=1)

    def fold(self) -> nn.Conv2d:
        plain = nn.Conv2d(self.standard.in_channels, self.standard.out_channels, 3, padding=1)
        plain.weight, plain.bias = nn.Parameter(self.kernel()), nn.Parameter(self.bias())
        return plain


def _turned(kernel: Tensor) -> Tensor:
    """Its ring of taps, one place clockwise. A list of indices would be copied to the device."""
    a, b, c, d, centre, f, g, h, i = kernel.flatten(2).unbind(2)
    return torch.stack([d, a, b, g, centre, c, h, i, f], dim=2).reshape_as(kernel)
