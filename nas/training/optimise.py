"""The optimiser, its schedule and the weights' moving average, as the stock trainer has them."""

import copy
import math
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor, nn

from ...search_spaces.recipe import Settings
from ..model.detector import Detector


def make_optimizer(model: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    """Only kernels decay: biases, norms, per-level scales and a learned den do not."""
    trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
    biases = [trained.pop(name) for name in list(trained) if name.endswith(".bias")]
    kernels = [each for each in trained.values() if each.ndim > 1]
    gains = [each for each in trained.values() if each.ndim <= 1]
    # The loss is summed over a step's images, so decay keeps in proportion with their number.
    decay = settings.weight_decay * settings.batch * full_accumulation(settings) / settings.nbs
    groups = [
        {"params": kernels, "weight_decay": decay, "warmup_lr": 0.0},
        {"params": gains, "weight_decay": 0.0, "warmup_lr": 0.0},
        {"params": biases, "weight_decay": 0.0, "warmup_lr": settings.warmup_bias_lr},
    ]
    if settings.optimizer == "AdamW":
        return torch.optim.AdamW(groups, settings.lr0, (settings.momentum, 0.999), fused=True)
    # Fused, its momentum is left uninitialised if mixed precision skips the first step.
    fused = kernels[0].is_cpu or None
    return torch.optim.SGD(groups, settings.lr0, settings.momentum, nesterov=True, fused=fused)


def full_accumulation(settings: Settings) -> int:
    return max(round(settings.nbs / settings.batch), 1)


@dataclass(frozen=True)
class Schedule:
    """A function of the batch's number alone, counted from the start of the run."""

    settings: Settings
    batches_per_epoch: int

    def accumulation(self, batch: int) -> int:
        """How many batches make one optimiser step."""
        return round(self._warming(batch, 1, full_accumulation(self.settings)))

    def apply(self, optimizer: torch.optim.Optimizer, batch: int) -> None:
        settings = self.settings
        progress = batch // self.batches_per_epoch / settings.epochs
        decayed = (1 - math.cos(math.pi * progress)) / 2 if settings.cos_lr else progress
        rate = settings.lr0 * (1 - decayed * (1 - settings.lrf))
        for group in optimizer.param_groups:
            group["lr"] = self._warming(batch, group["warmup_lr"], rate)
            if "momentum" in group:
                group["momentum"] = self._warming(
                    batch, settings.warmup_momentum, settings.momentum
                )

    def _warming(self, batch: int, start: float, end: float) -> float:
        epochs = min(self.settings.warmup_epochs, self.settings.epochs - 1)
        length = round(epochs * self.batches_per_epoch)
        return end if batch >= length else start + (end - start) * batch / length


class MovingAverage:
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
