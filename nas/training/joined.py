"""Many small tensors in one piece of memory, so that one operation changes them all."""

from collections.abc import Sequence

import torch
from torch import Tensor


def joined(tensors: Sequence[Tensor], *shape: int) -> Tensor:
    """They become views of it. Their gradients, if they need any, become views of its own."""
    values, start = tensors[0].new_empty(sum(each.numel() for each in tensors)).view(shape), 0
    values.grad = torch.zeros_like(values) if tensors[0].requires_grad else None
    for each in tensors:
        each.data = values.as_strided(each.shape, each.stride(), start).copy_(each.data)
        if values.grad is not None:
            each.grad = values.grad.as_strided(each.shape, each.stride(), start)
        start += each.numel()
    return values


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
