"""A head in the form of older Ultralytics releases, which most published heads have."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect


class MapsHead(Detect):
    """In training, the head inside gives a map for each level, with the boxes before the scores.

    It is only ever asked for those. Decoding is the stock head's.
    """

    def __init__(self, inner: Any, classes: int, channels: Sequence[int]) -> None:
        super().__init__(classes, getattr(inner, "reg_max", 16), ch=tuple(channels))
        self.cv2, self.cv3, self.inner = nn.ModuleList(), nn.ModuleList(), inner
        self.dfl = getattr(inner, "dfl", self.dfl)  # It is then counted once.

    @property
    def one2many(self) -> dict[str, Any]:
        """The convolutions of each branch, whether a level has its own or all share one."""

        def convolutions(own: nn.Module) -> list[list[nn.Module]]:
            branches = own if isinstance(own, nn.ModuleList) else [own]
            return [[m for m in each.modules() if isinstance(m, nn.Conv2d)] for each in branches]

        return {"box_head": convolutions(self.inner.cv2), "cls_head": convolutions(self.inner.cv3)}

    def forward_head(
        self, x: list[Tensor], box_head: Any = None, cls_head: Any = None
    ) -> dict[str, Any]:
        self.inner.training = True  # Its layers keep their own mode.
        cells = torch.cat([each.flatten(2) for each in self.inner(list(x))], 2)
        return {"boxes": cells[:, : -self.nc], "scores": cells[:, -self.nc :], "feats": x}
