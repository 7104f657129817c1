"""A fused network's parameters and GFLOPs.

Counting means building the whole network and running it. What each layer cost is remembered, so a
graph whose layers have all been seen before, with the same inputs, is counted at once.
"""

from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from ...results.store.records import Cost
from ...search_spaces.candidate import Candidate
from ...search_spaces.registry import revisions
from ...search_spaces.shape import Shape
from ...search_spaces.slots import ALL_STAGES, HEAD, PLAIN, STAGE_SLOTS, STOCK_HEAD
from ..models.detector import Detector, graph_of
from ..models.graph import IMAGE
from ..models.layers import BUILDING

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
    """For each stage, each component and the head, and then for all the other layers together."""
    counts, found = _counts(candidate.graph, classes), []
    for node in graph_of(candidate).nodes:
        if not (node.component or node.slot in (*ALL_STAGES, HEAD)):
            continue
        kind, params, flops, _ = counts.pop(node.name)
        if node.slot in ALL_STAGES:
            content = f"{kind}, {node.component or PLAIN}"
        elif node.slot in STAGE_SLOTS:
            content = str(node.component)
        else:
            content = STOCK_HEAD if kind.endswith("Detect") and not node.component else kind
        found.append(SlotCost(node.slot or f"layer {node.name}", content, params, flops / 1e9))
    params, flops = sum(c.params for c in counts.values()), sum(c.flops for c in counts.values())
    return [*found, SlotCost("other layers", candidate.base, params, flops / 1e9)]


def _counts(graph: Candidate, classes: int) -> dict[str, LayerCount]:
    counts: dict[str, LayerCount] = {}
    measured: dict[str, LayerCount] = {}
    whole, own = graph_of(graph), graph.skeleton.revisions(revisions())
    for node in whole.nodes:
        inputs = tuple(counts[name].output for name in node.inputs if name != IMAGE)
        revision = node.component and node.component.type.revision
        layer = node._replace(inputs=()), inputs, revision, node.slot == HEAD and classes
        key = repr((graph.base, whole.options, own, layer))  # An argument can be a list.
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
            kind=layer.type,
            params=sum(parameter.numel() for parameter in layer.parameters()),
            flops=sum(flops.get(f"Detector.model.{name}", {}).values()),
            output=tuple(shapes[layer]),
        )
        for name, layer in model.model.named_children()
    }
