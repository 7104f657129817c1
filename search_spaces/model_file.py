"""An Ultralytics model file, read as data. Nothing in it is run."""

import ast
import hashlib
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, Field

from .errors import InputError, unknown
from .files import blaming, read_yaml, validate

PRETRAINED_STAGE = "Timm"  # the module for one stage of a pretrained backbone
MOST_LAYERS, MOST_REPEATS, MOST_CHANNELS = 500, 100, 8192

# As in Ultralytics, the letter in `yolo11s-mine.yaml` is a scale of `yolo11-mine.yaml`.
_SCALE_IN_NAME = re.compile(r"(yolo(?:e-)?v?\d+)([nslmx])")

_Multiple = Annotated[float, Field(gt=0, le=10)]


class Layer(NamedTuple):
    reads: int | tuple[int, ...]  # the numbers of earlier layers, with -1 for the image
    repeats: int
    module: str  # which may be followed by `+` and a component
    arguments: tuple[Any, ...]


class Options(NamedTuple):
    """What holds for every layer."""

    scale: str = ""  # Some modules take another form at the larger scales.
    depth: float = 1
    width: float = 1
    max_channels: float = math.inf
    activation: str | None = None
    reg_max: int = 16
    end2end: bool = False


_Rows = Annotated[
    list[Any], BeforeValidator(lambda rows: rows or []), Field(max_length=MOST_LAYERS)
]


class _Content(BaseModel):
    backbone: _Rows
    head: _Rows
    scale: str | None = None
    scales: dict[str, tuple[_Multiple, _Multiple, Annotated[float, Field(ge=1)]]] | None = None
    depth_multiple: _Multiple = 1
    width_multiple: _Multiple = 1
    activation: str | None = None
    reg_max: Annotated[int, Field(ge=1, le=64)] = 16
    end2end: bool | None = False

    def options(self, scale_in_name: str) -> Options:
        scale = scale_in_name or self.scale or next(iter(self.scales or [""]))
        if self.scales and scale not in self.scales:
            raise unknown("scale", scale, self.scales)
        own = (self.depth_multiple, self.width_multiple, math.inf)
        multiples = self.scales[scale] if self.scales else own
        return Options(scale, *multiples, self.activation, self.reg_max, bool(self.end2end))


class _Row(BaseModel):
    source: Annotated[int | Annotated[list[int], Field(min_length=1)], Field(alias="from")]
    repeats: Annotated[int, Field(ge=0, le=MOST_REPEATS)]
    module: str
    args: list[Any]


@dataclass(frozen=True, kw_only=True)
class ModelFile:
    """It travels whole, so Ray's workers need no copy of the file."""

    name: str  # as a candidate's base
    source: bytes = field(repr=False)
    options: Options
    layers: tuple[Layer, ...]
    backbone_layers: int

    @classmethod
    def read(cls, name: str, path: Path | None = None) -> Self:
        path = path or find_file(name)
        if not path.is_file():
            raise InputError(f"There is no model file {name}.")
        given = read_yaml(path)
        with blaming(name):
            if not given.keys() >= {"backbone", "head"}:
                raise InputError("A model file must have a `backbone` and a `head`.")
            content = validate(_Content, given)
            in_name = _SCALE_IN_NAME.search(Path(name).stem)
            options = content.options(in_name[2] if in_name else "")
            if len(rows := [*content.backbone, *content.head]) < 2:
                raise InputError("It needs at least one layer and a head.")
        layers = []
        for number, row in enumerate(rows):
            with blaming(f"{name}, layer {number}"):
                layers.append(_layer(number, row))
        return cls(
            name=name,
            source=path.read_bytes(),
            options=options,
            layers=tuple(layers),
            backbone_layers=len(content.backbone),
        )

    @cached_property
    def revision(self) -> str:
        """Of the network alone: its path, its comments, `nc` and unused scales change nothing."""
        options = [float(e) if isinstance(e, int) else e for e in self.options]
        content = [options, list(map(tuple, self.layers)), self.backbone_layers]
        return hashlib.sha256(repr(content).encode()).hexdigest()[:12]

    @cached_property
    def names(self) -> set[str]:
        """Of the modules and components in it."""
        words = (word for layer in self.layers for word in layer.module.split("+"))
        return {word.partition(":")[0].strip() for word in words}

    @property
    def backbones(self) -> set[str]:
        stages = (each for each in self.layers if each.module == PRETRAINED_STAGE)
        return {str(each.arguments[0]) for each in stages if each.arguments}


_IN_USE: dict[str, ModelFile] = {}


def is_model_file(base: str) -> bool:
    return base.lower().endswith((".yaml", ".yml"))


def file_name(typed: str, folder: Path | None = None) -> str:
    """One spelling of a path. In a grid or a space, a file beside that one comes first."""
    beside = str(folder / typed) if folder and find_file(str(folder / typed)).is_file() else typed
    return Path(os.path.normpath(beside)).as_posix()


def find_file(name: str) -> Path:
    path = Path(os.path.expanduser(name))  # noqa: PTH111  (pathlib raises for an unknown user)
    unscaled = path.with_name(_SCALE_IN_NAME.sub(r"\1", path.name))
    return path if path.is_file() else unscaled


def model_file(name: str) -> ModelFile:
    """As it was when this command first read it, so an edit cannot change a run that has begun."""
    if name not in _IN_USE:
        _IN_USE[name] = ModelFile.read(name)
    return _IN_USE[name]


@cache
def built_in_file(name: str) -> ModelFile:
    return ModelFile.read(name, Path(__file__).parent / "presets" / "models" / f"{name}.yaml")


def files_in_use() -> tuple[ModelFile, ...]:
    return tuple(_IN_USE.values())


def use_files(files: Iterable[ModelFile]) -> None:
    _IN_USE.update((each.name, each) for each in files)


def forget_files() -> None:
    _IN_USE.clear()


@contextmanager
def standing_in(files: Iterable[ModelFile]) -> Iterator[None]:
    """For a while, these are what their names mean."""
    before = files_in_use()
    use_files(files)
    try:
        yield
    finally:
        forget_files()
        use_files(before)


def _layer(number: int, given: Any) -> Layer:
    if not (isinstance(given, list) and len(given) == 4):
        raise InputError("Write [from, repeats, module, args], as in [-1, 1, Conv, [64, 3, 2]].")
    row = validate(_Row, dict(zip(("from", "repeats", "module", "args"), given, strict=True)))

    def earlier(source: int) -> int:
        if not (-max(number, 1) <= source < number):
            raise InputError(f"It reads layer {source}, which does not come before it.")
        return source + number if source < 0 else source

    reads = earlier(row.source) if isinstance(row.source, int) else tuple(map(earlier, row.source))
    return Layer(reads, row.repeats, row.module, tuple(map(_argument, row.args)))


def _argument(given: Any) -> Any:
    """To YAML, `None` and `(3, 3)` are text. Ultralytics reads them as Python's literals."""
    if isinstance(given, str):
        with suppress(ValueError, SyntaxError, TypeError):
            given = ast.literal_eval(given)
    if isinstance(given, int) and given > MOST_CHANNELS:
        raise InputError(f"Its argument {given:,} is over the limit of {MOST_CHANNELS:,}.")
    return given
