"""What a grid's YAML file may hold."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from .errors import unknown
from .files import as_list
from .settings import CANDIDATE_SETTINGS
from .yaml_values import part_names, values_in

_PUBLISHED_TABLES = {"fmsd": (3, 4, 6, 7, 8), "scd": (2, 3, 4)}

Figure = Literal[
    "precision", "recall", "f1", "map50", "map75", "map50_95", "ap50", "params", "gflops", "fps"
]
DEFAULT_COLUMNS: tuple[Figure, ...] = ("precision", "recall", "map50_95", "params", "gflops", "fps")


def _named(given: Any) -> Any:
    """In a list, each item is its own name."""
    return given if isinstance(given, dict) else {item: item for item in part_names(given)}


class _Factors(NamedTuple):
    parts: dict[str, str]  # by name
    references: list[str]  # the first value of each setting that has several


def _read_factors(given: Any) -> _Factors:
    """Also `mosaic: 0`, and `imgsz: [96, 128, 160]`, which sets the others against the first."""
    factors = _Factors({}, [])
    for name, value in _named(given).items():
        if name in CANDIDATE_SETTINGS and "=" not in str(value):
            first, *others = (f"{name}={each}" for each in values_in(value) or [""])
            factors.parts.update({each: each for each in others or [first]})
            factors.references.extend([first] * bool(others))
        elif isinstance(value, list):
            factors.parts.update(_named(value))
        else:
            factors.parts[str(name)] = str(value)
    return factors


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Source(_Strict):
    """The tables that a grid rebuilds. Rows find their published figures by name."""

    paper: Literal["fmsd", "scd"]
    tables: Annotated[tuple[int, ...], BeforeValidator(as_list), Field(min_length=1)]

    @property
    def recipe(self) -> str:
        return f"{self.paper}-paper"

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        for table in self.tables:
            if table not in _PUBLISHED_TABLES[self.paper]:
                raise unknown("table", str(table), map(str, _PUBLISHED_TABLES[self.paper]))
        return self


class Remark(_Strict):
    rows: Annotated[tuple[str, ...], BeforeValidator(as_list)]
    text: str


class GridFile(_Strict):
    description: str = ""
    base: str | None = None
    factors: Annotated[_Factors, BeforeValidator(_read_factors)] = _Factors({}, [])
    rows: Annotated[dict[str, str | None], BeforeValidator(_named)] = {}
    baseline: str | None = None
    recipe: str | None = None
    columns: tuple[Figure, ...] = DEFAULT_COLUMNS
    published: Source | None = None
    remarks: tuple[Remark, ...] = ()
