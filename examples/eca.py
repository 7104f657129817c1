"""Try it: fmsd show yolo11n+eca@after-p5 --plugin examples/eca.py"""

from torch import Tensor, nn

from fmsd.nas.api import block


@block("eca")
class ECA(nn.Module):
    """Efficient channel attention: each channel is gated by its neighbours' means."""

    def __init__(self, channels: int, kernel: int = 3) -> None:  # eca:5 makes the kernel 5
        super().__init__()
        self.mix = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        means = x.mean(dim=(2, 3))
        gates = self.mix(means[:, None])[:, 0].sigmoid()
        return x * gates[:, :, None, None]
