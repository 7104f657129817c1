"""Bayesian linear regression on named terms, for about as many terms as there are scores.

Each term's weight is shrunk towards zero. How much to shrink is averaged over, by how well each
amount explains the scores.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..metrics.matching import Floats

_SIGNAL_TO_NOISE = np.geomspace(0.3, 6, 12)

Features = Mapping[str, float]


class Surrogate:
    def __init__(
        self, rows: Sequence[Features], scores: Sequence[float], untried: Iterable[Features] = ()
    ):
        """It can then predict for any mixture of the terms in `rows` and in `untried`."""
        names = dict.fromkeys(term for row in (*rows, *untried) for term in row)
        self._column = {name: column for column, name in enumerate(names)}
        design, values = self._design(rows), np.array(scores)
        self._centre, self._level = design.mean(axis=0), values.mean()
        self._fit(design - self._centre, values - self._level)

    def predict(self, rows: Iterable[Features]) -> tuple[Floats, Floats]:
        """Each row's expected score, and the SD of that."""
        design = self._design(rows) - self._centre
        return self._level + design @ self._mean, self._sd(design)

    def worth(self, terms: Features) -> tuple[float, float]:
        """What these terms add to a score, and the SD of that."""
        row = self._design([terms])
        return float((row @ self._mean)[0]), float(self._sd(row)[0])

    def _sd(self, rows: Floats) -> Floats:
        return np.asarray(np.sqrt(((rows @ self._covariance) * rows).sum(axis=1)))

    def _design(self, rows: Iterable[Features]) -> Floats:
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
