"""YAML files, built in or the user's, read into validated values."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from .errors import InputError, unknown

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Catalogue:
    """The built-in files of one kind. A user's file can stand wherever one of them can."""

    kind: str

    def built_in(self) -> dict[str, Path]:
        folder = Path(__file__).parent / f"{self.kind}s"
        return {path.stem: path for path in sorted(folder.glob("*.yaml"))}

    def locate(self, name_or_file: str, folder: Path) -> str:
        """What a name means when it stands in a file in this folder."""
        return name_or_file if name_or_file in self.built_in() else str(folder / name_or_file)

    def read(self, name_or_file: str) -> dict[str, Any]:
        path = self.built_in().get(name_or_file, Path(name_or_file))
        if not path.is_file():
            refusal = unknown(self.kind, name_or_file, self.built_in())
            raise InputError(f"{refusal} Or give the path of a YAML file.")
        return read_yaml(path)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except MarkedYAMLError as error:
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {error.problem}.") from None
    except YAMLError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`.")
    return {str(key): value for key, value in content.items()}


def as_list(value: Any) -> Any:
    """Where a list is expected, a single value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def validate(model: type[Model], content: Mapping[str, Any]) -> Model:
    """Build the model, or refuse the first mistake by its key."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        mistake = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        keys = [key for key in mistake["loc"] if isinstance(key, str) and key.isidentifier()]
        if mistake["type"] == "extra_forbidden" and len(mistake["loc"]) == 1:
            raise unknown("setting", str(mistake["loc"][0]), model.model_fields) from None
        found = "" if mistake["type"] == "missing" else f" (found {mistake['input']!r})"
        raise InputError(f"{'.'.join(keys)}: {mistake['msg']}{found}.") from None


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the file, line or option at fault in front of any refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
