"""Detail-enhanced convolution, which both papers use in LSDECD.

Five branches make one 3×3 kernel, so it convolves once, in training too.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# With the taps numbered 0 to 8 by rows: where each comes from when the ring turns clockwise.
_TURNED = [3, 0, 1, 6, 4, 2, 7, 8, 5]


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
            + (angular - angular.flatten(2)[..., _TURNED].unflatten(2, (3, 3)))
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
