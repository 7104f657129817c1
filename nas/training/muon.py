"""Muon: momentum whose update is made orthogonal, so that rare directions learn as fast as any."""

import math
from typing import Any

import torch
from torch import Tensor

_STEPS = 4
_LARGEST_WHOLE, _BAND = 64, 32  # rows
_A, _B, _C = 3.4445, -4.7750, 2.0315  # Jordan's polynomial for the Newton–Schulz steps
_ADAM_RMS = 0.2  # Updates are scaled to the size of AdamW's, so that one rate suits both.


class Muon(torch.optim.AdamW):
    """A group marked `orthogonal` holds stacks of matrices. AdamW takes all the others."""

    def __init__(self, groups: list[dict[str, Any]], lr: float, momentum: float) -> None:
        super().__init__(groups, lr, (momentum, 0.999), fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        groups = self.param_groups
        for group in (each for each in groups if each.get("orthogonal")):
            for stack in group["params"]:
                self._update(stack, group["lr"], group["betas"][0], group["weight_decay"])
        self.param_groups = [each for each in groups if not each.get("orthogonal")]
        try:
            super().step()
        finally:
            self.param_groups = groups

    def _update(self, stack: Tensor, rate: Tensor, momentum: float, decay: float) -> None:
        assert stack.grad is not None
        if not (state := self.state[stack]):
            state |= {"step": torch.zeros(()), "exp_avg": torch.zeros_like(stack)}
        share: Any = 1 - momentum
        # The loss scaler leaves it to the optimiser to skip a step that overflowed.
        if (overflows := getattr(self, "found_inf", None)) is not None:
            stack.grad.masked_fill_(overflows > 0, 0)
            rate, share = rate * (overflows == 0), share * (overflows == 0)
        state["exp_avg"].lerp_(stack.grad, share)
        nesterov = stack.grad.lerp(state["exp_avg"], momentum)
        update = orthogonalised(_in_bands(nesterov))
        scale = _ADAM_RMS * math.sqrt(max(update.shape[1:]))
        stack.mul_(1 - rate * decay).addcmul_(update.reshape_as(stack), rate, value=-scale)


def _in_bands(stack: Tensor) -> Tensor:
    """A large matrix as bands of rows. Whole, it would take as long as the backward pass."""
    _, rows, columns = stack.shape
    if min(rows, columns) <= _LARGEST_WHOLE:
        return stack
    return stack.view(-1, math.gcd(rows, _BAND), columns)


def orthogonalised(stack: Tensor) -> Tensor:
    """Each matrix with its singular values moved to about 1."""
    if stack.shape[1] > stack.shape[2]:
        return orthogonalised(stack.mT).mT
    stack = stack / (torch.linalg.matrix_norm(stack, keepdim=True) + 1e-7)
    for _ in range(_STEPS):
        gram = stack @ stack.mT
        factor = torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C)
        stack = torch.baddbmm(stack, factor, stack, beta=_A)
    return stack
