"""timm's classifiers, cut into one stage for each level."""

import copy
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...search_spaces.errors import InputError, unknown
from ...search_spaces.levels import DEEPEST, FINEST

_PROBE_SIDE = 64

Layers = list[tuple[str, nn.Module]]  # with timm's names


class Normalise(nn.Module):
    """From pixels between 0 and 1 to what the backbone was trained on."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


class Stage(nn.Module):
    """The layers of a backbone between two levels."""

    def __init__(self, layers: Layers, in_channels: int) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, 0
        self.timm_names = {name.replace(".", "_"): name for name, _ in layers}
        self.layers = nn.Sequential(
            OrderedDict(zip(self.timm_names, dict(layers).values(), strict=True))
        )

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.layers(x)
        return features

    def own_of(self, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Its tensors in a state dict of the classifier, under the names that they have here."""
        return {
            f"layers.{own}{key.removeprefix(name)}": tensor
            for own, name in self.timm_names.items()
            for key, tensor in weights.items()
            if key.startswith(f"{name}.")
        }

    def fold(self) -> Self:
        """Merge each BatchNorm into the convolution that feeds it."""
        from timm.layers.conv2d_same import Conv2dSame
        from timm.layers.norm_act import BatchNormAct2d

        seen = _traced(self, self.modules(), self.in_channels, next(self.parameters()).device)
        for parent in list(self.modules()):
            for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
                if isinstance(conv, nn.Sequential) and len(conv):  # such as a deep stem
                    last, conv = list(conv.named_children())[-1]
                    first = f"{first}.{last}"
                if (
                    type(conv) in (nn.Conv2d, Conv2dSame)
                    and type(norm) in (nn.BatchNorm2d, BatchNormAct2d)
                    and {conv, norm} <= seen.keys()
                    and seen[conv][1] is seen[norm][0]
                ):
                    pair: Any = (conv, norm)
                    parent.set_submodule(first, fuse_conv_bn_eval(*pair))
                    parent.set_submodule(second, getattr(norm, "act", nn.Identity()))
        return self


def hub_repository(backbone: str) -> str:
    """Where its pretrained weights are, on the Hugging Face Hub."""
    return str(_pretrained_config(backbone).hf_hub_id or f"timm/{backbone}")


def new_stage(backbone: str, level: int) -> Stage:
    """With random weights. Pretrained ones come as a run's initial weights."""
    return copy.deepcopy(stages_of(backbone)[level])


@lru_cache(maxsize=4)
def stages_of(backbone: str) -> dict[int, Stage]:
    """By level. They are shared, so nothing may change them."""
    import timm  # It takes a second, which a YOLO base need not pay.

    config = _pretrained_config(backbone)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model: Any = timm.create_model(backbone).eval()
    try:
        stages = _cut(model, Normalise(config.mean, config.std))
    except (AssertionError, AttributeError, KeyError, RuntimeError, TypeError, ValueError):
        raise InputError(
            f"timm's {backbone} is not a chain of stages with strides 4, 8, 16 and 32 that takes "
            "images of any size. Choose a convolutional network, such as timm:resnet50."
        ) from None
    return {level: stage.train() for level, stage in stages.items()}


def _pretrained_config(backbone: str) -> Any:
    import timm

    name, _, tag = backbone.partition(".")
    if not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    tagged = timm.list_pretrained(name)
    if not tagged:
        raise InputError(f"timm has no pretrained weights for {name}.")
    if tag and backbone not in tagged:
        raise unknown("timm model", backbone, tagged)
    return timm.models.get_pretrained_cfg(backbone)


def _cut(model: Any, normalise: Normalise) -> dict[int, Stage]:
    ends = {each["reduction"]: each["module"] for each in model.feature_info}
    taps = {level: ends[2**level] for level in range(FINEST, DEEPEST + 1)}
    layers = list(_in_order(model, list(taps.values())))
    names = [name for name, _ in layers]
    # timm does not promise that its layers run in this order, so its own outputs are the proof.
    seen = _traced(model.forward_features, dict(layers).values(), 3, torch.device("cpu"))
    stages, start, features = {}, 0, seen[layers[0][1]][0]
    for level, tap in taps.items():
        own, start = layers[start : (end := names.index(tap) + 1)], end
        stage, expected = Stage(own, features.shape[1]), seen[own[-1][1]][1]
        with torch.no_grad():
            features = stage(features)
        assert torch.equal(features, expected) and features.shape[2] == _PROBE_SIDE >> level
        if _only_widens(own[-1][1]):
            own, expected = own[:-1], seen[own[-1][1]][0]
        first: Layers = [("normalise", normalise)] if level == FINEST else []
        stages[level] = Stage(first + own, stage.in_channels)
        stages[level].out_channels = expected.shape[1]
    return stages


def _in_order(
    module: nn.Module, taps: list[str], prefix: str = ""
) -> Iterator[tuple[str, nn.Module]]:
    for name, child in module.named_children():
        if any(tap.startswith(f"{prefix}{name}.") for tap in taps):
            yield from _in_order(child, taps, f"{prefix}{name}.")
        else:
            yield prefix + name, child


def _only_widens(layer: nn.Module) -> bool:
    """MobileNets end in a wide 1×1 convolution, which only a classifier needs."""
    convs = [each for each in layer.modules() if isinstance(each, nn.Conv2d)]
    return (
        len(convs) == 1
        and convs[0].kernel_size == convs[0].stride == (1, 1)
        and convs[0].out_channels > convs[0].in_channels
    )


@torch.no_grad()
def _traced(
    network: Any, watched: Any, channels: int, device: torch.device
) -> dict[nn.Module, tuple[Tensor, Tensor]]:
    """The input and the output of each watched module, for a fixed probe."""
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def note(module: nn.Module, given: tuple[Tensor, ...], output: Tensor) -> None:
        seen[module] = (given[0], output)

    with ExitStack() as hooks:
        for module in watched:
            hooks.enter_context(module.register_forward_hook(note))
        probe = torch.linspace(-1, 1, channels * _PROBE_SIDE**2, device=device)
        network(probe.view(1, channels, _PROBE_SIDE, _PROBE_SIDE))
    return seen
