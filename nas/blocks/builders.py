"""From a component's entry in the registry to its torch module."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from ...search_spaces.candidate import Candidate
from ...search_spaces.slots import Component

_TRIAL_CHANNELS = 64


def build(component: Component, *arguments: Any) -> Any:
    """The arguments are those of its kind. Its value, if it has one, comes after them."""
    builder = component.type.builder
    if isinstance(builder, str):
        file, _, name = builder.partition(":")
        builder = getattr(import_module(f".{file}", __package__), name)
    assert callable(builder)
    return builder(*arguments, *([] if component.value is None else [component.value]))


def try_plugins(candidates: Iterable[Candidate]) -> None:
    """Build each plug-in's block once, so that a mistake in it is refused before any training."""
    for component in {each for candidate in candidates for each in candidate.components.values()}:
        if component.type.revision:
            build(component, _TRIAL_CHANNELS)
