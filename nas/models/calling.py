"""How a module that Ultralytics does not know gets its arguments from a row of a model file.

A fork of Ultralytics has a branch in its parser for each such module. Here, the names of the
module's parameters decide.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from torch import nn
from ultralytics.utils.ops import make_divisible

from ...search_spaces.bases import deepened
from ...search_spaces.errors import InputError
from ...search_spaces.model_file import Options
from ..blocks.plugins import fault_of
from .graph import Node

READ_CHANNELS = "c1"  # among a row's arguments
_IN = re.compile(r"c|c1|c_?in|chs?|dim|inc|inp|(in(put)?_?)?(channels?|planes?|dims?)|in_?chs?")
_OUT = re.compile(r"c2|c_?out|ouc|oup|out(put)?_?(c|ch|channels?|planes?|dim)?")
_LEAST_CLEAR_CHANNELS = 64  # A smaller number could as well be a ratio or a kernel.


def call_by_signature(
    maker: Callable[..., nn.Module],
    node: Node,
    channels: Sequence[int],
    options: Options,
    classes: int,
) -> nn.Module:
    """As Ultralytics calls its own: `Module(c1, c2, n, *rest)`, with those that it takes."""
    parameters = [
        each
        for each in inspect.signature(maker).parameters.values()
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    names, repeats = [each.name for each in parameters], scaled_repeats(node, options)
    given, read = arguments_of(node, classes), list(channels) if node.takes_list else channels[0]
    lacks_one = len(given) < sum(each.default is each.empty for each in parameters)
    if READ_CHANNELS in given:
        arguments = [read if each == READ_CHANNELS else each for each in given]
    elif lacks_one or (names and _IN.fullmatch(names[0])):
        arguments = [read, *_after_channels(given, names[1:], read, options)]
        if names[2:3] == ["n"] and arguments[1:]:
            arguments, repeats = [*arguments[:2], repeats, *arguments[2:]], 1
        if names[3:4] == ["c3k"] and arguments[2:] and options.scale in ("m", "l", "x"):
            arguments[3:4] = [True]
    else:
        arguments = given
    try:
        copies = [maker(*arguments) for _ in range(repeats)]
    except Exception as error:
        call = f"{node.module}({', '.join(map(repr, arguments))})"
        raise InputError(f"{fault_of(error)} It was called as {call}.") from None
    return nn.Sequential(*copies) if copies[1:] else copies[0]


def _after_channels(
    given: list[Any], names: Sequence[str], read: Any, options: Options
) -> list[Any]:
    """The row's first number can be the channels to give, or only repeat those that it reads."""
    if not given or type(first := given[0]) is not int:
        return given
    if names and _OUT.fullmatch(names[0]):
        return [widened(first, options), *given[1:]]
    if first % 8 or read not in (first, widened(first, options)):
        return given
    if first < _LEAST_CLEAR_CHANNELS and len(given) <= len(names):
        raise InputError(
            f"Its {first} could be its channels, or its {names[0]}. Write {READ_CHANNELS} for the "
            f"channels, as in [{READ_CHANNELS}] or [{READ_CHANNELS}, {first}]."
        )
    return given[1:]


def arguments_of(node: Node, classes: int) -> list[Any]:
    return [classes if each == "nc" else each for each in node.arguments]


def scaled_repeats(node: Node, options: Options) -> int:
    return deepened(node.repeats, options.depth) if node.repeats > 1 else 1


def widened(channels: int, options: Options) -> int:
    return int(make_divisible(min(channels, options.max_channels) * options.width, 8))
