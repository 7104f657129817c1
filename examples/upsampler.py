"""Try it: fmsd show yolo11n+subpixel --plugin examples/upsampler.py"""

from torch import nn
from ultralytics.nn.modules import Conv

from fmsd.nas.api import upsampler


@upsampler("subpixel")
class SubPixel(nn.Sequential):
    """Learns four values for each cell, and lays them out as 2×2."""

    def __init__(self, channels: int) -> None:
        super().__init__(Conv(channels, 4 * channels, 3, g=channels), nn.PixelShuffle(2))
