"""The blocks that a name may put into a stage or after one. A built-in one is an entry here."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from torch import nn
from ultralytics.nn.modules import Bottleneck

from ...search_spaces.architecture import AFTER, PLAIN, Architecture, Block
from ...search_spaces.errors import InputError, unknown
from ...search_spaces.files import blaming
from ...search_spaces.space import Space
from . import sr
from .star import Star, StarCAA

# Builds a module for so many channels, with the block's value.
Make = Callable[[int, str | None], nn.Module]
# Changes all the Bottlenecks of one stage, by the block's value.
Adapt = Callable[[Sequence[Bottleneck], str | None], None]


@dataclass(frozen=True, kw_only=True)
class BlockType:
    """It is either made, as a module of its own, or adapts the Bottlenecks that are there."""

    summary: str
    make: Make | None = None
    adapt: Adapt = lambda *_: None
    value_pattern: str = ""
    value_help: str = "no value"
    revision: str | None = None  # of its plug-in

    @property
    def folds_to_plain(self) -> bool:
        return self.make is None


BUILT_IN = {
    PLAIN: BlockType(summary="The base's own Bottleneck"),
    "sr": BlockType(
        summary="3×3 kernels with the outer taps scaled by den: sr:0.9, sr:learn",
        adapt=sr.reweight,
        value_pattern=rf"[\d.]+|{sr.LEARN}",
        value_help=f"a number or '{sr.LEARN}'",
    ),
    "star": BlockType(summary="The product of two widened views", make=lambda c, _: Star(c)),
    "star-caa": BlockType(
        summary="Star with context anchor attention", make=lambda c, _: StarCAA(c)
    ),
}
BLOCKS = dict(BUILT_IN)  # with those of the plug-ins in use
_TRIAL_CHANNELS = 64


def block_type(block: Block) -> BlockType:
    """Look a block up, refusing an unknown name or a value that it cannot take."""
    if block.name not in BLOCKS:
        raise InputError(f"{unknown('block', block.name, BLOCKS)} Or name its file with --plugin.")
    found = BLOCKS[block.name]
    if not re.fullmatch(found.value_pattern, block.value or ""):
        raise InputError(f"Block '{block.name}' takes {found.value_help}, not '{block.value}'.")
    return found


def revisions() -> dict[str, str]:
    return {name: each.revision for name, each in BLOCKS.items() if each.revision}


def check_architectures(architectures: Iterable[Architecture]) -> None:
    for slot, block in dict.fromkeys(pair for each in architectures for pair in each.blocks):
        _check(slot, block)


def check_space(space: Space) -> None:
    for key, blocks in space.stages.items():
        with blaming(f"stages.{key}"):
            for block in blocks:
                _check(key, Block.parse(block))


def _check(where: str, block: Block) -> None:
    found = block_type(block)
    if found.make and found.revision:
        found.make(_TRIAL_CHANNELS, block.value)
    elif AFTER in where and not found.make and block.name != PLAIN:
        raise InputError(
            f"{block.name} changes a stage's own kernels, so it cannot follow a stage."
        )
