"""A grid: the rows of an ablation, and the factors whose effects it measures."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from .bases import is_base
from .candidate import Candidate, StoredCandidate
from .errors import InputError, unknown
from .files import Catalogue, as_list, blaming, validate
from .recipe import GPU_RECIPE, RECIPES
from .registry import ALIASES
from .slots import Choice, read_part
from .yaml_values import part_names

GRIDS = Catalogue("grid")
ALL_PAPERS = "papers"
MAX_FACTORIAL_CELLS = 16
BASELINE = "baseline"
_PUBLISHED_TABLES = {"fmsd": (3, 4, 6, 7, 8), "scd": (2, 3, 4)}

Figure = Literal[
    "precision", "recall", "f1", "map50", "map75", "map50_95", "ap50", "params", "gflops", "fps"
]
DEFAULT_COLUMNS: tuple[Figure, ...] = ("precision", "recall", "map50_95", "params", "gflops", "fps")


def _named(given: Any) -> Any:
    """In a list, each item is its own name."""
    return given if isinstance(given, dict) else {item: item for item in part_names(given)}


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


class _GridFile(_Strict):
    description: str = ""
    base: str | None = None
    factors: Annotated[dict[str, str], BeforeValidator(_named)] = {}
    rows: Annotated[dict[str, str | None], BeforeValidator(_named)] = {}
    baseline: str | None = None
    recipe: str | None = None
    columns: tuple[Figure, ...] = DEFAULT_COLUMNS
    published: Source | None = None
    remarks: tuple[Remark, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Grid:
    name: str
    description: str = ""
    factors: Mapping[str, str] = field(default_factory=dict)  # each one's parts, joined by +
    rows: Mapping[str, StoredCandidate | None]  # None for a model that fmsd cannot build
    baseline: StoredCandidate
    recipe: str | None = None
    columns: Sequence[Figure] = DEFAULT_COLUMNS
    published: Source | None = None
    remarks: Sequence[Remark] = ()
    is_papers_own: bool = False

    @classmethod
    def load(cls, name_or_file: str) -> Self:
        content = GRIDS.read(name_or_file)
        with blaming(name_or_file):
            file = validate(_GridFile, content)
            rows = _read_rows(file)
            grid = cls(
                name=Path(name_or_file).stem,
                description=file.description,
                factors=file.factors,
                rows=rows,
                baseline=_read_baseline(file.baseline, rows),
                recipe=file.recipe and RECIPES.locate(file.recipe, Path(name_or_file).parent),
                columns=file.columns,
                published=file.published,
                remarks=file.remarks,
                is_papers_own=name_or_file in GRIDS.built_in(),
            )
            for name, parts in grid.factors.items():
                with blaming(f"factor '{name}'"):
                    grid._check_factor(parts)
            for row in (row for remark in grid.remarks for row in remark.rows):
                if row not in rows:
                    raise unknown("row in remarks", row, rows)
            return grid

    @classmethod
    def of(cls, candidate: Candidate) -> Self:
        """The grid that takes a candidate apart."""
        base, factors = Candidate(candidate.base), {part: part for part in candidate.parts}
        rows: dict[str, Candidate | None] = {}
        for name, parts in _combinations(factors):
            # A block in a stage that only other levels have cannot stand without those levels.
            with suppress(InputError):
                rows[name] = base.plus(*parts)
        return cls(name=str(candidate), factors=factors, rows=rows, baseline=base)

    def check(self) -> Self:
        """Refuse a row with an unknown component. Call this once plug-ins are loaded."""
        for name, candidate in self.rows.items():
            with blaming(f"{self.name}: row '{name}'"):
                if candidate:
                    candidate.check()
        return self

    def without(self, choices: Container[Choice]) -> Self:
        """With these choices taken out of every row. A factor must still make a difference."""
        rows = {name: row and row.without(choices) for name, row in self.rows.items()}
        factors = {name: _parts_without(parts, choices) for name, parts in self.factors.items()}
        grid = replace(self, rows=rows, factors=factors, baseline=self.baseline.without(choices))
        for name, parts in factors.items():
            if self.pairs(self.factors[name]) and not (parts and grid.pairs(parts)):
                raise InputError(
                    f"{self.name}: factor '{name}': The recipe has that value already, so there is "
                    "no effect to measure. Choose another value, or change the recipe with --set."
                )
        return grid

    @property
    def candidates(self) -> list[Candidate]:
        """Those to train, in the order of the rows. One that stands twice counts once."""
        return list(dict.fromkeys(filter(None, self.rows.values())))

    @property
    def gpu_recipe(self) -> str:
        """The default for real data on a GPU."""
        return self.published.recipe if self.published else GPU_RECIPE

    @property
    def published_tables(self) -> list[tuple[str, int]]:
        source = self.published
        return [(source.paper, number) for number in source.tables] if source else []

    @cached_property
    def is_ticked(self) -> bool:
        """Whether to show rows as ticks under the factors, which must then tell them apart."""
        cells = self.candidates
        patterns = {tuple(map(cell.has, self.factors.values())) for cell in cells}
        return len(patterns) == len(cells) == len(self.rows)

    @property
    def has_own_names(self) -> bool:
        """Whether any row's name says more than its candidate and its factors do."""
        return any(
            name not in (BASELINE, str(cell)) and not self.factors.keys() >= set(name.split(" + "))
            for name, cell in self.rows.items()
        )

    def pairs(self, parts: str) -> dict[Candidate, Candidate]:
        """The rows that differ in these parts alone: the one without, and the one with."""
        cells = self.candidates
        return {
            cell: other for cell in cells if (other := _gaining(cell, parts)) in cells and other
        }

    def crossed_with(self, parts: str) -> Self:
        """Every row once as it is, and once with these parts."""
        added: dict[str, Candidate | None] = {}
        for name, candidate in self.rows.items():
            if candidate:
                with blaming(f"--add {parts}: row '{name}' of {self.name}"):
                    crossed = candidate.plus(parts)
                    if crossed != _gaining(candidate, parts):
                        raise InputError("The row already has that.")
                    added[f"{name} + {parts}"] = crossed
        factors = {**self.factors, parts: parts}
        return replace(
            self,
            name=f"{self.name} + {parts}",
            factors=factors,
            rows={**self.rows, **added},
            is_papers_own=False,
        )

    def _check_factor(self, parts: str) -> None:
        if not self.pairs(parts):
            self.baseline.skeleton.plus(parts)  # a mistyped part says so itself
            raise InputError("No two rows differ in it alone, so it has no effect to measure.")


