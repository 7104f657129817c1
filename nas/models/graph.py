"""A candidate's network as a list of named nodes. Nothing is built here.

A node's name is the key of its weights and the seed of their initial values, so it must never
change. A layer of the base keeps its number in Ultralytics' model file, whatever is around it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...search_spaces.candidate import Candidate
from ...search_spaces.components import Kind
from ...search_spaces.errors import InputError
from ...search_spaces.model_file import Options
from ...search_spaces.slots import AFTER, HEAD, Component

IMAGE = "image"  # what the first node reads


class Node(NamedTuple):
    name: str
    inputs: tuple[str, ...]
    # For a layer of the base: its row in a model file.
    module: str = ""
    repeats: int = 1
    arguments: tuple[Any, ...] = ()
    slot: str = ""  # This is empty unless a part can replace the node.
    component: Component | None = None  # which goes into the module, or takes its place
    in_backbone: bool = False
    is_plugin: bool = False  # whether its module is a plug-in's class
    lists_one: bool = False  # whether it takes a list even for one input
    # Only a model file's nodes need these, since theirs are found by building it.
    stride: int = 0
    is_open: bool = True  # to a block, if it is a stage

    @property
    def takes_list(self) -> bool:
        return len(self.inputs) > 1 or self.lists_one or self.slot == HEAD


class Graph(NamedTuple):
    base: str
    options: Options
    nodes: tuple[Node, ...]  # The last is the head.


def with_components(skeleton: Sequence[Node], candidate: Candidate) -> tuple[Node, ...]:
    """The skeleton's nodes with the components in them, and new nodes for the other components."""
    components, (*body, head) = candidate.components, skeleton
    nodes: list[Node] = []
    successors: dict[str, str] = {}  # Whatever read a stage now reads the block that follows it.

    def filled(node: Node) -> Node:
        inputs = tuple(successors.get(name, name) for name in node.inputs)
        given = components.get(node.slot) if node.is_open else None
        return node._replace(inputs=inputs, component=given or node.component)

    for node in body:
        nodes.append(filled(node))
        if node.slot and (block := components.get(slot := AFTER + node.slot)):
            follower = Node(slot, (node.name,), slot=slot, component=block)
            nodes.append(follower._replace(in_backbone=node.in_backbone))
            successors[node.name] = slot
    strides, levels = {node.name: node.stride for node in body}, list(filled(head).inputs)
    from_finest = sorted(range(len(levels)), key=lambda level: strides[head.inputs[level]])
    for slot, component in components.items():
        if (entry := component.type).kind is Kind.NECK:
            if len(entry.reads) > len(levels):
                raise InputError(
                    f"{slot} needs {len(entry.reads)} levels, and {candidate.base} has fewer."
                )
            places = [from_finest[level] for level in entry.reads]
            nodes.append(
                Node(slot, tuple(levels[e] for e in places), slot=slot, component=component)
            )
            levels[places[0]] = slot
    return (*nodes, filled(head)._replace(inputs=tuple(levels)))


def routing(nodes: Sequence[Node]) -> Iterator[int | list[int]]:
    """What each node reads, as Ultralytics numbers it."""
    numbers = {IMAGE: -1} | {node.name: number for number, node in enumerate(nodes)}
    for number, node in enumerate(nodes):
        reads = [numbers[name] for name in node.inputs]
        if node.takes_list:
            yield reads
        else:
            yield -1 if reads[0] == number - 1 else reads[0]
