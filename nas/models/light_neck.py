"""The skeleton of a pretrained base: the backbone's stages, under a light neck of YOLO blocks.

It has no SPPF, which would pool over a whole crop, and lowered the accuracy of short runs.
"""

from functools import cache

from ultralytics.utils.ops import make_divisible

from ...search_spaces.bases import base_of, deepened
from ...search_spaces.candidate import Candidate
from ...search_spaces.levels import FINEST
from ...search_spaces.slots import HEAD
from .backbones import stages_of
from .graph import IMAGE, Node

CHANNELS = 64


def neck_channels(candidate: Candidate) -> int:
    return int(make_divisible(CHANNELS * candidate.width, 8))


@cache
def light_skeleton(skeleton: Candidate) -> tuple[Node, ...]:
    """The last node is the head."""
    levels, channels = skeleton.levels, neck_channels(skeleton)
    stages, nodes = stages_of(base_of(skeleton.base).backbone), list[Node]()

    def add(name: str, module: str, *arguments: object, reads: tuple[str, ...] = ()) -> str:
        nodes.append(Node(name, reads or (nodes[-1].name,), module, arguments=arguments))
        return name

    def merge(stage: str, lateral: str) -> str:
        joined = add(f"{stage}-join", "Concat", 1, reads=(nodes[-1].name, lateral))
        repeats = deepened(1, skeleton.depth)
        nodes.append(Node(stage, (joined,), "C3k2", repeats, (channels, False), slot=stage))
        return stage

    for level in range(FINEST, levels.deepest + 1):
        # Ultralytics builds a stand-in with the stage's channels and stride.
        name, reads = f"p{level}", nodes[-1].name if nodes else IMAGE
        stand_in = (stages[level].out_channels, 1, 2 if nodes else 2**FINEST)
        nodes.append(Node(name, (reads,), "Conv", 1, stand_in, slot=name, pretrained_level=level))
    maps = {
        level: add(f"lateral{level}", "Conv", channels, 1, reads=(f"p{level}",))
        for level in levels.numbers
    }
    for level in reversed(levels.numbers[:-1]):
        add(f"td{level}-up", "nn.Upsample", None, 2, "nearest")
        maps[level] = merge(f"td{level}", maps[level])
    for level in levels.numbers[1:]:
        add(f"bu{level}-down", "Conv", channels, 3, 2)
        maps[level] = merge(f"bu{level}", maps[level])
    return (*nodes, Node(HEAD, tuple(maps.values()), "Detect", 1, ("nc",), slot=HEAD))