def load_grids(target: str, added: Sequence[str] = ()) -> list[Grid]:
    """The grids that `fmsd ablate TARGET --add ...` means."""
    built_in = GRIDS.built_in()
    if target == ALL_PAPERS:
        grids = sorted(map(Grid.load, built_in), key=lambda grid: grid.published_tables)
    elif target in built_in or Path(target).is_file():
        grids = [Grid.load(target)]
    elif "+" in target or is_base(target.lower()) or target.lower() in ALIASES:
        grids = [Grid.of(Candidate.parse(target))]
    else:
        refusal = unknown("grid", target, [*built_in, ALL_PAPERS])
        raise InputError(f"{refusal} Or give a YAML file, or a candidate such as scd-yolo.")
    for parts in added:
        grids = [grid.crossed_with(parts) for grid in grids]
    if len(grids[0].candidates) < 2:
        raise InputError(
            f"{target} is one network, with nothing to compare it to. Add a part with --add."
        )
    return [grid.check() for grid in grids]


def _read_rows(file: _GridFile) -> dict[str, Candidate | None]:
    if bool(file.base) == bool(file.rows):
        raise InputError("Give either `rows`, or a `base` to combine the `factors` on.")
    if file.base:
        return _combine(Candidate.parse(file.base), file.factors)
    rows: dict[str, Candidate | None] = {}
    for name, candidate in file.rows.items():
        with blaming(f"row '{name}'"):
            if candidate is None and not file.published:
                raise InputError("It names no architecture.")
            rows[name] = None if candidate is None else Candidate.parse(candidate)
    return rows


def _read_baseline(name: str | None, rows: Mapping[str, Candidate | None]) -> Candidate:
    built = {row: candidate for row, candidate in rows.items() if candidate}
    name = name or next(iter(rows))
    if name not in built:
        raise unknown("baseline row", name, built)
    return built[name]


def _combine(base: Candidate, factors: Mapping[str, str]) -> dict[str, Candidate | None]:
    rows: dict[str, Candidate | None] = {}
    for name, parts in _combinations(factors):
        with blaming(f"row '{name}'"):
            rows[name] = base.plus(*parts)
    return rows


def _combinations(factors: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    """The full factorial or, if that is too large, each factor added alone and left out alone."""
    count = len(factors)
    sizes: Iterable[int] = range(count + 1)
    if 2**count > MAX_FACTORIAL_CELLS:
        sizes = (0, 1, count - 1, count)
    for chosen in (names for size in sizes for names in combinations(factors, size)):
        yield " + ".join(chosen) or BASELINE, [factors[factor] for factor in chosen]


def _gaining(candidate: Candidate, parts: str) -> Candidate | None:
    """The candidate with these parts, if it can take them all and has none of them yet."""
    try:
        gained = candidate.plus(parts)
    except InputError:
        return None
    is_new = gained != candidate and not any(map(candidate.option, gained.slots_of(parts)))
    return gained if is_new else None


def _parts_without(parts: str, choices: Container[Choice]) -> str:
    words = parts.split("+")
    return "+".join(w for w in words if not all(each in choices for each in read_part(w.strip())))
