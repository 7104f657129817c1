"""LSCD and LSDECD: heads whose convolutions are shared by all levels.

Decoding, DFL and the loss are the stock head's.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect

from .deconv import DEConv

CHANNELS = 64
NORM_GROUPS = 16


def _normed(conv: nn.Module) -> nn.Sequential:
    return nn.Sequential(conv, nn.GroupNorm(NORM_GROUPS, CHANNELS), nn.SiLU())


class LSCD(Detect):
    def __init__(self, nc: int, ch: Sequence[int]) -> None:
        super().__init__(nc, ch=tuple(ch))
        self.register_module("cv2", None)  # the stock branches, one for each level
        self.register_module("cv3", None)
        self.stems = nn.ModuleList(_normed(nn.Conv2d(c, CHANNELS, 1, bias=False)) for c in ch)
        self.shared = nn.Sequential(_normed(self.shared_conv()), _normed(self.shared_conv()))
        self.box = nn.Conv2d(CHANNELS, 4 * self.reg_max, 1)
        self.score = nn.Conv2d(CHANNELS, nc, 1)
        self.scales = nn.Parameter(torch.ones(len(ch)))

    @staticmethod
    def shared_conv() -> nn.Module:
        return nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1, bias=False)

    def forward_head(
        self, x: list[Tensor], box_head: nn.Module | None = None, cls_head: nn.Module | None = None
    ) -> dict[str, Any]:
        levels = [self.shared(stem(level)) for stem, level in zip(self.stems, x, strict=True)]
        boxes = [self.box(level).flatten(2) * self.scales[i] for i, level in enumerate(levels)]
        scores = [self.score(level).flatten(2) for level in levels]
        return {"boxes": torch.cat(boxes, dim=2), "scores": torch.cat(scores, dim=2), "feats": x}

    def bias_init(self) -> None:
        """The stock priors of the middle level: five objects in a 640-pixel image."""
        prior = 5 / self.nc / (640 / median(self.stride.tolist())) ** 2
        nn.init.constant_(self.box.get_parameter("bias"), 2.0)
        nn.init.constant_(self.score.get_parameter("bias"), math.log(prior))


class LSDECD(LSCD):
    @staticmethod
    def shared_conv() -> nn.Module:
        return DEConv(CHANNELS)
