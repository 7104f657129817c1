"""Many small tensors in one piece of memory, so that one operation changes them all."""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

# In values. cuDNN reads some tensors in blocks, and fails if one starts off their grid.
ALIGNMENT = 16


def joined(tensors: Sequence[Tensor], alignment: int = ALIGNMENT) -> Tensor:
    """They become views of it. Their gradients, if they need any, become views of its own."""
    rooms = (math.ceil(each.numel() / alignment) * alignment for each in tensors)
    *starts, end = accumulate(rooms, initial=0)
    values = tensors[0].new_zeros(end)
    values.grad = torch.zeros_like(values) if tensors[0].requires_grad else None
    for each, start in zip(tensors, starts, strict=True):
        each.data = values.as_strided(each.shape, each.stride(), start).copy_(each.data)
        if values.grad is not None:
            each.grad = values.grad.as_strided(each.shape, each.stride(), start)
    return values


def stacked(kernels: Sequence[Tensor]) -> Tensor:
    """Kernels of one shape, joined as a stack of matrices with a row for each output channel."""
    values = joined(kernels, alignment=1)
    assert values.grad is not None
    stack = values.view(len(kernels), len(kernels[0]), -1)
    stack.grad = values.grad.view_as(stack)
    return stack


def joined_alike(
    copies: Sequence[Tensor], originals: Sequence[Tensor]
) -> list[tuple[Tensor, Tensor]]:
    """Join the copies as their originals are joined. Returns each whole copy, with its original."""
    wholes: dict[torch.UntypedStorage, tuple[Tensor, Tensor]] = {}
    for copy, original in zip(copies, originals, strict=True):
        if (storage := original.untyped_storage()) not in wholes:
            whole = original.detach().as_strided([storage.nbytes() // original.itemsize], [1], 0)
            wholes[storage] = whole.clone(), whole
        place = original.shape, original.stride(), original.storage_offset()
        copy.data = wholes[storage][0].as_strided(*place)
    return list(wholes.values())
