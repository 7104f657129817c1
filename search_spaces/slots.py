"""The slots of a candidate, and the options that each one takes.

A slot is a measure of the shape, a stage, a place around a stage, the SPPF, a neck part, the head
or a setting. An option is text in one canonical spelling. STOCK leaves the slot as it is.
"""

import re
from decimal import Decimal
from functools import cache
from typing import NamedTuple, Self

from .components import ComponentType, Kind
from .errors import InputError, unknown
from .levels import DEEPEST, DEEPEST_IN_FILES, FINEST, STOCK_LEVELS, Levels
from .registry import COMPONENTS, names_of
from .settings import BOX_LOSS, CANDIDATE_SETTINGS, read_setting, setting_text

STOCK = ""
PLAIN, STOCK_HEAD = "plain", "stock"  # what users call STOCK in a stage, and as the head

WIDTH, DEPTH, LEVELS, HEAD = "width", "depth", "levels", "head"
SHAPE_SLOTS = (WIDTH, DEPTH, LEVELS)
SPPF = "sppf"
# Before a stage's name, these give the places around it.
AFTER, DOWN, UP, FUSE = "after-", "down-", "up-", "fuse-"
# Each prefix, with the stages that have such a place.
PLACES = {
    "": ("p", "td", "bu"),
    AFTER: ("p", "td", "bu"),
    DOWN: ("p", "bu"),
    UP: ("td",),
    FUSE: ("td", "bu"),
}
STAGES, ALL_STAGES = Levels(FINEST, DEEPEST).stages, Levels(FINEST, DEEPEST_IN_FILES).stages
STAGE_SLOTS = tuple(
    prefix + stage
    for prefix, own in PLACES.items()
    for stage in ALL_STAGES
    if stage.startswith(own)
)
ALL = "all"
AFTER_ALL, WHOLES = AFTER + ALL, tuple(prefix + ALL for prefix in PLACES)
# Where a component of these kinds goes, if its name stands alone.
USUAL_PLACES = {
    Kind.DOWNSAMPLER: DOWN + ALL,
    Kind.UPSAMPLER: UP + ALL,
    Kind.FUSION: FUSE + ALL,
    Kind.POOLING: SPPF,
    Kind.HEAD: HEAD,
}
MIN_MULTIPLE, MAX_MULTIPLE = Decimal("0.1"), Decimal(4)

Choice = tuple[str, str]  # a slot and its option

_NUMBER = r"\d*\.?\d+"
_COMPONENT = re.compile(rf"([a-z][\w-]*)(?::(?:({_NUMBER})|([a-z]+)))?", re.ASCII)


class Component(NamedTuple):
    """A block, a head or any other component, as `NAME[:VALUE]`."""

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
            blocks = [PLAIN, *names_of(Kind.REPARAMETERISATION, Kind.BLOCK, Kind.STAGE)]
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
    """All but the stages and the places around them."""
    return [*SHAPE_SLOTS, SPPF, *names_of(Kind.NECK), HEAD, *CANDIDATE_SETTINGS]


def slot_order() -> list[str]:
    """That of a canonical name."""
    return [*SHAPE_SLOTS, *STAGE_SLOTS, *other_slots()[len(SHAPE_SLOTS) :]]


def is_in_stages(slot: str) -> bool:
    return slot in STAGE_SLOTS or slot in WHOLES


def prefix_of(slot: str) -> str:
    return "".join(slot.rpartition("-")[:2])


def read_option(slot: str, text: str) -> str:
    """The canonical spelling of what a user typed: `sr` is `sr:0.9`, and `width:1` is STOCK."""
    text = text.strip().lower()
    if slot in (WIDTH, DEPTH):
        return _multiple(slot, text)
    if slot == LEVELS:
        return STOCK if (levels := Levels.parse(text)) == STOCK_LEVELS else str(levels)
    if slot in CANDIDATE_SETTINGS:
        return setting_text(read_setting(slot, text))
    component = Component.parse(text)
    known = COMPONENTS.get(component.name)
    is_neutral = known and known.value and known.value.neutral == component.value is not None
    return STOCK if is_neutral or text in (PLAIN, STOCK_HEAD, "none") else str(component)


