"""A space: the choices that a search may make."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from .architecture import (
    OPEN_STAGES,
    PLAIN,
    STAGES,
    STOCK,
    Architecture,
    Block,
    check_stage,
)
from .errors import unknown
from .files import Catalogue, as_list, blaming, validate

SPACES = Catalogue("space")
EACH_STAGE = "each"

# Picks one of the options of a named decision: Optuna, a random generator or a fixed answer.
Chooser = Callable[[str, Sequence[str]], str]


Words = Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
Switch = Annotated[tuple[bool, ...], BeforeValidator(as_list), Field(min_length=1)]


class Space(BaseModel):
    """Every combination of a base, a block for each stage, CFC, SFC and a head."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    description: str = ""
    base: Words
    stages: Mapping[str, Words] = {}
    cfc: Switch = (False,)
    sfc: Switch = (False,)
    head: Words = (STOCK,)
    published_rows: bool = True

    @classmethod
    def load(cls, name_or_file: str) -> Self:
        content = SPACES.read(name_or_file)
        with blaming(name_or_file):
            return validate(cls, content)

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        for base in self.base:
            if base not in OPEN_STAGES:
                raise unknown("base", base, OPEN_STAGES)
        for head in self.head:
            Architecture(base=self.base[0], head=head)
        for stage, blocks in self.stages.items():
            if stage not in (*STAGES, EACH_STAGE):
                raise unknown("stage", stage, (*STAGES, EACH_STAGE))
            if stage != EACH_STAGE:
                check_stage(stage, max(self.base, key=lambda base: stage in OPEN_STAGES[base]))
            for block in blocks:
                Block.parse(block)
        return self

    @property
    def bases(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.base))

    @property
    def blocks(self) -> list[Block]:
        return [Block.parse(block) for blocks in self.stages.values() for block in blocks]

    def decisions(self, base: str) -> dict[str, tuple[str, ...]]:
        """What is left to choose once the base is chosen. No two options are the same network."""
        return self._decisions[base]

    @cached_property
    def _decisions(self) -> dict[str, dict[str, tuple[str, ...]]]:
        default = self.stages.get(EACH_STAGE, (PLAIN,))
        others = {
            "cfc": [_on_off(on) for on in self.cfc],
            "sfc": [_on_off(on) for on in self.sfc],
            "head": list(self.head),
        }

        def on(base: str) -> dict[str, tuple[str, ...]]:
            blocks = {
                stage: [str(Block.parse(block)) for block in self.stages.get(stage, default)]
                for stage in OPEN_STAGES[base]
            }
            return {name: tuple(dict.fromkeys(each)) for name, each in (blocks | others).items()}

        return {base: on(base) for base in self.bases}

    def draw(self, choose: Chooser) -> Architecture:
        """A decision has the same options on every base that has it."""
        base = choose("base", self.bases)
        chosen = {name: choose(name, options) for name, options in self.decisions(base).items()}
        return Architecture(
            base=base,
            blocks=tuple((stage, Block.parse(chosen[stage])) for stage in OPEN_STAGES[base]),
            cfc=chosen["cfc"] == _on_off(True),
            sfc=chosen["sfc"] == _on_off(True),
            head=chosen["head"],
        )

    def neighbours(self, centre: Architecture, rng: random.Random, most: int) -> list[Architecture]:
        """Some of the networks that differ from this one in a single choice."""
        own = choices_of(centre)
        decisions = {"base": self.bases, **self.decisions(centre.base)}
        moves = [
            {name: o} for name, options in decisions.items() for o in options if o != own[name]
        ]
        return [self._with(own | move) for move in rng.sample(moves, min(most, len(moves)))]

    @cached_property
    def options(self) -> list[Architecture]:
        """For each option of each decision, a network that takes it."""
        return [
            self._with({"base": base, name: option})
            for base in self.bases
            for name, options in self.decisions(base).items()
            for option in options
        ]

    def _with(self, answers: Mapping[str, str]) -> Architecture:
        return self.draw(lambda name, options: answers.get(name, options[0]))

    @property
    def size(self) -> int:
        return sum(math.prod(map(len, self.decisions(base).values())) for base in self.bases)

    def __contains__(self, architecture: Architecture) -> bool:
        if architecture.base not in self.base:
            return False
        chosen = choices_of(architecture)
        decisions = self.decisions(architecture.base)
        return all(chosen[name] in options for name, options in decisions.items())


def choices_of(architecture: Architecture) -> dict[str, str]:
    """The answers that make `Space.draw` return this architecture."""
    stages = OPEN_STAGES.get(architecture.base, ())
    return {
        "base": architecture.base,
        **{stage: str(architecture.block_at(stage)) for stage in stages},
        "cfc": _on_off(architecture.cfc),
        "sfc": _on_off(architecture.sfc),
        "head": architecture.head,
    }


def _on_off(on: bool) -> str:
    return "on" if on else "off"
