"""The skeleton of a model file, with the places that a candidate's parts can name.

The backbone's stage `pN` is its last layer with a Bottleneck at stride 2 to the power of N, or else
its last layer there. The neck's `tdN` is found likewise among the layers that a deeper level feeds,
and `buN` among those that a finer level of the neck feeds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ultralytics.nn.modules import Bottleneck

from ...search_spaces.bases import file_of
from ...search_spaces.candidate import Candidate, slots_in
from ...search_spaces.components import Kind
from ...search_spaces.errors import InputError
from ...search_spaces.files import blaming
from ...search_spaces.model_file import PRETRAINED_STAGE, ModelFile, is_model_file
from ...search_spaces.registry import COMPONENTS, revisions
from ...search_spaces.slots import (
    AFTER,
    ALL,
    ALL_STAGES,
    DOWN,
    FUSE,
    HEAD,
    SPPF,
    STAGE_SLOTS,
    UP,
    Component,
    prefix_of,
)
from .graph import IMAGE, Graph, Node
from .layers import Layer, build_layers
from .modules import is_plugin_module

_PLACED: dict[object, tuple[Node, ...]] = {}  # Finding the places takes a whole build.


def file_skeleton(skeleton: Candidate) -> Graph:
    file = file_of(skeleton.base)
    key = file.revision, *skeleton.revisions(revisions()).values()
    if key not in _PLACED:
        graph = Graph(file.name, file.options, tuple(_nodes(file)))
        _PLACED[key] = _with_places(graph.nodes, build_layers(graph, classes=1, seed=0))
    own = file.options
    options = own._replace(width=own.width * skeleton.width, depth=own.depth * skeleton.depth)
    return Graph(file.name, options, _PLACED[key])


def absent_places(base: str) -> set[str]:
    nodes = file_skeleton(Candidate(base)).nodes
    present = {node.slot for node in nodes if node.is_open} | {AFTER + node.slot for node in nodes}
    return {*STAGE_SLOTS, SPPF} - present


def check_places(candidate: Candidate) -> None:
    """`all` and its like need one of their places. Any other place must be there."""
    absent, components = absent_places(base := candidate.base), candidate.components
    for slot in (each for each in components if each in absent):
        whole = slots_in(prefix_of(slot) + ALL, base, candidate.levels) if slot != SPPF else ()
        present = [each for each in whole if each not in absent]
        if not (present and all(components.get(each) == components[slot] for each in whole)):
            choices = f" Choose from: {', '.join(present)}." if present else ""
            raise InputError(
                f"{base} has no place for {components[slot]} at {slot}.{choices} "
                f"'fmsd show {base} --yaml' marks its places."
            )


def _nodes(file: ModelFile) -> Iterator[Node]:
    for number, (reads, repeats, text, arguments) in enumerate(file.layers):
        is_head = number == len(file.layers) - 1
        with blaming(f"{file.name}, layer {number}"):
            module, component = _module_and_component(text, is_head=is_head)
            is_plugin = is_model_file(file.name) and is_plugin_module(module)
        sources = [reads] if isinstance(reads, int) else reads
        yield Node(
            str(number),
            tuple(str(each) if each >= 0 else IMAGE for each in sources),
            module,
            repeats,
            arguments,
            slot=HEAD if is_head else "",
            component=component,
            in_backbone=number < file.backbone_layers,
            is_plugin=is_plugin,
            lists_one=not isinstance(reads, int),
        )


def _module_and_component(text: str, *, is_head: bool) -> tuple[str, Component | None]:
    """`C3k2+star` is a module with a component in it, or in its place. `eca:5` stands alone."""
    module, _, part = map(str.strip, text.partition("+"))
    known = COMPONENTS.get(module.partition(":")[0])
    if known and known.kind is not Kind.MODULE and not part:
        module, part = "", module
    if not part:
        return module, None
    kind = (component := Component.parse(part)).type.kind
    if (kind is Kind.HEAD) != is_head or kind in (Kind.BOX_LOSS, Kind.MODULE):
        raise InputError(f"{component.name} is a {kind}, and cannot stand here.")
    if not module and kind in (Kind.REPARAMETERISATION, Kind.STAGE, Kind.DOWNSAMPLER, Kind.POOLING):
        raise InputError(f"Name the module that {part} changes too, as in C3k2+{part}.")
    return module, component


def _with_places(bare: Sequence[Node], layers: dict[str, Layer]) -> tuple[Node, ...]:
    *body, head = (node._replace(stride=layers[node.name].stride) for node in bare)
    strides = {IMAGE: 1} | {node.name: node.stride for node in body}
    found: dict[str, Node] = {}
    for stage, members in _by_stage(body).items():
        opened = [node for node in members if _is_open(node, layers[node.name].module)]
        own = opened[-1] if opened else _last_of(members)._replace(is_open=False)
        resizing = (UP if stage.startswith("td") else DOWN) + stage
        for node in (each for each in members if each.name != own.name):
            if len(node.inputs) > 1:
                is_level = {strides[name] for name in node.inputs} == {node.stride}
                found |= {FUSE + stage: node} if is_level else {}
            elif node.module.startswith("SPP"):
                found[SPPF] = node
            elif node.module != PRETRAINED_STAGE and strides[node.inputs[0]] == (
                2 * node.stride if resizing.startswith(UP) else node.stride // 2
            ):
                found[resizing] = node
        found[stage] = own
    placed = {
        node.name: node._replace(slot=slot)
        for slot, node in found.items()
        if slot in (*STAGE_SLOTS, SPPF)
    }
    return (*(placed.get(node.name, node) for node in body), head)


def _by_stage(body: Sequence[Node]) -> dict[str, list[Node]]:
    stages: dict[str, list[Node]] = defaultdict(list)
    sources: dict[str, set[Node]] = {IMAGE: set()}
    for node in body:
        before = set().union(*(sources[name] for name in node.inputs))
        sources[node.name] = before | {node._replace(arguments=())}
        if node.in_backbone:
            path = "p"
        elif any(0 < each.stride < node.stride and not each.in_backbone for each in before):
            path = "bu"
        else:
            path = "td" if any(each.stride > node.stride for each in before) else ""
        if (stage := f"{path}{node.stride.bit_length() - 1}") in ALL_STAGES:
            stages[stage].append(node)
    return stages


def _last_of(members: Sequence[Node]) -> Node:
    """The SPPF and what follows it are the backbone's tail, and no part of its last stage."""
    tail = next((n for n, node in enumerate(members) if node.module.startswith("SPP")), 0)
    return members[tail - 1]


def _is_open(node: Node, module: Any) -> bool:
    is_taken = node.component and node.component.type.kind is not Kind.REPARAMETERISATION
    return not is_taken and any(isinstance(each, Bottleneck) for each in module.modules())
