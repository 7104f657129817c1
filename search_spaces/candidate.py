"""A candidate: everything that a search or a grid may vary, with one name, `BASE+PART+...`."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, PlainValidator

from .bases import base_of, is_base
from .components import Kind
from .errors import InputError
from .levels import STOCK_LEVELS, Levels
from .registry import ALIASES, COMPONENTS, names_of
from .settings import CANDIDATE_SETTINGS, read_setting
from .slots import (
    AFTER,
    AFTER_ALL,
    ALL,
    DEPTH,
    HEAD,
    LEVELS,
    PLAIN,
    SHAPE_SLOTS,
    STAGE_SLOTS,
    STOCK,
    WIDTH,
    Choice,
    Component,
    check_component,
    read_part,
    slot_order,
    write_part,
)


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
    def parse(cls, name: str) -> Self:
        """Read a name or an alias, with its parts in any order."""
        first, *rest = map(str.strip, name.split("+"))
        # Only a known name is made lower case, since a base could be a file's path.
        known = first.lower() if is_base(first.lower()) else ALIASES.get(first.lower(), first)
        base, *parts = known.split("+") + rest
        return cls(base, tuple(choice for part in parts for choice in read_part(part)))

    def check(self) -> Self:
        """Refuse a component that is unknown or misplaced. Call this once plug-ins are loaded."""
        for slot, component in self.components.items():
            check_component(slot, component)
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
        return base_of(self.base).is_end2end and not self.option(HEAD)

    @property
    def is_equivariant(self) -> bool:
        """Whether it sees a defect alike in a crop and in a whole frame. A plug-in may not."""
        known = (COMPONENTS.get(each.name) for each in self.components.values())
        return base_of(self.base).is_equivariant and all(c and c.is_equivariant for c in known)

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
        """Of the plug-ins' revisions, those that this candidate uses."""
        names = {each.name for each in self.components.values()} if known else set()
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
    """What `all` or `after-all` stands for. Any other slot stands for itself."""
    if where == AFTER_ALL:
        return tuple(AFTER + stage for stage in levels.stages)
    if where != ALL:
        return (where,)
    # With no open stage, `all` names the first stage, which is then refused with the reason.
    return tuple(s for s in levels.stages if s not in base_of(base).closed) or levels.stages[:1]


@cache
def check_place(slot: str, base: str, levels: Levels) -> None:
    """Refuse a slot that this base does not have at these levels."""
    stage, closed = slot.removeprefix(AFTER), base_of(base).closed
    if slot in STAGE_SLOTS and stage not in levels.stages:
        raise InputError(
            f"There is no stage {stage} with levels:{levels}. "
            f"Choose from: {', '.join(levels.stages)}; or choose other levels."
        )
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
    for whole in (ALL, AFTER_ALL):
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
