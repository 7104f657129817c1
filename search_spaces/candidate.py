"""A candidate: everything that a search or a grid may vary, with one name, `BASE+PART+...`."""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, PlainValidator

from .bases import PRETRAINED, base_of, inspected, is_base
from .components import Kind
from .errors import InputError
from .levels import STOCK_LEVELS, Levels
from .model_file import file_name, files_in_use, is_model_file
from .registry import ALIASES, COMPONENTS, is_equivariant_part, names_of
from .settings import BOX_LOSS, CANDIDATE_SETTINGS, STOCK_BOX_LOSS, read_setting
from .slots import (
    AFTER,
    DEPTH,
    DOWN,
    HEAD,
    LEVELS,
    PLAIN,
    SHAPE_SLOTS,
    SPPF,
    STAGE_SLOTS,
    STOCK,
    WHOLES,
    WIDTH,
    Choice,
    Component,
    check_box_loss,
    check_component,
    prefix_of,
    read_part,
    slot_order,
    write_part,
)

# A file's name may hold a +, as in yolo11+cbam.yaml.
_BASE_AND_PARTS = re.compile(r"(.*?\.ya?ml\s*|[^+]*)(\+.*|)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Candidate:
    """A base, and an option for each slot that differs from it. Equal values have equal names."""

    base: str
    choices: tuple[Choice, ...] = ()

    def __post_init__(self) -> None:
        base, levels = base_of(self.base), levels_of(dict(self.choices).get(LEVELS, STOCK))
        chosen: dict[str, str] = {}
        for where, option in self.choices:
            for slot in slots_in(where, self.base, levels):
                if chosen.setdefault(slot, option) != option:
                    raise _clash(slot, chosen[slot], option)
        for slot in chosen:
            check_place(slot, self.base, levels)
        chosen[DEPTH] = base.effective_depth(chosen.get(DEPTH, STOCK))
        ordered = tuple((slot, chosen[slot]) for slot in slot_order() if chosen.get(slot))
        object.__setattr__(self, "choices", ordered)

    @classmethod
    def parse(cls, name: str, folder: Path | None = None) -> Self:
        """Read a name or an alias, with its parts in any order. `folder` is that of a grid."""
        match = _BASE_AND_PARTS.fullmatch(name)
        assert match is not None
        first, rest = match[1].strip(), list(map(str.strip, match[2].split("+")[1:]))
        if is_model_file(first):
            base, parts = file_name(first, folder), rest
        else:
            known = first.lower() if is_base(first.lower()) else ALIASES.get(first.lower(), first)
            base, *parts = known.split("+") + rest
        return cls(base, tuple(choice for part in parts for choice in read_part(part)))

    def check(self) -> Self:
        """Refuse a bad model file, or a component that is unknown or misplaced.

        Call this once plug-ins are loaded.
        """
        inspected(self.base)
        for slot, component in self.components.items():
            check_component(slot, component)
        check_box_loss(self.option(BOX_LOSS) or STOCK_BOX_LOSS)
        return self

    def plus(self, *parts: str) -> Self:
        return self.parse("+".join([str(self), *parts]))

    def has(self, parts: str) -> bool:
        try:
            return self.plus(parts) == self
        except InputError:
            return False

    def without(self, choices: Container[Choice]) -> Self:
        kept = tuple(choice for choice in self.choices if choice not in choices)
        return self if kept == self.choices else type(self)(self.base, kept)

    def option(self, slot: str) -> str:
        return dict(self.choices).get(slot, STOCK)

    def slots_of(self, parts: str) -> set[str]:
        """The slots of this candidate that these parts would fill."""
        places = (where for part in parts.split("+") for where, _ in read_part(part.strip()))
        return {slot for where in places for slot in slots_in(where, self.base, self.levels)}

    @property
    def width(self) -> float:
        return float(self.option(WIDTH) or 1)

    @property
    def depth(self) -> float:
        return float(self.option(DEPTH) or 1)

    @property
    def levels(self) -> Levels:
        return levels_of(self.option(LEVELS))

    @property
    def components(self) -> dict[str, Component]:
        """By slot: the blocks, the neck parts in the order in which they apply, and the head."""
        return {
            slot: Component.parse(option)
            for slot, option in self.choices
            if slot not in SHAPE_SLOTS and slot not in CANDIDATE_SETTINGS
        }

    @property
    def settings(self) -> dict[str, Any]:
        own = (choice for choice in self.choices if choice[0] in CANDIDATE_SETTINGS)
        return {key: read_setting(key, text) for key, text in own}

    @property
    def is_end2end(self) -> bool:
        return inspected(self.base).is_end2end and not self.option(HEAD)

    @property
    def is_equivariant(self) -> bool:
        """Whether it sees a defect alike in a crop and in a whole frame."""
        names = (each.name for each in self.components.values())
        return inspected(self.base).is_equivariant and all(map(is_equivariant_part, names))

    @property
    def network(self) -> Self:
        """Without its settings."""
        return self.without({each for each in self.choices if each[0] in CANDIDATE_SETTINGS})

    @cached_property
    def graph(self) -> Self:
        """The simplest network that fuses to the same layers, and so has the same costs."""
        return self.network.without({each for each in self.choices if fuses_away(each[1])})

    @property
    def skeleton(self) -> Self:
        """The base in this shape, with nothing put into it."""
        return self.without({each for each in self.choices if each[0] not in SHAPE_SLOTS})

    def revisions(self, known: Mapping[str, str]) -> dict[str, str]:
        """Of the revisions of plug-ins and model files, those that this candidate uses."""
        if not known:
            return {}
        names = {self.option(BOX_LOSS), *(each.name for each in self.components.values())}
        if is_model_file(self.base):
            in_file = (each.names for each in files_in_use() if each.name == self.base)
            names = names.union([self.base], *in_file)
        return {name: known[name] for name in sorted(names) if name in known}

    @cached_property
    def parts(self) -> tuple[str, ...]:
        return joined_parts(self.choices, self.base, self.levels)

    def __str__(self) -> str:
        return "+".join((self.base, *self.parts))


StoredCandidate = Annotated[Candidate, PlainValidator(Candidate.parse), PlainSerializer(str)]


def levels_of(option: str) -> Levels:
    return Levels.parse(option) if option else STOCK_LEVELS


def fuses_away(option: str) -> bool:
    known = COMPONENTS.get(option.partition(":")[0])
    return known is not None and known.kind is Kind.REPARAMETERISATION


def joined_parts(choices: Iterable[Choice], base: str, levels: Levels) -> tuple[str, ...]:
    """As a name has them: a block stands once, with all of its stages."""
    slots_with: dict[tuple[str, str | None], list[str]] = {}
    for slot, option in choices:
        slots_with.setdefault((option, None if slot in STAGE_SLOTS else slot), []).append(slot)
    return tuple(
        write_part(_abridged(",".join(slots), base, levels), option)
        for (option, _), slots in slots_with.items()
    )


@cache
def slots_in(where: str, base: str, levels: Levels) -> tuple[str, ...]:
    """What `all`, `after-all` and their like stand for. Any other slot stands for itself."""
    if where not in WHOLES:
        return (where,)
    prefix = prefix_of(where)
    slots = [prefix + s for s in base_of(base).stages(levels) if prefix + s in STAGE_SLOTS]
    # If there is no such place, it names the first one, which is then refused with the reason.
    first = next(each for each in (*slots, *STAGE_SLOTS) if prefix_of(each) == prefix)
    return tuple(each for each in slots if refusal_of(each, base, levels) is None) or (first,)


def refusal_of(slot: str, base: str, levels: Levels) -> InputError | None:
    try:
        check_place(slot, base, levels)
    except InputError as error:
        return error
    return None


@cache
def check_place(slot: str, base: str, levels: Levels) -> None:
    """Refuse a slot that this base does not have at these levels."""
    own = base_of(base)
    stage, closed = slot.removeprefix(prefix_of(slot)), own.closed
    if slot == LEVELS and own.is_file and levels != STOCK_LEVELS:
        raise InputError(f"The levels of {base} are those that its model file gives. Edit that.")
    if slot in STAGE_SLOTS and stage not in own.stages(levels):
        raise InputError(
            f"There is no stage {stage} with levels:{levels}. "
            f"Choose from: {', '.join(levels.stages)}; or choose other levels."
        )
    if slot == SPPF and not own.has_sppf:
        raise InputError(f"{base} has no SPPF to replace.")
    if slot == DOWN + stage and closed.get(stage) == PRETRAINED:
        raise InputError(f"Stage {stage} of {base} is pretrained, and keeps its own downsampler.")
    if slot in closed:
        others = ", ".join(each for each in levels.stages if each not in closed)
        choices = f"Choose from: {others}; or follow" if others else "Follow"
        raise InputError(
            f"Stage {slot} of {base} is {closed[slot]}, and takes no block. "
            f"{choices} it, at {AFTER}{slot}."
        )
    if slot in names_of(Kind.NECK) and (needed := len(COMPONENTS[slot].reads)) > len(
        levels.numbers
    ):
        raise InputError(
            f"{slot} needs {needed} levels or more, and levels:{levels} has fewer. "
            f"Choose a range, as in levels:{STOCK_LEVELS}."
        )


@cache
def _abridged(slots: str, base: str, levels: Levels) -> str:
    words = slots.split(",")
    for whole in WHOLES:
        members = slots_in(whole, base, levels)
        if set(members) <= set(words):
            words = list(dict.fromkeys(whole if word in members else word for word in words))
    return ",".join(words)


def _clash(slot: str, first: str, second: str) -> InputError:
    if slot == HEAD:
        return InputError(f"There are two heads, {first} and {second}. Keep one.")
    if slot in STAGE_SLOTS:
        return InputError(
            f"Stage {slot} has both {first or PLAIN} and {second or PLAIN}. Keep one."
        )
    return InputError(f"There are two values for {slot}. Keep one.")
