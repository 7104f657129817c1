"""The skeleton of a pretrained base: the backbone's stages, under a light neck of YOLO blocks.

It has no SPPF, which would pool over a whole crop, and lowered the accuracy of short runs.
"""

from collections.abc import Sequence
from functools import cache

from ultralytics.utils.ops import make_divisible

from ...search_spaces.bases import base_of, deepened
from ...search_spaces.candidate import Candidate
from ...search_spaces.levels import FINEST
from ...search_spaces.model_file import PRETRAINED_STAGE
from ...search_spaces.slots import DOWN, FUSE, HEAD, UP
from .graph import IMAGE, Node
from .modules import LIGHT_HEAD

CHANNELS = 64


@cache
def light_skeleton(skeleton: Candidate) -> tuple[Node, ...]:
    """The last node is the head."""
    levels, channels = skeleton.levels, int(make_divisible(CHANNELS * skeleton.width, 8))
    backbone, nodes = base_of(skeleton.base).backbone, list[Node]()

    def add(
        name: str, slot: str, module: str, *arguments: object, reads: Sequence[str] = ()
    ) -> str:
        nodes.append(Node(name, tuple(reads or [nodes[-1].name]), module, 1, arguments, slot))
        return name

    def merge(stage: str, lateral: str) -> str:
        joined = add(f"{stage}-join", FUSE + stage, "Concat", 1, reads=(nodes[-1].name, lateral))
        repeats = deepened(1, skeleton.depth)
        nodes.append(Node(stage, (joined,), "C3k2", repeats, (channels, False), slot=stage))
        return stage

    for level in range(FINEST, levels.deepest + 1):
        name, reads = f"p{level}", (nodes[-1].name if nodes else IMAGE,)
        nodes.append(
            Node(name, reads, PRETRAINED_STAGE, 1, (backbone, level), name, in_backbone=True)
        )
    maps = {
        level: add(f"lateral{level}", "", "Conv", channels, 1, reads=(f"p{level}",))
        for level in levels.numbers
    }
    for level in reversed(levels.numbers[:-1]):
        add(f"td{level}-up", f"{UP}td{level}", "nn.Upsample", None, 2, "nearest")
        maps[level] = merge(f"td{level}", maps[level])
    for level in levels.numbers[1:]:
        add(f"bu{level}-down", f"{DOWN}bu{level}", "Conv", channels, 3, 2)
        maps[level] = merge(f"bu{level}", maps[level])
    add(HEAD, HEAD, LIGHT_HEAD, "nc", channels, reads=list(maps.values()))
    return tuple(nodes)
