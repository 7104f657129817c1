"""Try it: fmsd show yolo11n+slim --plugin examples/head.py"""

from torch import nn
from ultralytics.nn.modules import Conv, Detect, DWConv

from fmsd.nas.api import head


@head("slim")
class SlimHead(Detect):
    """The stock head, with depthwise convolutions in its box branches too."""

    def __init__(self, nc: int, ch: tuple[int, ...]) -> None:
        super().__init__(nc, ch=ch)
        self.cv2 = nn.ModuleList(
            nn.Sequential(DWConv(c, c, 3), Conv(c, 64), nn.Conv2d(64, 4 * self.reg_max, 1))
            for c in ch
        )
