"""From a row of a model file to its module: Ultralytics', a plug-in's or fmsd's own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torchvision
from torch import nn
from ultralytics.nn import tasks
from ultralytics.nn.modules import Conv, Detect, v10Detect
from ultralytics.nn.modules.block import AAttn

from ...search_spaces.bases import timm_name
from ...search_spaces.components import Kind
from ...search_spaces.errors import InputError, unknown
from ...search_spaces.levels import DEEPEST, FINEST
from ...search_spaces.model_file import PRETRAINED_STAGE, Options
from ...search_spaces.registry import COMPONENTS, names_of
from ..blocks.contract import head_from
from ..blocks.separable import SeparableC3, SeparableConv
from ..families.detr import RTDETRHead
from ..families.faster_rcnn import FasterRCNNHead
from ..families.yolox import YOLOXHead
from .backbones import new_stage
from .calling import arguments_of, call_by_signature, widened
from .graph import Graph, Node

LIGHT_HEAD, TURBO_ATTENTION = "LightDetect", "A2C2fTurbo"

_OWN = {each.__name__: each for each in (SeparableConv, SeparableC3)}
_FAMILY_HEADS = {
    "RTDETRDecoder": RTDETRHead,
    "FasterRCNNHead": FasterRCNNHead,
    "YOLOXHead": YOLOXHead,
}
_HEADS = ("Detect", "v10Detect", LIGHT_HEAD, *_FAMILY_HEADS)
# The other names in Ultralytics' parser include functions, and models that would evaluate text.
_ULTRALYTICS = {
    name
    for name, each in vars(tasks).items()
    if isinstance(each, type) and each.__module__.startswith("ultralytics.nn.modules")
}
_TORCH = {"nn": nn, "torchvision.ops": torchvision.ops}
# A file with any of these, or with a variant of one, gets YOLO11's depthwise class branches.
_MODERN = ("C3k2", "A2C2f", "C2fCIB")


def is_plugin_module(name: str) -> bool:
    if name not in names_of(Kind.MODULE):
        return False
    if name in _ULTRALYTICS:
        raise InputError(
            f"Both Ultralytics and a plug-in have a {name}. Rename yours, or import Ultralytics'."
        )
    return True


def is_family_head(name: str) -> bool:
    return name in _FAMILY_HEADS


def build_module(node: Node, channels: Sequence[int], options: Options, classes: int) -> nn.Module:
    """`channels` are those of each map that it reads."""
    name, arguments = node.module, arguments_of(node, classes)
    with _activation(options):
        if node.is_plugin:
            return call_by_signature(_plugin_class(name), node, channels, options, classes)
        if name in _OWN:
            return call_by_signature(_OWN[name], node, channels, options, classes)
        if name == PRETRAINED_STAGE:
            return _pretrained_stage(*arguments)
        if name == TURBO_ATTENTION:
            return _turbo(build_module(node._replace(module="A2C2f"), channels, options, classes))
        _check_stock(name, arguments)
        # Ultralytics scales and places the arguments. Each Index tells it an input's channels.
        rows: list[Any] = [[-1, 1, "Index", [each, 0]] for each in channels]
        reads = list(range(len(rows))) if node.takes_list else -1
        config = {"backbone": rows, "head": [[reads, node.repeats, name, arguments]]}
        scale = options.scale or "none"
        multiples = options.depth, options.width, options.max_channels
        scaling = {"nc": classes, "scale": scale, "scales": {scale: multiples}}
        layers, _ = tasks.parse_model(config | scaling, ch=3, verbose=False)
    module: nn.Module = layers[-1]
    return module


def build_head(graph: Graph, channels: list[int], classes: int) -> Any:
    node, options = graph.nodes[-1], graph.options
    name, (_, *arguments) = node.module, arguments_of(node, classes) or [classes]
    with _activation(options):
        if node.is_plugin:
            shared = {"reg_max": options.reg_max, "end2end": options.end2end}
            return head_from(_plugin_class(name), classes, channels, *arguments, **shared)
        if name not in _HEADS:
            raise InputError(f"The last layer must be a detection head: {', '.join(_HEADS)}.")
        if name in _FAMILY_HEADS:
            return _FAMILY_HEADS[name](classes, channels, *arguments)
        if name == "v10Detect":
            return v10Detect(classes, channels)
        head = Detect(classes, options.reg_max, options.end2end, channels)
        return _narrowed(head, widened(arguments[0], options)) if name == LIGHT_HEAD else head


def set_head_style(graph: Graph) -> None:
    """Ultralytics keeps this on the class, from where subclasses take it too."""
    names = {node.module for node in graph.nodes}
    for node in (each for each in graph.nodes if each.is_plugin):
        names |= {each.__name__ for each in _plugin_class(node.module).__mro__}
    Detect.legacy = not any(name.startswith(_MODERN) for name in names)


def _plugin_class(name: str) -> Any:
    load = COMPONENTS[name].builder
    assert callable(load)
    return load()


def _check_stock(name: str, arguments: Sequence[Any]) -> None:
    library, _, own = name.rpartition(".")
    found = getattr(_TORCH[library], own, None) if library in _TORCH else None
    if not (name in _ULTRALYTICS or (isinstance(found, type) and issubclass(found, nn.Module))):
        known = [*_ULTRALYTICS, *_OWN, *names_of(Kind.MODULE), "nn.Upsample"]
        hint = str(unknown("module", name, known)).partition(" Choose from")[0]
        raise InputError(f"{hint} If it is your own, name its file with --plugin.")
    if name in _HEADS or issubclass(getattr(tasks, name, nn.Module), Detect):
        raise InputError("A head must be the last layer.")
    if name == "TorchVision" and not _needs_no_download(*arguments[1:]):
        raise InputError(
            "It would download weights from torchvision. Name a classifier, with None as its "
            f"weights, or start from timm's with {PRETRAINED_STAGE} layers."
        )


def _needs_no_download(model: str, weights: str | None = "DEFAULT", *_: Any) -> bool:
    """Models other than classifiers fetch a backbone, whatever their own weights are."""
    models: Any = torchvision.models
    return weights is None and model in models.list_models(models)


def _pretrained_stage(backbone: str, level: int) -> nn.Module:
    if level not in range(FINEST, DEEPEST + 1):
        raise InputError(f"Its level must be from {FINEST} to {DEEPEST}.")
    return new_stage(timm_name(backbone), level)


def _turbo(stage: nn.Module) -> nn.Module:
    for attention in [module for module in stage.modules() if isinstance(module, AAttn)]:
        width = attention.all_head_dim
        attention.pe = Conv(width, width, 5, g=width, act=False)
    return stage


def _narrowed(head: Any, channels: int) -> Any:
    """Ultralytics keeps the box branches at least 64 channels wide, whatever the neck's width."""
    for branch in head.cv2:
        branch[0] = Conv(branch[0].conv.in_channels, channels, 3)
        branch[1] = Conv(channels, channels, 3)
        branch[2] = nn.Conv2d(channels, branch[2].out_channels, 1)
    return head


@contextmanager
def _activation(options: Options) -> Iterator[None]:
    """Left to itself, Ultralytics would evaluate the text as Python."""
    usual = Conv.default_act
    if options.activation:
        try:
            Conv.default_act = tasks._SafeLoad.activation(options.activation)
        except TypeError:
            raise InputError("The activation must be one of torch's, such as nn.ReLU().") from None
    try:
        yield
    finally:
        Conv.default_act = usual
