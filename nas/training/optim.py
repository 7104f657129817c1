"""The optimiser and its schedule. SGD and AdamW are as the stock trainer has them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from ...search_spaces.settings import Settings
from ..families.head import FamilyHead
from ..models.detector import Detector
from ..models.priors import last_layers
from .joined import joined, stacked
from .muon import Muon

BATCH_NORM_MOMENTUM = 0.03


class _Role(Enum):
    MATRIX = auto()  # a kernel that Muon takes
    KERNEL = auto()
    GAIN = auto()
    BIAS = auto()


def make_optimizer(model: Detector, settings: Settings) -> torch.optim.Optimizer:
    """Only kernels decay: biases, norms, per-level scales and learned values do not.

    The optimiser gets a few large tensors, of which the model's parameters become views.
    """
    pretrained = {p for stage in model.pretrained_stages.values() for p in stage.parameters()}
    matrices = _matrices(model) if settings.optimizer == "Muon" else set()
    is_slowed = isinstance(model.head, FamilyHead) and settings.optimizer != "SGD"
    shares = dict.fromkeys(model.head.parameters(), model.head.rate_share) if is_slowed else {}
    shares |= dict.fromkeys(pretrained, settings.backbone_lr)
    members: dict[tuple[_Role, float | None], list[Tensor]] = defaultdict(list)
    for name, each in model.named_parameters():
        if each.requires_grad:
            members[_role(name, each, matrices), shares.get(each)].append(each)
    # The loss is summed over a step's images, so decay keeps in proportion with their number.
    decay = settings.weight_decay * settings.batch * full_accumulation(settings) / settings.nbs
    groups: list[dict[str, Any]] = [
        {
            "params": _stacks(own) if role is _Role.MATRIX else [joined(own)],
            "orthogonal": role is _Role.MATRIX,
            "weight_decay": decay if role in (_Role.MATRIX, _Role.KERNEL) else 0.0,
            "warmup_lr": settings.warmup_bias_lr if role is _Role.BIAS else 0.0,
            "share": share or 1.0,
        }
        for (role, share), own in members.items()
    ]
    if settings.optimizer == "Muon":
        return Muon(groups, settings.lr0, settings.momentum)
    if settings.optimizer == "AdamW":
        return torch.optim.AdamW(groups, settings.lr0, (settings.momentum, 0.999), fused=True)
    optimizer = torch.optim.SGD(groups, settings.lr0, settings.momentum, nesterov=True, fused=True)
    # Its momentum would be left uninitialised if mixed precision skipped the first step.
    for values in chain(*(group["params"] for group in groups)):
        optimizer.state[values]["momentum_buffer"] = torch.zeros_like(values)
    return optimizer


def _role(name: str, parameter: Tensor, matrices: set[Tensor]) -> _Role:
    if name.endswith(".bias"):
        return _Role.BIAS
    if parameter.ndim <= 1:
        return _Role.GAIN
    return _Role.MATRIX if parameter in matrices else _Role.KERNEL


def _matrices(model: Detector) -> set[Tensor]:
    """All kernels but the first layer's, the head's last ones and the depthwise ones."""
    convs = [each for each in model.modules() if isinstance(each, nn.Conv1d | nn.Conv2d)]
    last = set(chain(*last_layers(model.head)))
    if isinstance(model.head, FamilyHead):
        last = {each for each in model.head.modules() if getattr(each, "bias", None) is not None}
    return {each.weight for each in convs[1:] if each.groups == 1 and each not in last}


def _stacks(kernels: Sequence[Tensor]) -> list[Tensor]:
    by_shape: dict[tuple[int, int], list[Tensor]] = defaultdict(list)
    for each in kernels:
        by_shape[len(each), each[0].numel()].append(each)
    return list(map(stacked, by_shape.values()))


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

    def momentum(self, batch: int) -> float:
        """Only SGD's warms up."""
        settings = self.settings
        start = settings.warmup_momentum if settings.optimizer == "SGD" else settings.momentum
        return self._warming(batch, start, settings.momentum)

    def norm_momentum(self, batch: int) -> float:
        """The first batches replace BatchNorm's initial statistics instead of diluting them.

        Otherwise those swamp the real ones, and validation reads zero, for over a hundred batches.
        """
        return max(BATCH_NORM_MOMENTUM, 10 / (batch + 10))

    def rates(self, optimizer: torch.optim.Optimizer, batch: int) -> list[float]:
        """For each of its groups."""
        settings = self.settings
        epochs = batch / self.batches_per_epoch
        # The stock trainer lowers the rate once an epoch. A run counted in steps does so each step.
        progress = (epochs if settings.steps_per_epoch else math.floor(epochs)) / settings.epochs
        decayed = (1 - math.cos(math.pi * progress)) / 2 if settings.cos_lr else progress
        rate = settings.lr0 * (1 - decayed * (1 - settings.lrf))
        groups = optimizer.param_groups
        return [self._warming(batch, each["warmup_lr"], rate) * each["share"] for each in groups]

    def _warming(self, batch: int, start: float, end: float) -> float:
        longest = self.settings.epochs - (0.5 if self.settings.steps_per_epoch else 1)
        epochs = min(self.settings.warmup_epochs, longest)
        length = round(epochs * self.batches_per_epoch)
        return end if batch >= length else start + (end - start) * batch / length
