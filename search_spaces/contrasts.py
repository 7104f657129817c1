"""The questions that a grid can answer, each as a weighted sum of its cells."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from .candidate import Candidate
from .grid import Grid
from .settings import CANDIDATE_SETTINGS
from .slots import Choice

ContrastKind = Literal["factor", "interaction", "row"]
# One comparison: a sign for each of the two or four cells that it takes.
Comparison = Mapping[Candidate, int]


@dataclass(frozen=True)
class Contrast:
    """The mean of all the comparisons in a grid that bear on one term."""

    term: str
    kind: ContrastKind
    comparisons: Sequence[Comparison]

    def among(self, cells: Collection[Candidate]) -> "Contrast":
        """Without the comparisons that need any other cell."""
        possible = [each for each in self.comparisons if all(cell in cells for cell in each)]
        return Contrast(self.term, self.kind, possible)

    def weights(self) -> dict[Candidate, float]:
        signs: Counter[Candidate] = Counter()
        for comparison in self.comparisons:
            signs.update(comparison)
        return {cell: total / len(self.comparisons) for cell, total in signs.items()}


def contrasts(grid: Grid) -> list[Contrast]:
    """Each factor, each two-way interaction, and the rows that those leave unexplained."""
    return [*_by_factor(grid), *_by_row(grid)]


def _by_factor(grid: Grid) -> Iterator[Contrast]:
    pairs = {name: grid.pairs(parts) for name, parts in grid.factors.items()}
    for name, gaining in pairs.items():
        yield Contrast(name, "factor", [{without: -1, has: 1} for without, has in gaining.items()])
    for (first, with_first), (second, with_second) in combinations(pairs.items(), 2):
        # How much more the first is worth when the second is there than when it is not.
        squares = [
            {neither: 1, one: -1, with_second[neither]: -1, with_second[one]: 1}
            for neither, one in with_first.items()
            if neither in with_second and one in with_second
        ]
        if squares:
            yield Contrast(f"{first} × {second}", "interaction", squares)


def _by_row(grid: Grid) -> Iterator[Contrast]:
    """Against the baseline, each row that differs from it in a way that no factor measures."""
    pairs = [pair for parts in grid.factors.values() for pair in grid.pairs(parts).items()]
    paired = {cell for pair in pairs for cell in pair}

    def beyond_factors(cell: Candidate) -> tuple[str, frozenset[Choice]]:
        measured = list(grid.factors.values()) if cell in paired else []
        slots = set().union(*(cell.slots_of(parts) for parts in measured if grid.has(cell, parts)))
        # A setting's other value is what its factor is measured against.
        slots |= set().union(*map(cell.slots_of, measured)) & set(CANDIDATE_SETTINGS)
        return cell.base, frozenset(each for each in cell.choices if each[0] not in slots)

    explained = {beyond_factors(grid.baseline)}
    for name, cell in grid.rows.items():
        if cell and beyond_factors(cell) not in explained:
            explained.add(beyond_factors(cell))
            yield Contrast(name, "row", [{grid.baseline: -1, cell: 1}])
