"""The skeleton of an Ultralytics base, at any width, depth and levels.

All of these bases have one plan. The backbone has a stage at each of P2 to P5, and then a tail. The
neck takes two steps down and two steps up, and each step joins two levels and ends in a stage.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from ultralytics.utils import ROOT, YAML
from ultralytics.utils.ops import make_divisible

from ...search_spaces.bases import Base, base_of, deepened, has_attention
from ...search_spaces.candidate import Candidate
from ...search_spaces.levels import DEEPEST, STOCK_LEVELS
from ...search_spaces.model_file import Options
from ...search_spaces.slots import DOWN, FUSE, HEAD, SPPF, UP
from .graph import IMAGE, Node
from .modules import TURBO_ATTENTION

_BACKBONE_STAGES = {2: 2, 3: 4, 4: 6, 5: 8}  # the layer's number, by level
_STOCK_STEPS = ("td4", "td3", "bu4", "bu5")
# The stock neck does not reach P2. Such a step copies the next deeper one, at half its width.
_COPIED_STEPS = {"td2": "td3", "bu3": "bu4"}
_WITHOUT_CHANNELS = ("Concat", "nn.Upsample")
# How many of their arguments, from the first, count channels. Ultralytics scales only the first.
_CHANNEL_ARGUMENTS = {"ELAN1": 3, "RepNCSPELAN4": 3, "SPPELAN": 2}
_REPEATS_ARGUMENT = {"RepNCSPELAN4": 3}
_TURBO_GROUPS = {"1": 2, "3": 4}  # by layer


@cache
def yolo_skeleton(skeleton: Candidate) -> tuple[Node, ...]:
    """The last node is the head."""
    base, levels = base_of(skeleton.base), skeleton.levels
    *layers, head = _stock_nodes(base)
    first_step = len(_config(base.config)["backbone"])
    nodes = _backbone(layers[:first_step], levels.deepest)
    features = {level: str(number) for level, number in _BACKBONE_STAGES.items()}
    outputs = {levels.deepest: nodes[-1].name}
    steps = _neck_steps(layers[first_step:])
    for level in reversed(levels.numbers[:-1]):
        nodes += (step := _joined(steps[f"td{level}"], nodes[-1].name, features[level]))
        # The way up joins what the way down upsampled, which in some bases was narrowed first.
        upsampler = next(step[i - 1] for i, node in enumerate(step) if node.module == "Concat")
        features[level + 1], outputs[level] = upsampler.inputs[0], step[-1].name
    for level in levels.numbers[1:]:
        nodes += _joined(steps[f"bu{level}"], nodes[-1].name, features[level])
        outputs[level] = nodes[-1].name
    reads = tuple(outputs[level] for level in levels.numbers)
    nodes = _scaled(nodes, skeleton)
    return (
        *(map(_turbo, nodes) if base.is_turbo else nodes),
        head._replace(inputs=reads, slot=HEAD),
    )


def yolo_options(base: Base) -> Options:
    """The nodes are scaled already, but the scale's letter still gives some modules their form."""
    own = _config(base.config) if base.config else {}
    shared = {key: own[key] for key in ("activation", "reg_max", "end2end") if key in own}
    return Options(base.scale, **shared)


@cache
def _config(file: str) -> dict[str, Any]:
    """Read from inside the package. Looked up by name, a file in the working folder would win."""
    return dict(YAML.load(ROOT / "cfg/models" / file))


def _stock_nodes(base: Base) -> Iterator[Node]:
    config = _config(base.config)
    for number, (_, repeats, module, arguments) in enumerate(config["backbone"] + config["head"]):
        yield Node(
            str(number), (str(number - 1) if number else IMAGE,), module, repeats, tuple(arguments)
        )


def _backbone(layers: list[Node], deepest: int) -> list[Node]:
    """Cut after its deepest level. The tail moves there, and takes that stage's width."""
    for level, number in _BACKBONE_STAGES.items():
        layers[number - 1] = layers[number - 1]._replace(slot=f"{DOWN}p{level}")
        layers[number] = layers[number]._replace(slot=f"p{level}")
    kept, last = layers[: _BACKBONE_STAGES[deepest] + 1], _BACKBONE_STAGES[DEEPEST]
    share = kept[-1].arguments[0] / layers[last].arguments[0]
    for node in layers[last + 1 :]:
        slot = SPPF if node.module.startswith("SPP") else ""
        kept.append(_widened(node, share)._replace(inputs=(kept[-1].name,), slot=slot))
    return [node._replace(in_backbone=True) for node in kept]


