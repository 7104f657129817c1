"""A candidate's network as a list of named nodes. Nothing is built here.

A node's name is the key of its weights and the seed of their initial values, so it must never
change. A layer of the base keeps its number in Ultralytics' model file, whatever is around it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...search_spaces.candidate import Candidate
from ...search_spaces.components import Kind
from ...search_spaces.slots import AFTER, HEAD, Component

IMAGE = "image"  # what the first node reads


class Node(NamedTuple):
    name: str
    inputs: tuple[str, ...]
    # For a layer of the base: Ultralytics' module, with its channels and repeats scaled already.
    module: str = ""
    repeats: int = 1
    arguments: tuple[Any, ...] = ()
    slot: str = ""  # that it is, if any
    component: Component | None = None
    pretrained_level: int = 0  # that it ends at, if it is a stage of a pretrained backbone


def with_components(skeleton: Sequence[Node], candidate: Candidate) -> list[Node]:
    """The skeleton's nodes with the blocks in them, and new nodes for the other components."""
    components, (*body, head) = candidate.components, skeleton
    nodes: list[Node] = []
    successors: dict[str, str] = {}  # Whatever read a stage now reads the block that follows it.

    def inputs_of(node: Node) -> list[str]:
        return [successors.get(name, name) for name in node.inputs]

    for node in body:
        nodes.append(
            node._replace(inputs=tuple(inputs_of(node)), component=components.get(node.slot))
        )
        if node.slot and (follower := components.get(slot := AFTER + node.slot)):
            nodes.append(Node(slot, (node.name,), slot=slot, component=follower))
            successors[node.name] = slot
    levels = inputs_of(head)
    for slot, component in components.items():
        if (entry := component.type).kind is Kind.NECK:
            reads = tuple(levels[level] for level in entry.reads)
            nodes.append(Node(slot, reads, slot=slot, component=component))
            levels[entry.reads[0]] = slot
    return [*nodes, head._replace(inputs=tuple(levels), component=components.get(HEAD))]


def routing(nodes: Sequence[Node]) -> Iterator[int | list[int]]:
    """What each node reads, as Ultralytics numbers it. A head always takes a list."""
    numbers = {IMAGE: -1} | {node.name: number for number, node in enumerate(nodes)}
    for number, node in enumerate(nodes):
        reads = [numbers[name] for name in node.inputs]
        if len(reads) > 1 or node.slot == HEAD:
            yield reads
        else:
            yield -1 if reads[0] == number - 1 else reads[0]
