"""Try it: fmsd show yolo11n+spd --plugin examples/downsampler.py"""

from torch import nn
from ultralytics.nn.modules import Conv

from fmsd.nas.api import downsampler


@downsampler("spd")
class SpaceToDepth(nn.Sequential):
    """Moves each 2×2 patch into the channels, so that no pixel is skipped."""

    def __init__(self, c1: int, c2: int) -> None:
        super().__init__(nn.PixelUnshuffle(2), Conv(4 * c1, c2))
