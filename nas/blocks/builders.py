"""From a component's entry in the registry to its torch module."""

from importlib import import_module
from typing import Any

from ...search_spaces.slots import Component


def build(component: Component, *arguments: Any) -> Any:
    """The arguments are those of its kind. Its value, if it has one, comes after them."""
    builder = component.type.builder
    if isinstance(builder, str):
        file, _, name = builder.partition(":")
        builder = getattr(import_module(f".{file}", __package__), name)
    assert callable(builder)
    return builder(*arguments, *([] if component.value is None else [component.value]))
