"""A space's YAML file, read into the options of each of its keys."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from .bases import inspected
from .components import Kind
from .errors import InputError, unknown
from .files import blaming
from .model_file import file_name, is_model_file
from .registry import names_of
from .settings import Settings, read_setting
from .slots import (
    AFTER,
    AFTER_ALL,
    ALL,
    HEAD,
    SPPF,
    STAGE_SLOTS,
    STOCK,
    WHOLES,
    Component,
    check_component,
    is_in_stages,
    other_slots,
    read_option,
    read_part,
)
from .yaml_values import block_names, part_names, values_in, words

# Each stands for the slots of its set that no other key names, each chosen on its own.
EACH = {"each": ALL, f"{AFTER}each": AFTER_ALL}

# By key: a slot, stages that are tied as in `p2,p3`, or one of EACH.
Options = dict[str, tuple[str, ...]]


class SpaceFile(BaseModel):
    """Any slot that is no stage may be a further key."""

    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)

    description: str = ""
    base: Annotated[tuple[str, ...], BeforeValidator(words), Field(min_length=1)]
    stages: Any = {}
    settings: dict[str, Any] = {}
    published_rows: bool = True
    fixed: Annotated[tuple[str, ...], BeforeValidator(part_names)] = ()

    def bases(self, folder: Path | None) -> tuple[str, ...]:
        found = [file_name(b, folder) if is_model_file(b) else b.lower() for b in self.base]
        for base in found:
            inspected(base)  # This refuses an unknown one.
        return tuple(dict.fromkeys(found))

    def options(self) -> Options:
        found: Options = {}
        for key, label, options in (*self._of_stages(), *self._of_other_slots()):
            with blaming(label):
                if key in found:
                    raise InputError("It stands twice. Keep one.")
                if not options:
                    raise InputError("It has no option. Give one, or remove the line.")
                found[key] = _checked(key, options)
        for part in filter(None, map(str.strip, "+".join(self.fixed).split("+"))):
            with blaming("fixed"):
                choices = read_part(part)
                if (key := ",".join(slot for slot, _ in choices)) in found:
                    raise InputError(f"{key} is a choice too. Keep one.")
                found[key] = _checked(key, [choices[0][1]])
        return found

    def _of_stages(self) -> Iterator[tuple[str, str, list[str]]]:
        if not isinstance(self.stages, Mapping):
            raise InputError("stages: Write one line for each, as in `p2: [plain, star]`.")
        for typed, given in self.stages.items():
            with blaming(label := f"stages.{typed}"):
                slots = [str(word).lower() for word in words(typed)]
                for slot in slots:
                    if not (is_in_stages(slot) or (slot in EACH and len(slots) == 1)):
                        raise unknown("stage", slot, (*STAGE_SLOTS, *WHOLES, *EACH))
                options = [read_option(ALL, name) for name in block_names(given)]
            yield ",".join(slots), label, options

    def _of_other_slots(self) -> Iterator[tuple[str, str, list[str]]]:
        for slot, given in (*(self.model_extra or {}).items(), *self.settings.items()):
            if slot not in other_slots():
                if slot in Settings.model_fields:
                    read_setting(slot, "VALUE")  # This refuses it, with the reason.
                raise unknown("key", slot, [*type(self).model_fields, *other_slots()])
            with blaming(slot):
                if slot in names_of(Kind.NECK):
                    options = [read_option(slot, slot) if on else STOCK for on in _switches(given)]
                else:
                    options = [read_option(slot, value) for value in values_in(given)]
            yield slot, slot, options


def _switches(given: Any) -> list[bool]:
    try:
        return TypeAdapter(list[bool]).validate_python(words(given))
    except ValidationError:
        raise InputError("Write true, false or [false, true].") from None


def _checked(key: str, options: list[str]) -> tuple[str, ...]:
    for slot in key.split(","):
        slot = EACH.get(slot, slot)
        if is_in_stages(slot) or slot in (SPPF, HEAD):
            for option in filter(None, options):
                check_component(slot, Component.parse(option))
    return tuple(dict.fromkeys(options))
