"""Users' own blocks: one Python file, with `@block` on a torch module."""

import ast
import copy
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
from typing import Self, TypeVar

import torch
from torch import nn

from ...results.records import fingerprint
from ...search_spaces.architecture import CALIBRATIONS, HEADS
from ...search_spaces.errors import InputError
from . import fold_within
from .registry import BLOCKS, BUILT_IN, BlockType

_NAME = "fmsd_block_name"
_MODULE = "fmsd_plugin_"
_TRIAL_SIZES = ((20, 20), (5, 7))
_TRUTHS = {"true": True, "false": False}

Maker = TypeVar("Maker", bound=Callable[..., nn.Module])


def block(name: str) -> Callable[[Maker], Maker]:
    """Give a module its name in architectures.

    It is built as `Module(channels)`, or as `Module(channels, value)` for `name:value`, and must
    return a tensor of the shape that it is given.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]*", name)):
        raise ValueError('Write @block("name"), with lower-case letters, digits, - and _')
    if name in (*BUILT_IN, *CALIBRATIONS, *HEADS, "none"):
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
    def blocks(self) -> dict[str, BlockType]:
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

    def _block_type(self, maker: Callable[..., nn.Module]) -> BlockType:
        def make(channels: int, value: str | None) -> nn.Module:
            with self._blamed():
                module = maker(channels, *([] if value is None else [_typed(value)]))
                _try_out(module, channels)
            return module

        parameters = list(inspect.signature(maker).parameters.values())
        if not parameters or isinstance(parameters[0].default, float):
            raise InputError(
                f"{self.path}: {maker.__name__} must take its number of channels first."
            )
        return BlockType(
            summary=(maker.__doc__ or f"From {self.path}").strip().splitlines()[0],
            make=make,
            value_pattern=".*" if parameters[1:] else "",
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
    found: dict[str, BlockType] = {}
    for plugin in plugins:
        for name, each in plugin.blocks().items():
            if found.setdefault(name, each).revision != each.revision:
                raise InputError(f"Two plug-ins have a block called '{name}'. Rename one.")
    BLOCKS.clear()
    BLOCKS.update(BUILT_IN | found)


def extends_ultralytics(module: nn.Module) -> bool:
    """Whether it is of a plug-in's subclass of one of Ultralytics' modules."""
    own, *inherited = (each.__module__ for each in type(module).__mro__)
    return own.startswith(_MODULE) and any(each.startswith("ultralytics") for each in inherited)


def _typed(value: str) -> object:
    return _TRUTHS.get(value, value) if value.isalpha() else ast.literal_eval(value)


@torch.no_grad()
def _try_out(module: nn.Module, channels: int) -> None:
    name, trial = type(module).__name__, nn.Sequential(copy.deepcopy(module)).eval()
    fold_within(folded := copy.deepcopy(trial))
    for size in _TRIAL_SIZES:
        given = torch.rand(2, channels, *size)
        returned = trial(given.clone())
        if getattr(returned, "shape", None) != given.shape:
            found = tuple(returned.shape) if torch.is_tensor(returned) else type(returned).__name__
            raise ValueError(f"{name} must keep the shape {tuple(given.shape)}, not {found}")
        if not torch.allclose(folded(given), returned, rtol=1e-3, atol=1e-3):
            raise ValueError(f"{name} must give the same output in eval mode, folded or not")
