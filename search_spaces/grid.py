"""A grid: the rows of an ablation, and the factors whose effects it measures."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from pathlib import Path
from typing import Self

from .bases import is_base
from .candidate import Candidate, StoredCandidate
from .errors import InputError, unknown
from .files import Catalogue, blaming, read_yaml, validate
from .grid_file import DEFAULT_COLUMNS, Figure, GridFile, Remark, Source
from .model_file import find_file, is_model_file
from .recipe import GPU_RECIPE, RECIPES
from .registry import ALIASES
from .settings import CANDIDATE_SETTINGS
from .slots import STOCK, Choice, read_part

GRIDS = Catalogue("grid")
ALL_PAPERS = "papers"
MAX_FACTORIAL_CELLS = 16
BASELINE = "baseline"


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
    implied: Sequence[Choice] = ()  # the recipe's values of the settings that its factors vary

    @classmethod
    def load(cls, name_or_file: str) -> Self:
        content = GRIDS.read(name_or_file)
        with blaming(name_or_file):
            file = validate(GridFile, content)
            rows = _read_rows(file, folder := Path(name_or_file).parent)
            grid = cls(
                name=Path(name_or_file).stem,
                description=file.description,
                factors=file.factors.parts,
                rows=rows,
                baseline=_read_baseline(file.baseline, rows),
                recipe=file.recipe and RECIPES.locate(file.recipe, folder),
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
        return cls(
            name=str(candidate), factors=factors, rows=_combine(base, factors), baseline=base
        )

    def check(self) -> Self:
        """Refuse a row with an unknown component. Call this once plug-ins are loaded."""
        for name, candidate in self.rows.items():
            with blaming(f"{self.name}: row '{name}'"):
                if candidate:
                    candidate.check()
        return self

    def without(self, choices: Collection[Choice]) -> Self:
        """With the recipe's own settings left out of the rows. A factor must still change some."""
        varied = {slot for parts in self.factors.values() for slot, _ in _choices(parts)}
        grid = replace(
            self,
            rows={name: row and row.without(choices) for name, row in self.rows.items()},
            baseline=self.baseline.without(choices),
            implied=sorted(each for each in choices if each[0] in varied),
        )
        for name, parts in self.factors.items():
            if self.pairs(parts) and not grid.pairs(parts):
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
    def baseline_name(self) -> str:
        """The user's name for it, if it has one."""
        names = (name for name, cell in self.rows.items() if cell == self.baseline)
        return next((name for name in names if name != BASELINE), str(self.baseline))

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
        patterns = {tuple(self.has(cell, each) for each in self.factors.values()) for cell in cells}
        return len(patterns) == len(cells) == len(self.rows)

    @property
    def has_own_names(self) -> bool:
        """Whether any row's name says more than its candidate and its factors do."""
        return any(
            name not in (BASELINE, str(cell)) and not self.factors.keys() >= set(name.split(" + "))
            for name, cell in self.rows.items()
        )

    def has(self, cell: Candidate, parts: str) -> bool:
        return self._in_full(cell).has(parts)

    def pairs(self, parts: str) -> dict[Candidate, Candidate]:
        """The rows that differ in these parts alone: the one without, and the one with."""
        cells = {self._in_full(cell): cell for cell in self.candidates}
        baseline = self._in_full(self.baseline)
        gained = ((cell, _gaining(full, parts, baseline)) for full, cell in cells.items())
        return {cell: cells[other] for cell, other in gained if other in cells}

    def _in_full(self, cell: Candidate) -> Candidate:
        lacking = tuple(each for each in self.implied if not cell.option(each[0]))
        return Candidate(cell.base, cell.choices + lacking) if lacking else cell

    def crossed_with(self, parts: str) -> Self:
        """Every row once as it is, and once with these parts."""
        added: dict[str, Candidate | None] = {}
        for name, candidate in self.rows.items():
            if candidate:
                with blaming(f"--add {parts}: row '{name}' of {self.name}"):
                    crossed = candidate.plus(parts)
                    if crossed != _gaining(candidate, parts, Candidate(candidate.base)):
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
    elif target in built_in or (Path(target).is_file() and not _holds_a_model(target)):
        grids = [Grid.load(target)]
    elif (
        "+" in target
        or is_base(target.lower())
        or target.lower() in ALIASES
        or _holds_a_model(target)
    ):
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


def _holds_a_model(name: str) -> bool:
    path = find_file(name) if is_model_file(name) else None
    return bool(path and path.is_file() and "backbone" in read_yaml(path))


def _read_rows(file: GridFile, folder: Path) -> dict[str, Candidate | None]:
    if bool(file.base) == bool(file.rows):
        raise InputError("Give either `rows`, or a `base` to combine the `factors` on.")
    if file.base:
        base, (factors, references) = Candidate.parse(file.base, folder), file.factors
        for name, parts in factors.items():
            with blaming(f"factor '{name}'"):
                _choices(parts)  # This refuses a mistyped part.
        return _combine(_adding(base, "+".join(references)) if references else base, factors)
    rows: dict[str, Candidate | None] = {}
    for name, candidate in file.rows.items():
        with blaming(f"row '{name}'"):
            if candidate is None and not file.published:
                raise InputError("It names no architecture.")
            rows[name] = None if candidate is None else Candidate.parse(candidate, folder)
    return rows


def _read_baseline(name: str | None, rows: Mapping[str, Candidate | None]) -> Candidate:
    built = {row: candidate for row, candidate in rows.items() if candidate}
    name = name or next(iter(rows))
    if name not in built:
        raise unknown("baseline row", name, built)
    return built[name]


def _combine(base: Candidate, factors: Mapping[str, str]) -> dict[str, Candidate | None]:
    """Two values of one slot exclude each other, and a block may need another factor's levels."""
    rows: dict[str, Candidate | None] = {}
    for names in _combinations(factors):
        with suppress(InputError):
            parts = "+".join(factors[name] for name in names)
            rows[" + ".join(names) or BASELINE] = _adding(base, parts) if parts else base
    return rows


def _combinations(factors: Mapping[str, str]) -> list[tuple[str, ...]]:
    """The full factorial or, if that is too large, each factor added alone and left out alone."""
    rivals: dict[object, list[str]] = defaultdict(list)
    for name, parts in factors.items():
        rivals[frozenset(slot for slot, _ in _choices(parts))].append(name)
    count = len(rivals)
    sizes: Iterable[int] = range(count + 1)
    if math.prod(len(each) + 1 for each in rivals.values()) > MAX_FACTORIAL_CELLS and count > 3:
        sizes = (0, 1, count - 1, count)
    chosen = (groups for size in sizes for groups in combinations(rivals.values(), size))
    return [names for groups in chosen for names in product(*groups)]


def _choices(parts: str) -> list[Choice]:
    return [choice for part in parts.split("+") for choice in read_part(part.strip())]


def _adding(candidate: Candidate, parts: str) -> Candidate:
    """A setting among the parts replaces the candidate's own value."""
    settings = {slot for slot, _ in _choices(parts) if slot in CANDIDATE_SETTINGS}
    return candidate.without([each for each in candidate.choices if each[0] in settings]).plus(
        parts
    )


def _gaining(candidate: Candidate, parts: str, baseline: Candidate) -> Candidate | None:
    """With these parts, if it has none of them yet and the baseline's value of their settings."""
    try:
        gained = _adding(candidate, parts)
    except InputError:
        return None
    is_new = gained != candidate and all(
        candidate.option(slot) == (baseline.option(slot) if slot in CANDIDATE_SETTINGS else STOCK)
        for slot in gained.slots_of(parts)
    )
    return gained if is_new else None
