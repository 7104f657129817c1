"""A candidate's graph, built as an Ultralytics model."""

import copy
import threading
import zlib
from collections import OrderedDict
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only
from ultralytics.nn.modules import Bottleneck, Conv, Detect, v10Detect
from ultralytics.nn.modules.block import AAttn
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from ...results.store.records import Learned
from ...search_spaces.bases import base_of
from ...search_spaces.candidate import Candidate
from ...search_spaces.components import Kind
from ...search_spaces.slots import HEAD, Component
from ..blocks.builders import build
from ..blocks.fusing import fuse_within
from ..blocks.plugins import extends_ultralytics
from ..gpus.setup import memory_format
from .backbones import Stage, new_stage
from .graph import Node, routing, with_components
from .light_neck import light_skeleton, neck_channels
from .yolo import ultralytics_config, yolo_skeleton

# Building a network and counting its FLOPs both use state that all threads share.
BUILDING = threading.RLock()

_RANDOM_LAYERS = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d, nn.Linear)
_TURBO_GROUPS = {"1": 2, "3": 4}  # by layer


def nodes_of(candidate: Candidate) -> list[Node]:
    return with_components(_skeleton_of(candidate), candidate)


def _skeleton_of(candidate: Candidate) -> tuple[Node, ...]:
    is_pretrained = base_of(candidate.base).backbone
    return (light_skeleton if is_pretrained else yolo_skeleton)(candidate.skeleton)


class Detector(DetectionModel):
    """Each layer has the name of its node.

    Initial weights depend on the seed and that name alone, so candidates start from the same
    weights wherever they share a layer.
    """

    model: Any  # a Sequential, whose layers carry Ultralytics' routing attributes
    save: list[int]

    def __init__(self, candidate: Candidate, classes: int, seed: int = 0) -> None:
        self.candidate, self.nodes = candidate.check(), nodes_of(candidate)
        base = base_of(candidate.base)
        with BUILDING, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            config = ultralytics_config(base, _skeleton_of(candidate), classes)
            super().__init__(config, verbose=False)  # type: ignore[no-untyped-call]
            self._add_layers()
            if base.is_turbo:
                self._make_turbo()
            if base.backbone and not candidate.option(HEAD):
                _narrow_box_branches(self.head, neck_channels(candidate))
            self._place_blocks(seed, of_plugins=False)
            self._initialise(seed)
            # These keep their own initial weights.
            self._place_blocks(seed, of_plugins=True)
            self._place_backbone(base.backbone)
        # YOLOv10 and YOLO26 train two heads, and deploy the one that needs no NMS.
        self.end2end = candidate.is_end2end

    @property
    def head(self) -> Any:
        return self.model[-1]

    @property
    def pretrained_stages(self) -> dict[str, Stage]:
        """By node, from the first."""
        return {name: each for name, each in self.model.named_children() if isinstance(each, Stage)}

    def slot(self, name: str) -> Any:
        """The layer that is a stage, follows one, is a neck part or is the head."""
        return next(self.model.get_submodule(n.name) for n in self.nodes if n.slot == name)

    def detect(self, images: torch.Tensor, *, half: bool = False) -> torch.Tensor:
        """The decoded output. Boxes are decoded in 32 bits, since 16 would round them to pixels."""
        images = images.contiguous(memory_format=memory_format(images.device))
        output: torch.Tensor = self._decoded(self._half_maps(images)) if half else self(images)[0]
        return output

    def _half_maps(self, images: torch.Tensor) -> Any:
        self.head.training = True  # It then does not decode them. Its layers stay in eval mode.
        try:
            with torch.autocast(images.device.type, torch.float16):
                return self(images)
        finally:
            self.head.training = False

    def _decoded(self, maps: Any) -> Any:
        maps = maps.get("one2one" if self.end2end else "one2many", maps)
        output = self.head._inference(tree_map_only(torch.Tensor, torch.Tensor.float, maps))
        return self.head.postprocess(output.mT) if self.end2end else output

    def learned(self) -> Learned:
        found: dict[str, dict[str, float]] = {}
        for slot, component in self.candidate.components.items():
            if (spec := component.type.value) and spec.is_learnable:
                for module in self.slot(slot).modules():
                    if (value := getattr(module, "learned_value", None)) is not None:
                        found.setdefault(spec.name, {})[slot] = value
        return found

    def fused(self) -> "Detector":
        """A copy for deployment: the same outputs, with every training-only branch merged away."""
        deployed = copy.deepcopy(self).eval()
        with torch.no_grad():
            fuse_within(deployed)
            # Ultralytics would put its own forward in the place of a subclass's.
            subclasses = {n: m for n, m in deployed.named_modules() if extends_ultralytics(m)}
            for name in reversed(subclasses):
                deployed.set_submodule(name, nn.Identity())
            deployed.fuse(verbose=False)  # type: ignore[no-untyped-call]
            for name, module in subclasses.items():
                deployed.set_submodule(name, module)
        return deployed.requires_grad_(False)

    folded = fused  # This is its name in the Python API.

    def _add_layers(self) -> None:
        """Add the nodes that Ultralytics has not built, and route every layer by the graph."""
        stock = dict(
            zip((node.name for node in self.nodes if node.module), self.model, strict=True)
        )
        layers: OrderedDict[str, Any] = OrderedDict()
        channels: dict[str, Any] = {}
        for number, (node, reads) in enumerate(zip(self.nodes, routing(self.nodes), strict=True)):
            given = [channels.get(name) for name in node.inputs]
            layer = _layer(node, stock.get(node.name), given)
            layer.i, layer.f, layer.type = number, reads, type(layer).__name__
            # Only stages and what comes after them are ever asked for their channels.
            own = node.arguments[0] if node.module else getattr(layer, "out_channels", given[0])
            layers[node.name], channels[node.name] = layer, own
        read = {name for node in self.nodes for name in node.inputs}
        self.save = [number for number, name in enumerate(layers) if name in read]
        self.model, self._channels = nn.Sequential(layers), channels

    def _make_turbo(self) -> None:
        """The YOLOv12 authors' later release: grouped downsampling, smaller position kernels."""
        for name, layer in self.model.named_children():
            if groups := _TURBO_GROUPS.get(name):
                width, out = layer.conv.in_channels, layer.conv.out_channels
                layer.conv = nn.Conv2d(
                    width, out, 3, stride=2, padding=1, groups=groups, bias=False
                )
        for attention in [module for module in self.modules() if isinstance(module, AAttn)]:
            width = attention.all_head_dim
            attention.pe = Conv(width, width, 5, g=width, act=False)

    def _place_blocks(self, seed: int, *, of_plugins: bool) -> None:
        for node in self.nodes:
            block = node.component
            if block and block.type.kind.goes_in_stages and bool(block.type.revision) == of_plugins:
                _seed_for(seed, node.slot)
                if node.module:
                    _fill(self.slot(node.slot), block)
                else:
                    self.slot(node.slot).append(build(block, self._channels[node.name]))

    def _place_backbone(self, backbone: str) -> None:
        for node in (node for node in self.nodes if node.pretrained_level):
            stand_in = self.slot(node.slot)
            stage: Any = new_stage(backbone, node.pretrained_level)
            stage.i, stage.f, stage.type = stand_in.i, stand_in.f, type(stage).__name__
            self.model.add_module(node.name, stage)

    def _initialise(self, seed: int) -> None:
        for name, module in self.named_modules():
            if isinstance(module, _RANDOM_LAYERS) and module.weight.requires_grad:
                _seed_for(seed, name)
                module.reset_parameters()
        self.head.bias_init()
        initialize_weights(self)