def _neck_steps(layers: Sequence[Node]) -> dict[str, list[Node]]:
    joins = [number for number, node in enumerate(layers) if node.module == "Concat"]
    ends = [join + len(layers) - joins[-1] for join in joins]
    steps = {
        stage: list(layers[start:end])
        for stage, start, end in zip(_STOCK_STEPS, [0, *ends], ends, strict=False)
    }
    for stage, model in _COPIED_STEPS.items():
        steps[stage] = [
            _widened(node, 0.5)._replace(name=f"{stage}-{number}")
            for number, node in enumerate(steps[model])
        ]
    for stage, step in steps.items():
        join = [node.module for node in step].index("Concat")
        resizing = (UP if stage.startswith("td") else DOWN) + stage
        for number, slot in ((join - 1, resizing), (join, FUSE + stage), (-1, stage)):
            step[number] = step[number]._replace(slot=slot)
    return steps


def _turbo(node: Node) -> Node:
    """The YOLOv12 authors' later release: grouped downsampling, smaller position kernels."""
    if groups := _TURBO_GROUPS.get(node.name):
        return node._replace(arguments=(*node.arguments, None, groups))
    return node._replace(module=TURBO_ATTENTION) if node.module == "A2C2f" else node


def _joined(step: Sequence[Node], previous: str, lateral: str) -> list[Node]:
    nodes = []
    for node in step:
        nodes.append(
            node._replace(inputs=(previous, lateral) if node.module == "Concat" else (previous,))
        )
        previous = node.name
    return nodes


def _widened(node: Node, factor: float) -> Node:
    if node.module in _WITHOUT_CHANNELS:
        return node
    count = 1 if factor == 1 else _CHANNEL_ARGUMENTS.get(node.module, 1)
    channels = (make_divisible(each * factor, 8) for each in node.arguments[:count])
    return node._replace(arguments=(*channels, *node.arguments[count:]))


def _scaled(nodes: Sequence[Node], skeleton: Candidate) -> list[Node]:
    """By the base's scale as Ultralytics does it, and by the candidate's width and depth."""
    base = base_of(skeleton.base)
    depth, width, most = _config(base.config).get("scales", {}).get(base.scale, (1, 1, math.inf))
    scaled: list[Node] = []
    for node in nodes:
        if node.module not in _WITHOUT_CHANNELS:
            capped = _with_argument(node, 0, min(node.arguments[0], most))
            node = _deepened(_widened(capped, width * skeleton.width), depth, skeleton.depth)
        scaled.append(node)
    is_stock = skeleton.width == 1 and skeleton.levels == STOCK_LEVELS
    return scaled if is_stock else _with_room_for_attention(scaled)


def _deepened(node: Node, own: float, factor: float) -> Node:
    if (place := _REPEATS_ARGUMENT.get(node.module)) is not None:
        return _with_argument(node, place, deepened(node.arguments[place], factor))
    repeats = deepened(deepened(node.repeats, own), factor) if node.repeats > 1 else 1
    return node._replace(repeats=repeats)


def _with_room_for_attention(nodes: list[Node]) -> list[Node]:
    """Attention splits its channels into heads, so it takes only some widths."""
    for number, node in enumerate(nodes):
        if has_attention(node.module, node.arguments):
            channels = node.arguments[0]
            if not _splits_into_heads(node.module, channels):
                fitting = make_divisible(channels, 64 if channels <= 256 else 128)
                # Most of these must be as wide as the layer before them.
                for own in (number - 1, number):
                    if nodes[own].arguments[0] == channels:
                        nodes[own] = _with_argument(nodes[own], 0, fitting)
    return nodes


def _splits_into_heads(module: str, channels: int) -> bool:
    hidden = channels // 2
    return hidden % (32 if module == "A2C2f" else max(hidden // 64, 1)) == 0


def _with_argument(node: Node, place: int, value: int) -> Node:
    return node._replace(arguments=(*node.arguments[:place], value, *node.arguments[place + 1 :]))
