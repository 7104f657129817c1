"""A space: the choices that a search may make."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from .architecture import (
    AFTER,
    AFTER_ALL,
    AFTER_STAGES,
    ALL,
    OPEN_STAGES,
    PLAIN,
    SLOTS,
    STOCK,
    Architecture,
    Block,
    check_stage,
    slots_in,
)
from .errors import InputError, unknown
from .files import Catalogue, blaming, validate
from .options import block_names, part_names, words

SPACES = Catalogue("space")
# Each stands for the slots of its set that no other key names, each chosen on its own.
_EACH = {"each": ALL, f"{AFTER}each": AFTER_ALL}

# Picks one of the options of a named decision: Optuna, a random generator or a fixed answer.
Chooser = Callable[[str, Sequence[str]], str]

Words = Annotated[tuple[str, ...], BeforeValidator(words), Field(min_length=1)]
Switch = Annotated[tuple[bool, ...], BeforeValidator(words), Field(min_length=1)]


class Placement(NamedTuple):
    """Slots that all take the same one of some blocks."""

    slots: tuple[str, ...]
    blocks: tuple[str, ...]


class Space(BaseModel):
    """Every combination of a base, a block for each stage, CFC, SFC and a head."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    description: str = ""
    base: Words
    stages: Mapping[str, Words] = {}
    cfc: Switch = (False,)
    sfc: Switch = (False,)
    head: Words = (STOCK,)
    published_rows: bool = True
    fixed: Annotated[tuple[str, ...], BeforeValidator(part_names)] = ()

    @classmethod
    def load(cls, name_or_file: str) -> Self:
        content = SPACES.read(name_or_file)
        with blaming(name_or_file):
            return validate(cls, content)

    @model_validator(mode="before")
    @classmethod
    def _fix_parts(cls, content: dict[str, Any]) -> dict[str, Any]:
        """A fixed part is a choice with one option."""
        stages = content.get("stages") or {}
        if not isinstance(stages, dict):
            raise InputError("stages: Write one line for each, as in `p2: [plain, star]`.")
        content = content | {"stages": (stages := dict(stages))}
        for part in "+".join(part_names(content.get("fixed", ()))).lower().split("+"):
            if not (part := part.strip()):
                continue
            with blaming("fixed"):
                whole = Architecture(base=next(iter(OPEN_STAGES))).plus(part)
                block, _, where = part.partition("@")
                key, value = ("head", part) if whole.head != STOCK else (part, True)
                if (where in stages) if where else (key in content):
                    raise InputError(f"{where or key} is a choice too. Keep one.")
            (stages if where else content)[where or key] = block if where else value
        return content

    @field_validator("stages", mode="before")
    @classmethod
    def _spell_out(cls, stages: dict[Any, Any]) -> dict[str, list[str]]:
        spelt = {}
        for key, given in stages.items():
            with blaming(f"stages.{key}"):
                blocks = [str(Block.parse(name)) for name in block_names(given)]
                if (where := ",".join(map(str, words(key)))) in spelt:
                    raise InputError("It stands twice. Keep one.")
                spelt[where] = list(dict.fromkeys(blocks))
        return spelt

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        for base in self.base:
            if base not in OPEN_STAGES:
                raise unknown("base", base, OPEN_STAGES)
        for head in self.head:
            Architecture(base=self.base[0], head=head)
        for key in self.stages.keys() - _EACH.keys():
            for word in set(key.split(",")) - {ALL, AFTER_ALL}:
                with blaming(f"stages.{key}"):
                    if word not in SLOTS:
                        raise unknown("stage", word, (*SLOTS, ALL, AFTER_ALL, *_EACH))
                    check_stage(word, max(self.base, key=lambda base: word in OPEN_STAGES[base]))
        for base in self.bases:
            with blaming("fixed"):
                Architecture(base=base).plus(*self.fixed)
            slots = [slot for each in self.placements(base).values() for slot in each.slots]
            for slot in (slot for slot in slots if slots.count(slot) > 1):
                raise InputError(f"stages: {slot} stands under two keys. Keep one.")
        return self

    @property
    def bases(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.base))

    def placements(self, base: str) -> dict[str, Placement]:
        """The decisions on blocks, by name. Every stage that takes one is among them."""
        return self._placements[base]

    @cached_property
    def _placements(self) -> dict[str, dict[str, Placement]]:
        def on(base: str) -> Iterator[tuple[str, Placement]]:
            named = set()
            for key in self.stages.keys() - _EACH.keys():
                slots = [s for s in slots_in(key, base) if s in (*OPEN_STAGES[base], *AFTER_STAGES)]
                named.update(slots)
                yield from [(key, Placement(tuple(slots), self.stages[key]))] if slots else []
            for key, blocks in ({"each": (PLAIN,)} | dict(self.stages)).items():
                if key in _EACH:
                    others = (slot for slot in slots_in(_EACH[key], base) if slot not in named)
                    yield from ((slot, Placement((slot,), blocks)) for slot in others)

        return {
            base: dict(sorted(on(base), key=lambda item: SLOTS.index(item[1].slots[0])))
            for base in self.bases
        }

    def decisions(self, base: str) -> dict[str, tuple[str, ...]]:
        """What is left to choose once the base is chosen. No two options are the same network."""
        return {name: each.blocks for name, each in self.placements(base).items()} | self._others

    @cached_property
    def _others(self) -> dict[str, tuple[str, ...]]:
        options = {"cfc": map(_on_off, self.cfc), "sfc": map(_on_off, self.sfc), "head": self.head}
        return {name: tuple(dict.fromkeys(each)) for name, each in options.items()}

    def draw(self, choose: Chooser) -> Architecture:
        """A decision has the same options on every base that has it."""
        base = choose("base", self.bases)
        chosen = {name: choose(name, options) for name, options in self.decisions(base).items()}
        placed = self.placements(base).items()
        return Architecture(
            base=base,
            blocks=tuple(
                (s, Block.parse(chosen[name])) for name, each in placed for s in each.slots
            ),
            cfc=chosen["cfc"] == _on_off(True),
            sfc=chosen["sfc"] == _on_off(True),
            head=chosen["head"],
        )

    def choices_of(self, architecture: Architecture) -> dict[str, str]:
        """The answers that make `draw` return this architecture, if any do."""
        placed = self.placements(architecture.base).items()
        return {
            "base": architecture.base,
            **{name: str(architecture.block_at(each.slots[0])) for name, each in placed},
            "cfc": _on_off(architecture.cfc),
            "sfc": _on_off(architecture.sfc),
            "head": architecture.head,
        }

    def neighbours(self, centre: Architecture, rng: random.Random, most: int) -> list[Architecture]:
        """Some of the networks that differ from this one in a single choice."""
        own = self.choices_of(centre)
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
        def choose(name: str, options: Sequence[str]) -> str:
            return answers[name] if answers.get(name) in options else options[0]

        return self.draw(choose)

    @property
    def size(self) -> int:
        return sum(math.prod(map(len, self.decisions(base).values())) for base in self.bases)

    def __contains__(self, architecture: Architecture) -> bool:
        if architecture.base not in self.base:
            return False
        return self._with(self.choices_of(architecture)) == architecture


def _on_off(on: bool) -> str:
    return "on" if on else "off"
