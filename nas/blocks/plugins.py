"""Users' own blocks: one Python file, with `@block` on a torch module."""

import ast
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Self, TypeVar

from ...results.store.keys import fingerprint
from ...search_spaces.components import ComponentType, Kind, Value
from ...search_spaces.errors import InputError
from ...search_spaces.registry import BUILT_IN, register_plugins
from ...search_spaces.slots import PLAIN, SHAPE_SLOTS, STOCK_HEAD

_NAME = "fmsd_block_name"
_MODULE = "fmsd_plugin_"
_TRUTHS = {"true": True, "false": False}

if TYPE_CHECKING:  # `fmsd list` must answer at once where there is no plug-in.
    from torch import nn

Maker = TypeVar("Maker", bound=Callable[..., "nn.Module"])


def block(name: str) -> Callable[[Maker], Maker]:
    """Give a module its name in candidates.

    It is built as `Module(channels)`, or as `Module(channels, value)` for `name:value`, and must
    return a tensor of the shape that it is given.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]*", name)):
        raise ValueError('Write @block("name"), with lower-case letters, digits, - and _')
    if name in (*(each.name for each in BUILT_IN), *SHAPE_SLOTS, PLAIN, STOCK_HEAD, "none"):
        raise ValueError(f"'{name}' is one of fmsd's own names")

    def named(maker: Maker) -> Maker:
        setattr(maker, _NAME, name)
        return maker

    return named


@dataclass(frozen=True)
class Plugin:
    """It travels as source, so Ray's workers need no copy of the file."""

    path: str
    source: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(str(path), path.read_bytes())

    @property
    def revision(self) -> str:
        """Of the code alone: comments and layout retrain nothing."""
        with self._blamed():
            return fingerprint(ast.unparse(ast.parse(self.source, self.path)))

    @cache  # noqa: B019  (a process sees few plug-ins)
    def blocks(self) -> dict[str, ComponentType]:
        """This runs the file."""
        module = ModuleType(_MODULE + self.revision)
        module.__file__, sys.modules[module.__name__] = self.path, module
        with self._blamed():
            exec(compile(self.source, self.path, "exec"), vars(module))
        makers = {
            e
            for e in vars(module).values()
            if isinstance(e, type | FunctionType) and _NAME in vars(e)
        }
        found = dict(sorted({getattr(e, _NAME): self._block_type(e) for e in makers}.items()))
        if len(found) < len(makers):
            raise InputError(f"Two blocks in {self.path} have one name. Rename one.")
        if not found:
            raise InputError(f'{self.path} has no block. Put @block("name") above a torch module.')
        return found

    def _block_type(self, maker: Callable[..., "nn.Module"]) -> ComponentType:
        from .contract import check_block

        def build(channels: int, *value: str) -> "nn.Module":
            with self._blamed():
                module = maker(channels, *map(_typed, value))
                check_block(module, channels)
            return module

        parameters = list(inspect.signature(maker).parameters.values())
        if not parameters or isinstance(parameters[0].default, float):
            raise InputError(
                f"{self.path}: {maker.__name__} must take its number of channels first."
            )
        return ComponentType(
            name=getattr(maker, _NAME),
            kind=Kind.BLOCK,
            summary=(maker.__doc__ or f"From {self.path}").strip().splitlines()[0],
            builder=build,
            value=Value() if parameters[1:] else None,
            revision=self.revision,
        )

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """Whatever goes wrong in the user's code is refused by its line."""
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.path]
            cause = str(error)
            if isinstance(error, SyntaxError):
                lines, cause = [error.lineno], error.msg
            place = f"{self.path}, line {lines[-1]}" if lines else self.path
            raise InputError(f"{place}: {type(error).__name__}: {cause.rstrip('.')}.") from None


def load_plugins(files: Sequence[str | PathLike[str]] | None) -> list[Plugin]:
    plugins = [Plugin.read(Path(file)) for file in files or ()]
    use_plugins(plugins)
    return plugins


def use_plugins(plugins: Sequence[Plugin]) -> None:
    """Make their blocks, and no earlier plug-in's, known here."""
    found: dict[str, ComponentType] = {}
    for plugin in plugins:
        for name, each in plugin.blocks().items():
            if found.setdefault(name, each).revision != each.revision:
                raise InputError(f"Two plug-ins have a block called '{name}'. Rename one.")
    register_plugins(found.values())


def extends_ultralytics(module: object) -> bool:
    """Whether it is of a plug-in's subclass of one of Ultralytics' modules."""
    own, *inherited = (each.__module__ for each in type(module).__mro__)
    return own.startswith(_MODULE) and any(each.startswith("ultralytics") for each in inherited)


def _typed(value: str) -> object:
    return _TRUTHS.get(value, value) if value.isalpha() else ast.literal_eval(value)
