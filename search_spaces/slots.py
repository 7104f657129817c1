"""The slots of a candidate, and the options that each one takes.

A slot is a measure of the shape, a stage, the place after a stage, a neck part, the head or a
setting. An option is text in one canonical spelling. STOCK means that the slot is left as it is.
"""

import re
from decimal import Decimal
from functools import cache
from typing import NamedTuple, Self

from .components import ComponentType, Kind
from .errors import InputError, unknown
from .levels import DEEPEST, FINEST, STOCK_LEVELS, Levels
from .registry import COMPONENTS, names_of
from .settings import CANDIDATE_SETTINGS, read_setting, setting_text

STOCK = ""
PLAIN, STOCK_HEAD = "plain", "stock"  # what users call STOCK in a stage, and as the head

WIDTH, DEPTH, LEVELS, HEAD = "width", "depth", "levels", "head"
SHAPE_SLOTS = (WIDTH, DEPTH, LEVELS)
AFTER = "after-"
STAGES = Levels(FINEST, DEEPEST).stages
STAGE_SLOTS = (*STAGES, *(AFTER + stage for stage in STAGES))
ALL, AFTER_ALL = "all", AFTER + "all"
MIN_MULTIPLE, MAX_MULTIPLE = Decimal("0.1"), Decimal(4)

Choice = tuple[str, str]  # a slot and its option

_NUMBER = r"\d*\.?\d+"
_COMPONENT = re.compile(rf"([a-z][\w-]*)(?::(?:({_NUMBER})|([a-z]+)))?", re.ASCII)


class Component(NamedTuple):
    """A block, a neck part or a head, as `NAME[:VALUE]`."""

    name: str
    value: str | None = None

    @classmethod
    @cache
    def parse(cls, text: str) -> Self:
        """Any name parses, so that a plug-in's runs can be listed without the plug-in."""
        if not (match := _COMPONENT.fullmatch(text)):
            raise InputError(f"'{text}' is not a block. Write NAME or NAME:VALUE, as in sr:0.9.")
        name, number, word = match.groups()
        spec = COMPONENTS[name].value if name in COMPONENTS else None
        return cls(name, _decimal(number) if number else word or (spec.default if spec else None))

    @property
    def type(self) -> ComponentType:
        """Refuses an unknown name, or a value that the component cannot take."""
        if (found := COMPONENTS.get(self.name)) is None:
            blocks = [PLAIN, *names_of(Kind.REPARAMETERISATION, Kind.BLOCK)]
            raise InputError(
                f"{unknown('block', self.name, blocks)} Or name its file with --plugin."
            )
        if not found.takes(self.value):
            allowed = found.value.help if found.value else "no value"
            raise InputError(f"'{self.name}' takes {allowed}, not '{self.value}'.")
        return found

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}:{self.value}"


def other_slots() -> list[str]:
    """All but the stages and the places after them."""
    return [*SHAPE_SLOTS, *names_of(Kind.NECK), HEAD, *CANDIDATE_SETTINGS]


def slot_order() -> list[str]:
    """That of a canonical name."""
    return [*SHAPE_SLOTS, *STAGE_SLOTS, *other_slots()[len(SHAPE_SLOTS) :]]


def is_in_stages(slot: str) -> bool:
    return slot in (*STAGE_SLOTS, ALL, AFTER_ALL)


def read_option(slot: str, text: str) -> str:
    """The canonical spelling of what a user typed: `sr` is `sr:0.9`, and `width:1` is STOCK."""
    text = text.strip().lower()
    if slot in (WIDTH, DEPTH):
        return _multiple(slot, text)
    if slot == LEVELS:
        return STOCK if (levels := Levels.parse(text)) == STOCK_LEVELS else str(levels)
    if slot in CANDIDATE_SETTINGS:
        return setting_text(read_setting(slot, text))
    if slot == HEAD and text.partition(":")[0] not in (heads := [STOCK_HEAD, *names_of(Kind.HEAD)]):
        raise unknown("head", text, heads)
    component = Component.parse(text)
    known = COMPONENTS.get(component.name)
    is_neutral = known and known.value and known.value.neutral == component.value is not None
    return STOCK if is_neutral or text in (PLAIN, STOCK_HEAD, "none") else str(component)


@cache
def read_part(part: str) -> tuple[Choice, ...]:
    """One part of a name. `all` and `after-all` stay as they are, since they depend on the rest."""
    if "=" in part:
        key, _, value = part.partition("=")
        read_setting(key := key.strip().lower(), value.strip())
        return ((key, read_option(key, value)),)
    text, at, where = part.lower().partition("@")
    if at:
        slots = [slot.strip() for slot in where.split(",")]
        for slot in (slot for slot in slots if not is_in_stages(slot)):
            raise unknown("stage", slot, [s for s in STAGE_SLOTS if (AFTER in s) == ("af" in slot)])
        return tuple((slot, read_option(slot, text)) for slot in slots)
    name, _, value = map(str.strip, text.partition(":"))
    if name in SHAPE_SLOTS:
        return ((name, read_option(name, value)),)
    if name in (known := names_of(Kind.NECK, Kind.HEAD)):
        slot = HEAD if COMPONENTS[name].kind is Kind.HEAD else name
        return ((slot, read_option(slot, text)),)
    raise InputError(
        f"{unknown('part', name, [*known, *SHAPE_SLOTS])} A block needs its stages, as in "
        "star@p2,p3, and a setting its value, as in imgsz=160."
    )


def write_part(slot: str, option: str) -> str:
    if slot in SHAPE_SLOTS:
        return f"{slot}:{option}"
    if slot in CANDIDATE_SETTINGS:
        return f"{slot}={option}"
    return option if slot in (HEAD, Component.parse(option).name) else f"{option}@{slot}"


def check_component(slot: str, component: Component) -> None:
    """Refuse one that is not registered, or that cannot go in this slot."""
    kind = component.type.kind
    if is_in_stages(slot) and not kind.goes_in_stages:
        raise InputError(f"{component.name} is no block, and takes no stage. Write +{component}.")
    if slot.startswith(AFTER) and kind is Kind.REPARAMETERISATION:
        raise InputError(
            f"{component.name} changes a stage's own kernels, so it cannot follow a stage."
        )


def _multiple(slot: str, text: str) -> str:
    if not (re.fullmatch(_NUMBER, text) and MIN_MULTIPLE <= Decimal(text) <= MAX_MULTIPLE):
        raise InputError(
            f"'{text}' is no {slot}. Write a number from {MIN_MULTIPLE} to {MAX_MULTIPLE}, "
            f"as in {slot}:0.5."
        )
    return STOCK if Decimal(text) == 1 else _decimal(text)


def _decimal(number: str) -> str:
    return f"{Decimal(number).normalize():f}"