def _layer(node: Node, stock: Any, channels: list[Any]) -> Any:
    if node.slot == HEAD:
        return _head(node.component, stock, channels)
    if stock is not None:
        return stock
    if node.component and node.component.type.kind is Kind.NECK:
        return build(node.component, *channels)
    # A block goes into this later, where the routing attributes cannot overwrite its own.
    return nn.Sequential()


def _head(component: Component | None, stock: Any, channels: list[int]) -> Any:
    head = build(component, stock.nc, channels) if component else _like(stock, channels)
    head.stride, head.inplace = stock.stride, stock.inplace
    return head


def _like(stock: Any, channels: list[int]) -> Detect:
    """The stock head again, since a neck part can change the channels of a level."""
    if isinstance(stock, v10Detect):
        return v10Detect(stock.nc, channels)
    head = Detect(stock.nc, stock.reg_max, hasattr(stock, "one2one_cv2"), channels)
    # A model file can name its own activation, which holds only while that file is built.
    for unit in (module for module in head.modules() if isinstance(module, Conv)):
        unit.act = stock.cv2[0][0].act
    return head


def _narrow_box_branches(head: Any, channels: int) -> None:
    """Ultralytics keeps them at least 64 channels wide, whatever the width of the neck."""
    for branch in head.cv2:
        branch[0] = Conv(branch[0].conv.in_channels, channels, 3)
        branch[1] = Conv(channels, channels, 3)
        branch[2] = nn.Conv2d(channels, branch[2].out_channels, 1)


def _fill(stage: nn.Module, block: Component) -> None:
    """Put the block in the place of every Bottleneck of the stage, at any depth."""
    found = {name: each for name, each in stage.named_modules() if isinstance(each, Bottleneck)}
    if block.type.kind is Kind.REPARAMETERISATION:
        build(block, list(found.values()))
        return
    for name, bottleneck in found.items():
        stage.set_submodule(name, build(block, bottleneck.cv2.conv.out_channels))


def _seed_for(seed: int, name: str) -> None:
    torch.default_generator.manual_seed(zlib.crc32(f"{seed} {name}".encode()))
