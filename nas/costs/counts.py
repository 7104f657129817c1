"""A fused network's parameters and GFLOPs.

Counting means building the whole network and running it. What each layer cost is remembered, so a
graph whose layers have all been seen before, with the same inputs, is counted at once.
"""

from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from ...results.store.records import Cost
from ...search_spaces.candidate import Candidate
from ...search_spaces.shape import Shape
from ...search_spaces.slots import HEAD, PLAIN, STAGE_SLOTS, STAGES, STOCK_HEAD
from ..models.detector import BUILDING, Detector, nodes_of
from ..models.graph import IMAGE

COUNTING_INPUT = Shape(640, 640)


class LayerCount(NamedTuple):
    kind: str
    params: int
    flops: int
    output: tuple[int, ...]


class SlotCost(NamedTuple):
    name: str
    content: str
    params: int
    gflops: float


_SEEN: dict[object, LayerCount] = {}


def cost_of(candidate: Candidate, classes: int) -> Cost:
    counts = _counts(candidate.graph, classes).values()
    return Cost(
        graph=str(candidate.graph),
        params=sum(each.params for each in counts),
        gflops=round(sum(each.flops for each in counts) / 1e9, 3),
    )


def slot_costs(candidate: Candidate, classes: int) -> list[SlotCost]:
    """For each slot that is a layer, and then for all the other layers together."""
    counts, found = _counts(candidate.graph, classes), []
    for node in (node for node in nodes_of(candidate) if node.slot):
        kind, params, flops, _ = counts.pop(node.name)
        if node.slot in STAGES:
            content = f"{kind}, {node.component or PLAIN}"
        elif node.slot in STAGE_SLOTS:
            content = str(node.component)
        else:
            content = kind if node.component else STOCK_HEAD
        found.append(SlotCost(node.slot, content, params, flops / 1e9))
    params, flops = sum(c.params for c in counts.values()), sum(c.flops for c in counts.values())
    return [*found, SlotCost("other layers", candidate.base, params, flops / 1e9)]


def _counts(graph: Candidate, classes: int) -> dict[str, LayerCount]:
    counts: dict[str, LayerCount] = {}
    measured: dict[str, LayerCount] = {}
    for node in nodes_of(graph):
        inputs = tuple(counts[name].output for name in node.inputs if name != IMAGE)
        revision = node.component and node.component.type.revision
        key = (
            graph.base,
            node._replace(inputs=()),
            inputs,
            revision,
            node.slot == HEAD and classes,
        )
        if key not in _SEEN:
            measured = measured or _measure(graph, classes)
            _SEEN[key] = measured[node.name]
        counts[node.name] = _SEEN[key]
    return counts


def _measure(graph: Candidate, classes: int) -> dict[str, LayerCount]:
    model, shapes = Detector(graph, classes).fused(), {}
    for layer in model.model:
        layer.register_forward_hook(
            lambda own, _, out: shapes.update({own: getattr(out, "shape", ())})
        )
    with BUILDING, torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, *COUNTING_INPUT))
    flops = counter.get_flop_counts()
    return {
        name: LayerCount(
            kind=type(layer).__name__,
            params=sum(parameter.numel() for parameter in layer.parameters()),
            flops=sum(flops.get(f"Detector.model.{name}", {}).values()),
            output=tuple(shapes[layer]),
        )
        for name, layer in model.model.named_children()
    }
