"""Users' own code: one Python file with decorated components, and modules for model files."""

import ast
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, Self

from ...results.store.keys import fingerprint
from ...search_spaces.components import ComponentType, Kind, Value
from ...search_spaces.errors import InputError
from ...search_spaces.model_file import forget_files
from ...search_spaces.registry import BUILT_IN, register_plugins
from .decorators import MARK

_MODULE = "fmsd_plugin_"
_TRUTHS = {"true": True, "false": False}
# What each kind is built from. A component's own value follows these.
_TRIAL_ARGUMENTS: dict[Kind, tuple[Any, ...]] = {
    Kind.BLOCK: (64,),
    Kind.STAGE: (192, 128, 2),
    Kind.DOWNSAMPLER: (64, 128),
    Kind.UPSAMPLER: (64,),
    Kind.FUSION: ([128, 64],),
    Kind.POOLING: (256, 256),
    Kind.HEAD: (3, [64, 128, 256]),
    Kind.BOX_LOSS: (),
}
_PATHS: set[str] = set()  # of the plug-ins that have run in this process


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
    def components(self) -> dict[str, ComponentType]:
        """This runs the file."""
        from torch import nn  # `fmsd list` must answer at once where there is no plug-in.

        module = ModuleType(_MODULE + self.revision)
        module.__file__, sys.modules[module.__name__] = self.path, module
        with self._blamed():
            exec(compile(self.source, self.path, "exec"), vars(module))
        own = {n: e for n, e in vars(module).items() if isinstance(e, type | FunctionType)}
        makers = {each for each in own.values() if MARK in vars(each)}
        found = dict(
            sorted({getattr(each, MARK)[0]: self._type_of(each) for each in makers}.items())
        )
        if len(found) < len(makers):
            raise InputError(f"Two components in {self.path} have one name. Rename one.")
        modules = {
            name: ComponentType(
                name=name,
                kind=Kind.MODULE,
                summary=f"From {self.path}",
                builder=partial(getattr, module, name),
                revision=self.revision,
            )
            for name, each in own.items()
            if isinstance(each, type) and issubclass(each, nn.Module) and self._is_new(name, each)
        }
        if not (found or modules):
            raise InputError(f'{self.path} has no block. Put @block("name") above a torch module.')
        return modules | found

    def try_components(self) -> None:
        """A block is tried where it is used, as is whatever needs a value."""
        import torch

        for each in self.components().values():
            needs_value = each.value and each.value.is_required
            if each.kind not in (Kind.BLOCK, Kind.MODULE) and not needs_value:
                assert callable(each.builder)
                with torch.random.fork_rng(devices=[]):
                    each.builder(*_TRIAL_ARGUMENTS[each.kind])

    def _is_new(self, name: str, kind: type) -> bool:
        """Ultralytics' names keep their meaning, if the file only imports them or has a helper."""
        from ultralytics.nn import tasks

        if name not in vars(tasks):
            return name not in (each.name for each in BUILT_IN)
        others = (each for each in ast.parse(self.source).body if getattr(each, "name", "") != name)
        words = (getattr(node, "id", "") for each in others for node in ast.walk(each))
        return vars(tasks)[name] is not kind and name not in words

    def _type_of(self, maker: Callable[..., Any]) -> ComponentType:
        from .contract import checked

        name, kind = getattr(maker, MARK)
        count = len(_TRIAL_ARGUMENTS[kind])

        def build(*arguments: Any) -> Any:
            with self._blamed():
                return checked(kind, maker, *arguments[:count], *map(_typed, arguments[count:]))

        parameters = list(inspect.signature(maker).parameters.values())
        if count and (not parameters or isinstance(parameters[0].default, float)):
            first = "classes" if kind is Kind.HEAD else "channels"
            raise InputError(
                f"{self.path}: {maker.__name__} must take its number of {first} first."
            )
        further = [] if kind in (Kind.HEAD, Kind.BOX_LOSS) else parameters[count:]
        return ComponentType(
            name=name,
            kind=kind,
            summary=(maker.__doc__ or f"From {self.path}").strip().splitlines()[0],
            builder=build,
            value=Value(is_required=further[0].default is further[0].empty) if further else None,
            revision=self.revision,
        )

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        _PATHS.add(self.path)
        try:
            yield
        except Exception as error:
            raise InputError(fault_of(error, self.path)) from None


def fault_of(error: Exception, path: str = "") -> str:
    """What went wrong, with its line if that is in a plug-in."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{each.filename}, line {each.lineno}" for each in frames if each.filename in _PATHS]
    cause = str(error).partition("\n")[0]
    if isinstance(error, SyntaxError):
        places, cause = [f"{path}, line {error.lineno}"], error.msg
    words = [places[-1] if places else path, type(error).__name__, cause.rstrip(".")]
    return f"{': '.join(filter(None, words))}."


def load_plugins(files: Sequence[str | PathLike[str]] | None) -> list[Plugin]:
    """A command begins with this, so it also forgets the model files of an earlier one."""
    forget_files()
    plugins = [Plugin.read(Path(file)) for file in files or ()]
    use_plugins(plugins)
    for plugin in plugins:
        plugin.try_components()
    return plugins


def use_plugins(plugins: Sequence[Plugin]) -> None:
    """Make their components, and no earlier plug-in's, known here."""
    found: dict[str, ComponentType] = {}
    for plugin in plugins:
        for name, each in plugin.components().items():
            if found.setdefault(name, each).revision != each.revision:
                refuse = partial(_refuse_twins, name)
                if Kind.MODULE not in (each.kind, found[name].kind):
                    refuse()
                # Helpers often share a name, which matters only if a model file uses it.
                found[name] = replace(each, builder=refuse) if each.kind is Kind.MODULE else each
    register_plugins(found.values())


def is_of_plugin(kind: type) -> bool:
    return kind.__module__.startswith(_MODULE)


def _refuse_twins(name: str) -> None:
    raise InputError(f"Two plug-ins have a '{name}'. Rename one.")


def _typed(value: str) -> object:
    return _TRUTHS.get(value, value) if value.isalpha() else ast.literal_eval(value)
