"""The exponential moving average of the weights, as the stock trainer has it."""

import copy
import math
from itertools import chain

import torch
from torch import Tensor, nn

from ...search_spaces.settings import Settings
from ..models.detector import Detector
from .joined import joined_alike


class EMA:
    """A copy of the model that trails it: closely at first, then with a longer memory."""

    def __init__(self, model: Detector, settings: Settings) -> None:
        self.model = copy.deepcopy(model).eval().requires_grad_(False)
        self.updates = 0
        self._decay, self._tau = settings.ema_decay, settings.ema_tau
        self._pairs = joined_alike(_float_tensors(self.model), _float_tensors(model))

    @property
    def pull(self) -> float:
        """How far the next update moves it toward the model."""
        return 1 - self._decay * (1 - math.exp(-(self.updates + 1) / self._tau))

    def update(self, pull: Tensor) -> None:
        for averaged, live in self._pairs:
            averaged.lerp_(live, pull)

    def is_finite(self) -> bool:
        return bool(torch.stack([each.isfinite().all() for each, _ in self._pairs]).all())


def _float_tensors(model: nn.Module) -> list[Tensor]:
    return [each for each in chain(model.parameters(), model.buffers()) if each.is_floating_point()]
