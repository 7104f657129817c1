"""Options that several commands take together, declared once as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def unbundled(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with each such dataclass's fields in its place."""
    parameters: list[inspect.Parameter] = []
    bundles: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            bundles[name] = parameter.annotation
            parameters += inspect.signature(bundles[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def bundling(**given: Any) -> None:
        for name, bundle in bundles.items():
            given[name] = bundle(**{each.name: given.pop(each.name) for each in fields(bundle)})
        command(**given)

    bundling.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    bundling.__annotations__ = {each.name: each.annotation for each in parameters}
    return bundling