def read_part(part: str) -> tuple[Choice, ...]:
    """One part of a name. `all` and its like stay as they are, since they depend on the rest."""
    known = COMPONENTS.get(part.lower().partition(":")[0].strip())
    if known and known.kind is Kind.BOX_LOSS:
        return _read_placed(f"{BOX_LOSS}={part}")
    place = USUAL_PLACES.get(known.kind) if known and "@" not in part else None
    return _read_placed(f"{part}@{place}" if place else part)


@cache
def _read_placed(part: str) -> tuple[Choice, ...]:
    if "=" in part:
        key, _, value = part.partition("=")
        read_setting(key := key.strip().lower(), value.strip())
        return ((key, read_option(key, value)),)
    text, at, where = part.lower().partition("@")
    if at:
        slots = [slot.strip() for slot in where.split(",")]
        for slot in (s for s in slots if not (is_in_stages(s) or s in (SPPF, HEAD))):
            prefix = next((each for each in PLACES if each and slot[:2] == each[:2]), "")
            alike = [prefix + each for each in STAGES if prefix + each in STAGE_SLOTS]
            raise unknown("stage", slot, alike)
        return tuple((slot, read_option(slot, text)) for slot in slots)
    name, _, value = map(str.strip, text.partition(":"))
    if name in SHAPE_SLOTS:
        return ((name, read_option(name, value)),)
    if name in names_of(Kind.NECK):
        return ((name, read_option(name, text)),)
    known = [*names_of(Kind.NECK, *USUAL_PLACES), *SHAPE_SLOTS]
    raise InputError(
        f"{unknown('part', name, known)} A block needs its stages, as in star@p2,p3, a setting "
        "its value, as in imgsz=160, and a plug-in its --plugin."
    )


def write_part(slot: str, option: str) -> str:
    """A plug-in keeps its place in the name, so that its runs can be listed without it."""
    if slot in SHAPE_SLOTS:
        return f"{slot}:{option}"
    if slot in CANDIDATE_SETTINGS:
        return f"{slot}={option}"
    name = Component.parse(option).name
    known = COMPONENTS.get(name)
    is_own_head = slot == HEAD and known and known.kind is Kind.HEAD and not known.revision
    return option if slot == name or is_own_head else f"{option}@{slot}"


def check_component(slot: str, component: Component) -> None:
    """Refuse one that is not registered, or that cannot go in this slot."""
    if slot == HEAD and component.name not in COMPONENTS:
        refusal = unknown("head", component.name, [STOCK_HEAD, *names_of(Kind.HEAD)])
        raise InputError(f"{refusal} Or name its file with --plugin.")
    name, kind = component.name, component.type.kind
    place = prefix_of(slot) + ALL if is_in_stages(slot) else slot
    if place == AFTER_ALL and kind in (Kind.REPARAMETERISATION, Kind.STAGE):
        raise InputError(f"{name} changes a stage itself, so it cannot follow a stage.")
    if kind.goes_in_stages or kind is Kind.STAGE:
        if place not in (ALL, AFTER_ALL):
            raise InputError(f"{name} goes in a stage, and not at {slot}. Write {component}@p3.")
    elif place != USUAL_PLACES.get(kind, name):
        takes = "is no block, and takes no stage" if place == ALL else f"cannot go at {slot}"
        raise InputError(f"{name} {takes}. Write +{component}.")


def check_box_loss(name: str) -> None:
    if name not in (known := names_of(Kind.BOX_LOSS)):
        raise InputError(f"{unknown('box loss', name, known)} Or name its file with --plugin.")


def _multiple(slot: str, text: str) -> str:
    if not (re.fullmatch(_NUMBER, text) and MIN_MULTIPLE <= Decimal(text) <= MAX_MULTIPLE):
        raise InputError(
            f"'{text}' is no {slot}. Write a number from {MIN_MULTIPLE} to {MAX_MULTIPLE}, "
            f"as in {slot}:0.5."
        )
    return STOCK if Decimal(text) == 1 else _decimal(text)


def _decimal(number: str) -> str:
    return f"{Decimal(number).normalize():f}"
