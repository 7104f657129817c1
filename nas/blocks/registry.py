"""The blocks that a name may put into a stage. A new block is one more entry here."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from torch import nn
from ultralytics.nn.modules import Bottleneck

from ...search_spaces.architecture import PLAIN, Block
from ...search_spaces.errors import InputError, unknown
from . import sr
from .star import Star, StarCAA

# Given all the Bottlenecks of one stage and the block's value, returns what takes their places.
Replace = Callable[[Sequence[Bottleneck], str | None], Sequence[nn.Module]]


@dataclass(frozen=True, kw_only=True)
class BlockType:
    summary: str
    replace: Replace
    value_pattern: str = ""
    value_help: str = "no value"
    folds_to_plain: bool = False


def _one_each(module: Callable[[int], nn.Module]) -> Replace:
    return lambda bottlenecks, _: [module(each.cv1.conv.in_channels) for each in bottlenecks]


BLOCKS = {
    PLAIN: BlockType(
        summary="The base's own Bottleneck",
        replace=lambda bottlenecks, _: bottlenecks,
        folds_to_plain=True,
    ),
    "sr": BlockType(
        summary="3×3 kernels with the outer taps scaled by den: sr:0.9, sr:learn",
        replace=sr.reweight,
        value_pattern=rf"[\d.]+|{sr.LEARN}",
        value_help=f"a number or '{sr.LEARN}'",
        folds_to_plain=True,
    ),
    "star": BlockType(summary="The product of two widened views", replace=_one_each(Star)),
    "star-caa": BlockType(summary="Star with context anchor attention", replace=_one_each(StarCAA)),
}


def block_type(block: Block) -> BlockType:
    """Look a block up, refusing an unknown name or a value that it cannot take."""
    if block.name not in BLOCKS:
        raise unknown("block", block.name, BLOCKS)
    found = BLOCKS[block.name]
    if not re.fullmatch(found.value_pattern, block.value or ""):
        raise InputError(f"Block '{block.name}' takes {found.value_help}, not '{block.value}'.")
    return found


def check_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        block_type(block)
