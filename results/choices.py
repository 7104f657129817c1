"""What each choice is worth, as far as a search's single runs can say.

Accuracy is fitted as a sum over choices, by Bayesian linear regression. A search has about as many
choices as runs, so each is shrunk towards zero, and a block's worth at one stage towards its worth
at the others. How much to shrink is averaged over, by how well each amount explains the scores.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ..search_spaces.architecture import OPEN_STAGES, Architecture
from .evaluation import Floats

MIN_ARCHITECTURES = 8
_STAGE_SCALE = 0.35  # a block at one stage is expected to matter less than a base or a head
_SIGNAL_TO_NOISE = np.geomspace(0.3, 6, 12)
_Z_95 = 1.96


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Against the stock layer, or for a base against the others; with a 95% interval."""

    name: str
    estimate: float
    low: float
    high: float
    architectures: int

    @property
    def strength(self) -> float:
        return abs(self.estimate) / (self.high - self.low)


class ChoiceModel:
    def __init__(
        self, scores: Mapping[Architecture, float], untried: Iterable[Architecture] = ()
    ) -> None:
        """It can then predict for any mixture of the choices in `scores` and in `untried`."""
        tried = list(map(_terms, scores))
        names = dict.fromkeys(term for each in (*tried, *map(_terms, untried)) for term in each)
        self._column = {name: column for column, name in enumerate(names)}
        design = self._design(tried)
        values = np.array(list(scores.values()))
        self._centre, self._level = design.mean(axis=0), values.mean()
        self._fit(design - self._centre, values - self._level)

    def predict(self, architectures: Sequence[Architecture]) -> tuple[Floats, Floats]:
        """Each one's expected accuracy, and the SD of that."""
        rows = self._design(map(_terms, architectures)) - self._centre
        return self._level + rows @ self._mean, self._sd(rows)

    def worth(self, terms: Mapping[str, float]) -> tuple[float, float]:
        row = self._design([terms])
        return float((row @ self._mean)[0]), float(self._sd(row)[0])

    def _sd(self, rows: Floats) -> Floats:
        return np.asarray(np.sqrt(((rows @ self._covariance) * rows).sum(axis=1)))

    def _design(self, rows: Iterable[Mapping[str, float]]) -> Floats:
        listed = list(rows)
        design = np.zeros((len(listed), len(self._column)))
        for row, terms in zip(design, listed, strict=True):
            row[[self._column[term] for term in terms]] = list(terms.values())
        return design

    def _fit(self, design: Floats, values: Floats) -> None:
        spectrum, basis = np.linalg.eigh(design.T @ design)
        seen, freedom = basis.T @ (design.T @ values), len(values) - 1
        # One row for each signal-to-noise ratio, in the basis in which the terms are independent.
        shrunk = 1 / (spectrum + 1 / _SIGNAL_TO_NOISE[:, None] ** 2)
        means = shrunk * seen
        unexplained = np.maximum(values @ values - means @ seen, 1e-12)
        volume = np.log1p(spectrum * _SIGNAL_TO_NOISE[:, None] ** 2).sum(axis=1)
        evidence = -(volume + freedom * np.log(unexplained)) / 2
        weights = np.exp(evidence - evidence.max())
        weights /= weights.sum()
        mean = weights @ means
        within = np.diag(weights * unexplained / max(freedom - 2, 1) @ shrunk)
        between = (weights[:, None] * (means - mean)).T @ (means - mean)
        self._mean, self._covariance = basis @ mean, basis @ (within + between) @ basis.T


def choices_that_mattered(scores: Mapping[Architecture, float]) -> list[Choice]:
    """The clearest first. Empty while there are too few runs, or they all score alike."""
    scores = {each: score for each, score in scores.items() if each.base in OPEN_STAGES}
    if len(scores) < MIN_ARCHITECTURES or len(set(scores.values())) == 1:
        return []
    model = ChoiceModel(scores)
    bases = Counter(each.base for each in scores)
    (usual, _), *others = bases.most_common()
    asked = {
        f"{base} over {usual}": ({base: 1.0, usual: -1.0}, count) for base, count in others
    } | {
        _name(pieces): (_summed(pieces), count)
        for pieces, count in _inseparable(list(scores))
        if count < len(scores)
    }
    choices = []
    for name, (terms, count) in sorted(asked.items()):
        estimate, sd = model.worth(terms)
        low, high = estimate - _Z_95 * sd, estimate + _Z_95 * sd
        choices.append(
            Choice(name=name, estimate=estimate, low=low, high=high, architectures=count)
        )
    return sorted(choices, key=lambda choice: -choice.strength)


def _inseparable(architectures: Sequence[Architecture]) -> Iterator[tuple[list[str], int]]:
    """Pieces that were only ever tried together are one choice. With how many have each."""
    holders, together = defaultdict(list), defaultdict(list)
    for index, architecture in enumerate(architectures):
        for piece in architecture.pieces:
            holders[piece].append(index)
    for piece, own in holders.items():
        together[tuple(own)].append(piece)
    return ((pieces, len(own)) for own, pieces in together.items())


def _name(pieces: Sequence[str]) -> str:
    return "+".join(Architecture(base=next(iter(OPEN_STAGES))).plus(*pieces).parts)


@lru_cache(maxsize=4096)
def _terms(architecture: Architecture) -> dict[str, float]:
    return {architecture.base: 1.0} | _summed(architecture.pieces)


def _summed(pieces: Iterable[str]) -> dict[str, float]:
    terms: dict[str, float] = {}
    for piece in sorted(pieces):
        for term, weight in _terms_of(piece).items():
            terms[term] = terms.get(term, 0) + weight
    return terms


@cache
def _terms_of(piece: str) -> dict[str, float]:
    block, at, _ = piece.partition("@")
    return {piece: _STAGE_SCALE, f"{block}@": _STAGE_SCALE} if at else {piece: 1.0}
