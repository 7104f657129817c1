"""What a deployed network costs: parameters and GFLOPs."""

from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ...results.records import Cost
from ...search_spaces.architecture import AFTER, STOCK, Architecture
from ..blocks.registry import block_type, revisions
from .detector import STAGE_LAYERS, Detector

COUNTING_SIZE = 640


@dataclass(frozen=True, kw_only=True)
class Section:
    """A stage, what follows one, CFC, SFC, the head, or all the layers between them."""

    name: str
    content: str
    params: int
    gflops: float


def graph_of(architecture: Architecture) -> Architecture:
    """The simplest architecture that folds to the same graph."""
    lasting = (pair for pair in architecture.blocks if not block_type(pair[1]).folds_to_plain)
    return replace(architecture, blocks=tuple(lasting))


def cost_of(architecture: Architecture, classes: int) -> Cost:
    graph = graph_of(architecture)
    parts = sections(graph, classes)
    return Cost(
        graph=str(graph),
        params=sum(part.params for part in parts),
        gflops=round(sum(part.gflops for part in parts), 3),
    )


def sections(architecture: Architecture, classes: int) -> tuple[Section, ...]:
    """The folded network's cost, piece by piece. The pieces add up to the whole."""
    return _sections(architecture, classes, *revisions().values())


@cache
def _sections(architecture: Architecture, classes: int, *_revisions: str) -> tuple[Section, ...]:
    model = Detector(architecture, classes).folded()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, COUNTING_SIZE, COUNTING_SIZE))
    flops = {name: sum(counts.values()) for name, counts in counter.get_flop_counts().items()}
    layers = dict(model.model.named_children())

    def section(name: str, content: str, *layer_names: str) -> Section:
        return Section(
            name=name,
            content=content,
            params=sum(_count_params(layers.pop(layer)) for layer in layer_names),
            gflops=sum(flops.get(f"Detector.model.{layer}", 0) for layer in layer_names) / 1e9,
        )

    named = [
        section(stage, f"{_kind(layers[str(i)])}, {architecture.block_at(stage)}", str(i))
        for stage, i in STAGE_LAYERS.get(architecture.base, {}).items()
    ]
    named += [section(s, str(block), s) for s, block in architecture.blocks if s.startswith(AFTER)]
    named += [section(name, _kind(layers[name]), name) for name in ("cfc", "sfc") if name in layers]
    head = STOCK if architecture.head == STOCK else _kind(model.head)
    named.append(section("head", head, list(layers)[-1]))
    return (*named, section("other layers", architecture.base, *layers))


def _kind(layer: nn.Module) -> str:
    return type(layer).__name__


def _count_params(layer: nn.Module) -> int:
    return sum(parameter.numel() for parameter in layer.parameters())
