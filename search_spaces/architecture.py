"""Architectures and their canonical names, `BASE+PART+...`.

Any word parses as a block: whether that block exists is for the registry in `nas` to say.
"""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from typing import Annotated, NamedTuple, Self

from pydantic import PlainSerializer, PlainValidator

from .errors import InputError, unknown

STAGES = ("p2", "p3", "p4", "p5", "td4", "td3", "bu4", "bu5")
AFTER = "after-"  # a block at after-p5 follows that stage, as a layer of its own
AFTER_STAGES = tuple(AFTER + stage for stage in STAGES)
SLOTS = (*STAGES, *AFTER_STAGES)
ALL, AFTER_ALL = "all", AFTER + "all"
_YOLO12_STAGES = tuple(stage for stage in STAGES if stage not in ("p4", "p5"))

# The bases that take parts, each with its stages that hold Bottlenecks.
OPEN_STAGES = {"yolo11n": STAGES, "yolo12n": _YOLO12_STAGES, "yolo12n-turbo": _YOLO12_STAGES}
COMPARATORS = ("yolov5n", "yolov6n", "yolov8n", "yolov9t", "yolov10n", "yolo26n")
BASES = (*OPEN_STAGES, *COMPARATORS)

PLAIN = "plain"
STOCK = "stock"
CALIBRATIONS = ("cfc", "sfc")
SHARED_HEADS = ("lscd", "lsdecd")
HEADS = (STOCK, *SHARED_HEADS)

ALIASES = {
    "fmsd-yolo12": "yolo12n-turbo+sr:0.9@p2,p3,bu5+cfc+sfc+lsdecd",
    "scd-yolo": "yolo11n+star-caa@all+lsdecd",
}

_BLOCK = re.compile(r"(?P<name>[a-z][\w-]*)(:((?P<number>\d*\.?\d+)|(?P<word>[a-z]+)))?", re.ASCII)


class Block(NamedTuple):
    """What fills a stage: `NAME[:VALUE]`."""

    name: str
    value: str | None = None

    @classmethod
    @cache
    def parse(cls, text: str) -> Self:
        """Spellings of the same block are equal: `sr` is `sr:0.90`, and `sr:1.0` is `plain`."""
        match = _BLOCK.fullmatch(text.strip().lower())
        if not match:
            raise InputError(f"'{text}' is not a block. Write NAME or NAME:VALUE, as in sr:0.9.")
        name, number = match["name"], match["number"]
        value = f"{Decimal(number).normalize():f}" if number else match["word"]
        if name == "sr":
            return cls(PLAIN) if value == "1" else cls(name, value or "0.9")
        return cls(PLAIN if name == "none" else name, value)

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}:{self.value}"


