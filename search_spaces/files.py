"""YAML files, built in or the user's, read into validated values."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node

from .errors import InputError, unknown

MAX_YAML_BYTES, MAX_YAML_NODES, MAX_YAML_DEPTH = 500_000, 100_000, 20

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Catalogue:
    """The built-in files of one kind. A user's file can stand wherever one of them can."""

    kind: str

    def built_in(self) -> dict[str, Path]:
        folder = Path(__file__).parent / "presets" / f"{self.kind}s"
        return {path.stem: path for path in sorted(folder.glob("*.yaml"))}

    def locate(self, name_or_file: str, folder: Path) -> str:
        """What a name means when it stands in a file in this folder."""
        return name_or_file if name_or_file in self.built_in() else str(folder / name_or_file)

    def read(self, name_or_file: str, also: Sequence[str] = ()) -> dict[str, Any]:
        """`also` are names that the caller takes too, for a refusal to offer."""
        path = self.built_in().get(name_or_file, Path(name_or_file))
        if not path.is_file():
            refusal = unknown(self.kind, name_or_file, [*also, *self.built_in()])
            raise InputError(f"{refusal} Or give the path of a YAML file.")
        return {key: value for key, value in read_yaml(path).items() if value is not None}


def read_yaml(path: Path, *, as_text: bool = False) -> dict[str, Any]:
    """`as_text` keeps each value as typed, so that a class may be called `1.10` or `null`."""
    if path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path} is over {MAX_YAML_BYTES:,} bytes, which no real one needs.")
    reader = YAML(typ="base" if as_text else "safe", pure=True)
    reader.max_depth = MAX_YAML_DEPTH
    try:
        # Composed first, as building a mapping already unfolds the aliases that it merges.
        if sum(1 for _ in islice(_nodes(reader.compose(path)), MAX_YAML_NODES)) == MAX_YAML_NODES:
            raise InputError(f"{path} holds {MAX_YAML_NODES:,} values or more, with its aliases.")
        content = reader.load(path)
    except MaxDepthExceededError:
        raise InputError(f"{path} is nested more than {MAX_YAML_DEPTH} deep.") from None
    except MarkedYAMLError as error:
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {_advice(error)}") from None
    except YAMLError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}. Put that value in quotes.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`, with that space.")
    return {str(key): value for key, value in content.items()}


def _nodes(root: Node | None) -> Iterator[object]:
    waiting: list[object] = [root]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(inner := getattr(node, "value", node), list | tuple):
            waiting += inner


def _advice(error: MarkedYAMLError) -> str:
    if "'\\t'" in error.problem:
        return "YAML takes no tabs. Indent with spaces."
    if "double-quoted" in (error.context or "") and "escape" in error.problem:
        return "Between double quotes, write a path with / for \\."
    if error.problem.startswith("mapping values"):
        return "Check the indent here, and that an ordinary space follows each colon up to here."
    return f"{error.problem}."


def as_list(value: Any) -> Any:
    """Where a list is expected, a single value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def validate(model: type[Model], content: Mapping[str, Any]) -> Model:
    """Build the model, or refuse the first mistake by its key."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        mistake = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in mistake["loc"])
        where = "".join(step for step in steps if step[0] == "[" or step[1:].isidentifier())
        if mistake["type"] == "extra_forbidden" and len(mistake["loc"]) == 1:
            raise unknown("setting", str(mistake["loc"][0]), model.model_fields) from None
        found = "" if mistake["type"] == "missing" else f" (found {reprlib.repr(mistake['input'])})"
        raise InputError(f"{where.lstrip('.')}: {mistake['msg']}{found}.") from None


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the file, line or option at fault in front of any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
