"""The exponential moving average of the weights, as the stock trainer has it."""

import copy
import math
from itertools import chain

import torch
from torch import Tensor, nn

from ...search_spaces.settings import Settings
from ..models.detector import Detector


class EMA:
    """A copy of the model that trails it: closely at first, then with a longer memory."""

    def __init__(self, model: Detector, settings: Settings) -> None:
        self.model = copy.deepcopy(model).eval().requires_grad_(False)
        self.updates = 0
        self._decay, self._tau = settings.ema_decay, settings.ema_tau
        self._averaged, self._live = _float_tensors(self.model), _float_tensors(model)

    @torch.no_grad()
    def update(self) -> None:
        self.updates += 1
        decay = self._decay * (1 - math.exp(-self.updates / self._tau))
        torch._foreach_lerp_(self._averaged, self._live, 1 - decay)

    def is_finite(self) -> bool:
        return bool(torch.stack([each.isfinite().all() for each in self._averaged]).all())


def _float_tensors(model: nn.Module) -> list[Tensor]:
    return [each for each in chain(model.parameters(), model.buffers()) if each.is_floating_point()]
