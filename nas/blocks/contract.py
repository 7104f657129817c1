"""What a user's component of each kind must do, checked on a copy of it."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect

from ...search_spaces.components import Kind
from ...search_spaces.files import as_list
from ..models.priors import last_layers
from .fusing import fuse_within
from .maps_head import MapsHead

_TRIAL_SIZES = ((20, 20), (5, 7))
# The sides of what each kind reads and of what it returns, in trial sizes.
_SIDES = {Kind.DOWNSAMPLER: (2, 1), Kind.UPSAMPLER: (1, 2)}


class ContractError(Exception):
    """The message says what the component must do."""


def checked(kind: Kind, maker: Callable[..., Any], *arguments: Any) -> Any:
    """The component that the maker gives for the arguments of its kind."""
    if kind is Kind.HEAD:
        return head_from(maker, *arguments)
    if kind is Kind.BOX_LOSS:
        _check_loss(maker.__name__, loss := maker() if isinstance(maker, type) else _Loss(maker))
        return loss
    if not isinstance(module := maker(*arguments), nn.Module):
        raise ContractError(f"{maker.__name__} must be a torch module")
    keeps_channels = kind in (Kind.BLOCK, Kind.UPSAMPLER)
    out = None if kind is Kind.FUSION else arguments[0 if keeps_channels else 1]
    _check_maps(kind, module, arguments[0], out)
    return module


def head_from(
    maker: Callable[..., Any], classes: int, channels: Sequence[int], *rest: Any, **offered: Any
) -> Any:
    """Of the `offered` arguments, it gets those that it has a name for."""
    names = inspect.signature(maker).parameters
    named = {name: value for name, value in offered.items() if name in names}
    if "ch" in names:
        head = maker(classes, *rest, ch=tuple(channels), **named)
    else:
        head = maker(classes, tuple(channels), *rest, **named)
    return _checked_head(head, classes, channels)


@torch.no_grad()
def _check_maps(kind: Kind, module: nn.Module, channels: Any, out: int | None) -> None:
    name, trial = type(module).__name__, nn.Sequential(copy.deepcopy(module)).eval()
    fuse_within(fused := copy.deepcopy(trial))
    before, after = _SIDES.get(kind, (1, 1))
    for height, width in _TRIAL_SIZES:
        maps = [torch.rand(2, c, before * height, before * width) for c in as_list(channels)]
        given = maps if kind is Kind.FUSION else maps[0]
        returned = trial(copy.deepcopy(given))
        found = _described(returned)
        wanted = (2, out or (found[1] if found[3:] else 1), after * height, after * width)
        if found != wanted:
            duty = (
                f"turn {tuple(maps[0].shape)} into" if wanted != maps[0].shape else "keep the shape"
            )
            raise ContractError(f"The {kind} {name} must {duty} {wanted}, not {found}")
        if not torch.allclose(fused(given), returned, rtol=1e-3, atol=1e-3):
            raise ContractError(f"{name} must give the same output in eval mode, folded or not")


@torch.no_grad()
def _checked_head(head: nn.Module, classes: int, channels: Sequence[int]) -> Detect:
    name, maps = type(head).__name__, [torch.rand(2, each, 4, 6) for each in channels]
    returned = copy.deepcopy(head).train()(list(maps))
    if isinstance(returned, list | tuple):
        head = MapsHead(head, classes, channels)
    if not isinstance(head, Detect):
        raise ContractError(f"The head {name} must subclass Detect, or return a map for each level")
    try:
        has_biases = all(each.bias.ndim == 1 for pair in last_layers(head) for each in pair)
    except (AttributeError, IndexError, TypeError):
        has_biases = False
    if not has_biases:
        raise ContractError(
            f"The head {name} must end in convolutions with a bias: the last layers of `cv2` and "
            "`cv3`, or else `box` and `score`, with `cv2` set to None"
        )
    returned, cells = copy.deepcopy(head).train()(maps), 24 * len(maps)
    found = returned.get("one2many", returned) if isinstance(returned, dict) else {}
    wanted = {"boxes": (2, 4 * head.reg_max, cells), "scores": (2, classes, cells)}
    if "feats" not in found or {key: _described(found.get(key)) for key in wanted} != wanted:
        raise ContractError(
            f"In training, the head {name} must return what Detect does: its input as 'feats', "
            f"and for each cell {4 * head.reg_max} channels as 'boxes' and {classes} as 'scores'"
        )
    return head


@torch.enable_grad()
def _check_loss(name: str, loss: nn.Module) -> None:
    truth = torch.tensor([10.0, 10, 30, 40]).repeat(3, 1)
    predicted = (truth + torch.tensor([[0.0], [4], [50]])).requires_grad_()
    returned = copy.deepcopy(loss)(predicted, truth)
    if (found := _described(returned)) != (3,):
        raise ContractError(f"The box loss {name} must turn (3, 4) into (3,), not {found}")
    if not returned.requires_grad:
        raise ContractError(f"The box loss {name} must have a gradient")
    if not (
        returned.isfinite().all()
        and torch.autograd.grad(returned.sum(), predicted)[0].isfinite().all()
    ):
        raise ContractError(
            f"The box loss {name} and its gradient must be finite, also for boxes that are equal "
            "or apart"
        )
    if returned[0] >= returned[1]:
        raise ContractError(f"The box loss {name} must be lower for the right box than for another")


def _described(returned: Any) -> tuple[Any, ...]:
    return tuple(returned.shape) if isinstance(returned, Tensor) else (type(returned).__name__,)


class _Loss(nn.Module):
    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function
