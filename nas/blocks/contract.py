"""What a user's block must do, checked on a copy of it."""

import copy

import torch
from torch import nn

from .fusing import fuse_within

_TRIAL_SIZES = ((20, 20), (5, 7))


@torch.no_grad()
def check_block(module: nn.Module, channels: int) -> None:
    name, trial = type(module).__name__, nn.Sequential(copy.deepcopy(module)).eval()
    fuse_within(fused := copy.deepcopy(trial))
    for size in _TRIAL_SIZES:
        given = torch.rand(2, channels, *size)
        returned = trial(given.clone())
        if getattr(returned, "shape", None) != given.shape:
            found = tuple(returned.shape) if torch.is_tensor(returned) else type(returned).__name__
            raise ValueError(f"{name} must keep the shape {tuple(given.shape)}, not {found}")
        if not torch.allclose(fused(given), returned, rtol=1e-3, atol=1e-3):
            raise ValueError(f"{name} must give the same output in eval mode, folded or not")
