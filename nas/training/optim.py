"""The optimiser and its schedule, as the stock trainer has them."""

import math
from dataclasses import dataclass

import torch
from torch import nn

from ...search_spaces.recipe import Settings


def make_optimizer(model: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    """Only kernels decay: biases, norms, per-level scales and learned values do not."""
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
