"""A graph's nodes, built in turn. A blank image runs through them, and gives each its channels."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Bottleneck
from ultralytics.utils.torch_utils import initialize_weights

from ...search_spaces.components import Kind
from ...search_spaces.errors import InputError
from ...search_spaces.model_file import PRETRAINED_STAGE
from ...search_spaces.slots import HEAD, Component
from ..blocks.builders import build
from ..blocks.plugins import fault_of
from .calling import scaled_repeats
from .graph import IMAGE, Graph, Node
from .modules import (
    build_head,
    build_module,
    is_family_head,
    set_head_style,
)

# Building a network and counting its FLOPs both use state that all threads share.
BUILDING = threading.RLock()
PROBE_SIDE = 256  # as in Ultralytics

_RANDOM_LAYERS = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose2d, nn.Linear)


class Layer(NamedTuple):
    module: Any
    kind: str  # the name of its class
    stride: int  # of its output. It is 0 for what is no map, or one that was pooled to a point.


def build_layers(graph: Graph, classes: int, seed: int) -> dict[str, Layer]:
    """By node. Initial weights depend on the seed and the node's name alone."""
    with BUILDING, torch.random.fork_rng(devices=[]), torch.no_grad():
        return _layers(graph, classes, seed)


def _layers(graph: Graph, classes: int, seed: int) -> dict[str, Layer]:
    set_head_style(graph)
    outputs: dict[str, Any] = {IMAGE: torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE)}
    layers = {}
    for node in graph.nodes:
        given = [outputs[name] for name in node.inputs]
        with _blamed(graph, node):
            _seed_for(seed, node.slot if node.component and node.slot else node.name)
            builder = _Builder(graph, node, given, classes)
            module: Any = builder.head() if node.slot == HEAD else builder.layer()
            _initialise(module, f"model.{node.name}", seed, builder.own_starts)
            if node.slot == HEAD:
                module.stride = torch.tensor([PROBE_SIDE / each.shape[2] for each in given])
                module.bias_init()
            else:
                outputs[node.name] = builder.tried(module)
        kind = type(builder.wrapped or module).__name__
        layers[node.name] = Layer(module, kind, _stride(outputs.get(node.name)))
    return layers


class _Builder:
    def __init__(self, graph: Graph, node: Node, given: list[Any], classes: int) -> None:
        self._graph, self._node, self._given, self._classes = graph, node, given, classes
        self._channels = [each.shape[1] if isinstance(each, Tensor) else 0 for each in given]
        self.own_starts: list[nn.Module] = []  # These keep their own initial weights.
        self.wrapped: nn.Module | None = None

    def head(self) -> Any:
        node = self._node
        if node.component:
            return self._component(node.component, self._classes, self._channels)
        head = build_head(self._graph, self._channels, self._classes)
        if is_family_head(node.module) or node.is_plugin:
            self.own_starts.append(head)
        return head

    def layer(self) -> nn.Module:
        node, channels = self._node, self._channels
        if (component := node.component) is None:
            return self._module()
        match component.type.kind:
            case Kind.NECK:
                return self._component(component, *channels)
            case Kind.BLOCK | Kind.REPARAMETERISATION if node.module:
                return self._filled(self._module(), component)
            case Kind.BLOCK | Kind.UPSAMPLER:
                arguments: list[Any] = [channels[0]]
            case Kind.FUSION:
                arguments = [channels]
            case kind:
                arguments = [channels[0], self.tried(self._module()).shape[1]]
                arguments += [scaled_repeats(node, self._graph.options)] * (kind is Kind.STAGE)
        return self._wrap(self._component(component, *arguments))

    def tried(self, module: nn.Module) -> Any:
        """Its output. BatchNorm's statistics stay as they are."""
        copies = [each.clone() if isinstance(each, Tensor) else each for each in self._given]
        output = module.eval()(copies if self._node.takes_list else copies[0])
        module.train()
        return output

    def _module(self) -> nn.Module:
        node = self._node
        module = build_module(node, self._channels, self._graph.options, self._classes)
        if node.module == PRETRAINED_STAGE or node.is_plugin:
            self.own_starts.append(module)
        if node.is_plugin:
            initialize_weights(module)  # It sets BatchNorm's constants, as in a fork.
        return self._wrap(module) if node.is_plugin else module

    def _wrap(self, module: nn.Module) -> nn.Module:
        """Ultralytics' routing attributes could overwrite a plug-in's own."""
        self.wrapped = module
        return nn.Sequential(module)

    def _component(self, component: Component, *arguments: Any) -> nn.Module:
        module: nn.Module = build(component, *arguments)
        self.own_starts += [module] * bool(component.type.revision)
        return module

    def _filled(self, stage: nn.Module, block: Component) -> nn.Module:
        """With the block in the place of every Bottleneck, at any depth."""
        holder = nn.Sequential(stage)  # The stage may be a Bottleneck itself.
        found = {n: each for n, each in holder.named_modules() if isinstance(each, Bottleneck)}
        if not found:
            raise InputError(f"It has no Bottleneck for {block.name}.")
        if block.type.kind is Kind.REPARAMETERISATION:
            build(block, list(found.values()))
        else:
            for name, bottleneck in found.items():
                holder.set_submodule(name, self._component(block, bottleneck.cv2.conv.out_channels))
        return self._wrap(holder[0]) if holder[0] is not stage else stage


def _initialise(layer: nn.Module, prefix: str, seed: int, kept: list[nn.Module]) -> None:
    spared = {module for each in kept for module in each.modules()}
    for name, module in layer.named_modules(prefix=prefix):
        if module in spared:
            continue
        if isinstance(module, _RANDOM_LAYERS) and module.weight.requires_grad:
            _seed_for(seed, name)
            module.reset_parameters()
        elif not list(module.children()):
            initialize_weights(module)


def _seed_for(seed: int, name: str) -> None:
    torch.default_generator.manual_seed(zlib.crc32(f"{seed} {name}".encode()))


def _stride(output: Any) -> int:
    is_map = isinstance(output, Tensor) and output.ndim == 4 and output.shape[2] > 1
    return round(PROBE_SIDE / output.shape[2]) if is_map else 0


@contextmanager
def _blamed(graph: Graph, node: Node) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A user's arguments and modules can raise anything.
        cause = error if isinstance(error, InputError) else fault_of(error)
        module = "+".join(filter(None, [node.module, str(node.component or "")]))
        raise InputError(f"{graph.base}, layer {node.name} ({module}): {cause}") from None