_PLAIN_BLOCK = Block(PLAIN)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """One network. Two values are equal exactly when they describe the same one."""

    base: str
    blocks: tuple[tuple[str, Block], ...] = ()
    cfc: bool = False
    sfc: bool = False
    head: str = STOCK

    def __post_init__(self) -> None:
        if self.base not in BASES:
            raise unknown("base", self.base, [*BASES, *ALIASES])
        if self.head not in HEADS:
            raise unknown("head", self.head, HEADS)
        filled: dict[str, Block] = {}
        if self.base in COMPARATORS and (self.blocks or self.cfc or self.sfc or self.head != STOCK):
            raise InputError(
                f"{self.base} is a comparator and takes no parts. "
                f"These bases do: {', '.join(OPEN_STAGES)}."
            )
        for stage, block in self.blocks:
            check_stage(stage, self.base)
            if filled.setdefault(stage, block) != block:
                raise InputError(f"Stage {stage} has both {filled[stage]} and {block}. Keep one.")
        ordered = (
            (s, filled[s]) for s in sorted(filled, key=SLOTS.index) if filled[s] != _PLAIN_BLOCK
        )
        object.__setattr__(self, "blocks", tuple(ordered))

    @classmethod
    def parse(cls, name: str) -> Self:
        """Read a name or an alias, with its parts in any order."""
        first, *rest = (word.strip() for word in name.lower().split("+"))
        base, *parts = ALIASES.get(first, first).split("+") + rest
        blocks: list[tuple[str, Block]] = []
        for part in parts:
            if "@" in part:
                blocks += _placed(part, base)
            elif part not in (*CALIBRATIONS, *SHARED_HEADS):
                refusal = unknown("part", part, [*CALIBRATIONS, *SHARED_HEADS])
                raise InputError(f"{refusal} A block needs its stages, as in star@p2,p3.")
        heads = [head for head in SHARED_HEADS if head in parts]
        if len(heads) > 1:
            raise InputError(f"'{name}' has two heads, {' and '.join(heads)}. Keep one.")
        return cls(
            base=base,
            blocks=tuple(blocks),
            cfc="cfc" in parts,
            sfc="sfc" in parts,
            head=heads[0] if heads else STOCK,
        )

    def plus(self, *parts: str) -> Self:
        return self.parse("+".join([str(self), *parts]))

    def without(self, stage: str) -> Self:
        return replace(self, blocks=tuple(pair for pair in self.blocks if pair[0] != stage))

    def has(self, parts: str) -> bool:
        try:
            return self.plus(parts) == self
        except InputError:
            return False

    @property
    def pieces(self) -> frozenset[str]:
        """The parts, with a block counted once for each of its stages."""
        return frozenset(
            [*(_part(block, stage, self.base) for stage, block in self.blocks), *self._tail]
        )

    def block_at(self, stage: str) -> Block:
        return dict(self.blocks).get(stage, _PLAIN_BLOCK)

    @property
    def parts(self) -> tuple[str, ...]:
        """In canonical order: blocks by their first stage, then CFC, SFC and the head."""
        stages_of: dict[Block, list[str]] = {}
        for stage, block in self.blocks:
            stages_of.setdefault(block, []).append(stage)
        placed = (_part(block, ",".join(slots), self.base) for block, slots in stages_of.items())
        return (*placed, *self._tail)

    @property
    def _tail(self) -> list[str]:
        others = {"cfc": self.cfc, "sfc": self.sfc, self.head: self.head != STOCK}
        return [part for part, present in others.items() if present]

    def __str__(self) -> str:
        return "+".join((self.base, *self.parts))


# An architecture that is stored as its name.
Named = Annotated[Architecture, PlainValidator(Architecture.parse), PlainSerializer(str)]


def slots_in(where: str, base: str) -> list[str]:
    """What `p2,p3`, `all` or `after-all` stands for."""
    words = [word.strip() for word in where.split(",")]
    return [slot for word in words for slot in _whole_sets(base).get(word, [word])]


@cache
def _placed(part: str, base: str) -> tuple[tuple[str, Block], ...]:
    block, _, where = part.partition("@")
    return tuple((slot, Block.parse(block)) for slot in slots_in(where, base))


def _whole_sets(base: str) -> dict[str, tuple[str, ...]]:
    return {ALL: OPEN_STAGES.get(base, STAGES), AFTER_ALL: AFTER_STAGES}


@cache
def _part(block: Block, where: str, base: str) -> str:
    for word, whole in _whole_sets(base).items():
        where = where.replace(",".join(whole), word)
    return f"{block}@{where}"


@cache
def check_stage(stage: str, base: str) -> None:
    """Refuse a stage that does not exist, or that takes no block on this base."""
    if stage not in SLOTS:
        raise unknown("stage", stage, AFTER_STAGES if stage.startswith(AFTER[:2]) else STAGES)
    if stage not in OPEN_STAGES[base] and stage not in AFTER_STAGES:
        raise InputError(
            f"Stage {stage} of {base} is an attention stage and takes no block. "
            f"Choose from: {', '.join(OPEN_STAGES[base])}; or follow it, at {AFTER}{stage}."
        )
