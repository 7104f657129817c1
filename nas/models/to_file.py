"""A candidate's network, written as an Ultralytics model file."""

import json
from collections.abc import Iterator
from typing import Any

from ...search_spaces.candidate import Candidate
from ...search_spaces.model_file import MOST_CHANNELS, Options
from .detector import graph_of
from .graph import Node, routing


def as_yaml(candidate: Candidate, classes: int) -> str:
    """Stock Ultralytics builds it too, unless it names a component or a module of fmsd's."""
    graph, settings = graph_of(candidate), candidate.parts[len(candidate.network.parts) :]
    rows = [
        _row(number, node, reads)
        for number, (node, reads) in enumerate(zip(graph.nodes, routing(graph.nodes), strict=True))
    ]
    backbone = sum(node.in_backbone for node in graph.nodes)
    lines = [
        f"# {candidate.network}",
        *(
            [f"# A model file holds no settings, so add +{'+'.join(settings)} to its name."]
            * bool(settings)
        ),
        f"nc: {classes}",
        *_options(graph.options),
        "\n# [from, repeats, module, args]  # number, place",
        "backbone:",
        *rows[:backbone],
        "\nhead:",
        *rows[backbone:],
    ]
    return "\n".join(lines)


def _options(options: Options) -> Iterator[str]:
    depth, width = options.depth, options.width
    if options.scale:
        yield "scales:  # [depth, width, max_channels]"
        yield f"  {options.scale}: [{depth}, {width}, {min(options.max_channels, MOST_CHANNELS):g}]"
    else:
        yield from (f"depth_multiple: {depth}", f"width_multiple: {width}")
    for key in ("activation", "reg_max", "end2end"):
        if (value := getattr(options, key)) != Options._field_defaults[key]:
            yield f"{key}: {_text(value)}"


def _row(number: int, node: Node, reads: int | list[int]) -> str:
    module = "+".join(filter(None, [node.module, str(node.component or "")]))
    place = node.slot and f", {node.slot}{'' if node.is_open else ' (takes no block)'}"
    return f"  - [{reads}, {node.repeats}, {module}, {_text(node.arguments)}]  # {number}{place}"


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if value is None or isinstance(value, bool) or value == "nc":
        return str(value)
    return json.dumps(value, ensure_ascii=False)
