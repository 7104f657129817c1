"""The Star block and its context anchor attention (CAA), from SCD-YOLO."""

from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import Conv

EXPANSION = 3


class ContextAnchorAttention(nn.Module):
    """Gates each position by its surroundings, gathered along an 11-pixel row and column."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            # With its own padding, AvgPool2d gets a wrong gradient on CUDA in channels-last layout.
            nn.Sequential(nn.ZeroPad2d(3), nn.AvgPool2d(7, stride=1)),
            Conv(channels, channels, 1),
            nn.Conv2d(channels, channels, (1, 11), padding=(0, 5), groups=channels),
            nn.Conv2d(channels, channels, (11, 1), padding=(5, 0), groups=channels),
            Conv(channels, channels, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.gate(x)
        return x * gate.sigmoid()


class Star(nn.Module):
    """A residual block that multiplies two widened views of its input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = EXPANSION * channels
        self.gather = Conv(channels, channels, 7, g=channels, act=False)
        self.gate = nn.Conv2d(channels, wide, 1)
        self.value = nn.Conv2d(channels, wide, 1)
        self.attention: nn.Module = nn.Identity()
        self.narrow = Conv(wide, channels, 1, act=False)
        self.spread = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)

    def forward(self, x: Tensor) -> Tensor:
        gathered = self.gather(x)
        star = F.relu6(self.gate(gathered)) * self.value(gathered)
        residual: Tensor = self.spread(self.narrow(self.attention(star)))
        return x + residual


class StarCAA(Star):
    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.attention = ContextAnchorAttention(EXPANSION * channels)
