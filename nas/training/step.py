"""One step of training. Nothing in it waits for the device, so a CUDA graph can hold it.

It is not compiled, since `torch.compile` takes minutes for each network and gains a CPU nothing. A
CPU never uses bfloat16: only some have it, so a run's result would depend on the machine.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..gpus.setup import memory_format
from ..models.detector import Detector
from .batch import Batch
from .device_loader import sent
from .ema import EMA
from .graphs import Capturer, Graphs
from .joined import joined
from .loss import loss_of, one_to_many_share
from .optim import BATCH_NORM_MOMENTUM, Schedule, make_optimizer

MAX_GRADIENT_NORM = 10.0
# From torch's 65,536, overflows would skip most of a short run's warm-up.
INITIAL_LOSS_SCALE = 64.0


class Step:
    def __init__(
        self, model: Detector, schedule: Schedule, *, half: bool, capturer: Capturer | None = None
    ) -> None:
        self.model, self._schedule, self._half = model, schedule, half
        self._device = device = next(model.parameters()).device
        self._layout = str(memory_format(device))
        self._loss = loss_of(model.head, schedule.settings).to(device)
        self._statistics = _joined_statistics(model)
        self.optimizer = make_optimizer(model, schedule.settings)
        self.average = EMA(model, schedule.settings)
        self.scaler = torch.GradScaler(device.type, INITIAL_LOSS_SCALE, enabled=half)
        self.total_loss = torch.zeros((), device=device)
        # A graph would freeze any number that is not in a tensor.
        self._numbers = torch.zeros(3 + len(self.optimizer.param_groups), device=device)
        self._norm_momentum, self._share, self._pull, *rates = self._numbers
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group |= {"lr": rate, "capturable": capturer is not None}
        self.graphs = Graphs(capturer)
        self._pending = 0  # batches whose gradients are not applied yet

    def __call__(self, batch: Batch, number: int) -> None:
        """Batches are numbered from the start of the run."""
        schedule = self._schedule
        epoch, index = divmod(number, schedule.batches_per_epoch)
        numbers = [
            schedule.norm_momentum(number),
            one_to_many_share(schedule.settings, epoch),
            self.average.pull,
            *schedule.rates(self.optimizer, number),
        ]
        self._numbers.copy_(sent(np.array(numbers), self._device, torch.float32))
        self.graphs.call(self._learn, *batch)
        self._pending += 1
        # An epoch ends on an update, so that a checkpoint need hold no gradients.
        if (
            self._pending >= schedule.accumulation(number)
            or index == schedule.batches_per_epoch - 1
        ):
            self.graphs.call(self._apply, schedule.momentum(number))
            self._pending, self.average.updates = 0, self.average.updates + 1

    def _learn(self, images: Tensor, targets: Tensor) -> None:
        before = self._statistics.clone()
        with torch.autocast(self._device.type, torch.float16, self._half, cache_enabled=False):
            output = self.model(images)
        loss = self._loss(output, targets, self._share)
        self.scaler.scale(loss).backward()
        self.total_loss.add_(loss.detach())
        # BatchNorm takes its momentum as a plain number, so its move is stretched afterwards.
        self._statistics.copy_(
            before.lerp_(self._statistics, self._norm_momentum / BATCH_NORM_MOMENTUM)
        )

    def _apply(self, momentum: float) -> None:
        """SGD takes its momentum as a plain number too, so this is captured after the warm-up."""
        groups = self.optimizer.param_groups
        for group in (each for each in groups if "momentum" in each):
            group["momentum"] = momentum
        if self._half:  # A capture that failed would have left it in the middle of a step.
            self.scaler._per_optimizer_states.clear()
        self.scaler.unscale_(self.optimizer)
        parameters = [each for group in groups for each in group["params"]]
        nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad(set_to_none=False)
        self.average.update(self._pull)

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return parts | {"updates": self.average.updates, "layout": self._layout}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        # They hold nothing learnt, and their rates must stay views of the numbers.
        groups = self.optimizer.param_groups
        for name, part in self._parts().items():
            # The optimiser's moments lie as the kernels do. In another layout, they start afresh.
            if part is not self.optimizer or state["layout"] == self._layout:
                part.load_state_dict(state[name])
        self.optimizer.param_groups, self.average.updates = groups, state["updates"]

    def _parts(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "average": self.average.model,
            "optimizer": self.optimizer,
            "scaler": self.scaler,
            **({"loss": self._loss} if self._loss.state_dict() else {}),
        }


def _joined_statistics(model: Detector) -> Tensor:
    norms = [each for each in model.modules() if isinstance(each, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = BATCH_NORM_MOMENTUM
    statistics = [b for each in norms for b in each.buffers() if b.is_floating_point()]
    return joined(statistics or [next(model.parameters()).new_zeros(1)])
