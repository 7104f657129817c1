"""The latency of graphs that were not timed, from a fit on whole graphs that were.

A latency is that of the graph's skeleton, times one plus the share that each component adds. The
skeleton's base, width, depth, levels and input each multiply it. Every term is shrunk towards zero,
so a few timings give a rough answer and more give a better one.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...search_spaces.candidate import Candidate
from ...search_spaces.slots import SHAPE_SLOTS
from ..metrics.matching import Floats
from ..store.records import Workload

# Standard deviations: of a timing's logarithm, and of what each kind of term is expected to be.
TIMING_SD = 0.01
_SKELETON_PART_SD, _WHOLE_SKELETON_SD = 3.0, 0.2
_COMPONENT_SD, _IN_SLOT_SD, _IN_SKELETON_SD = 0.1, 0.06, 0.04
_LEAST_SHARE = 0.1  # Components never save more than nine tenths of a skeleton's time.

Terms = list[tuple[object, float]]  # each with its standard deviation


class LatencyModel:
    def __init__(self, seconds: Mapping[Workload, float]) -> None:
        self._seconds = seconds
        self._known = {need for workload in seconds for need in needs_of(workload)}
        self._factors, self._shares = _fit(seconds) if seconds else ({}, {})

    def predict(self, workload: Workload) -> float | None:
        """None for a graph with a part that no timed graph had."""
        if workload in self._seconds:
            return self._seconds[workload]
        if not needs_of(workload) <= self._known:
            return None
        factors, shares = _terms(workload)
        share = 1 + sum(self._shares.get(term, 0) for term, _ in shares)
        logarithm = sum(self._factors.get(term, 0) for term, _ in factors)
        return float(np.exp(logarithm) * max(share, _LEAST_SHARE) * workload.passes)


def needs_of(workload: Workload) -> set[object]:
    """What must each be in some timed graph before this one's latency can be predicted."""
    graph = Candidate.parse(workload.subject)
    shape = ((slot, graph.option(slot)) for slot in SHAPE_SLOTS)
    return {graph.base, workload.input, *shape, *graph.choices}


def _terms(workload: Workload) -> tuple[Terms, Terms]:
    """Those that multiply the skeleton's latency, and those that add a share to it."""
    graph = Candidate.parse(workload.subject)
    skeleton = (graph.skeleton, workload.input)
    parts = [graph.base, workload.input, *((slot, graph.option(slot)) for slot in SHAPE_SLOTS)]
    factors: Terms = [
        *((part, _SKELETON_PART_SD) for part in parts),
        (skeleton, _WHOLE_SKELETON_SD),
    ]
    shares: Terms = []
    for slot, component in graph.components.items():
        shares += [(component, _COMPONENT_SD), ((component, slot), _IN_SLOT_SD)]
        shares += [((component, slot, skeleton), _IN_SKELETON_SD)]
    return factors, shares


def _fit(seconds: Mapping[Workload, float]) -> tuple[dict[object, float], dict[object, float]]:
    from scipy.optimize import least_squares  # It takes a moment to import.

    factors, shares = (_design(rows) for rows in zip(*map(_terms, seconds), strict=True))
    logarithms = np.log([whole / workload.passes for workload, whole in seconds.items()])
    split = len(factors.terms)

    def residuals(weights: Floats) -> Floats:
        share = np.maximum(1 + shares.matrix @ weights[split:], _LEAST_SHARE)
        errors = factors.matrix @ weights[:split] + np.log(share) - logarithms
        return np.concatenate([errors / TIMING_SD, weights])

    # The search starts from the skeletons alone. From zero, it would explain their size by shares.
    start = np.linalg.lstsq(factors.matrix, logarithms)[0]
    weights = least_squares(residuals, np.pad(start, (0, len(shares.terms))), method="lm").x
    return factors.values(weights[:split]), shares.values(weights[split:])


class _Design(NamedTuple):
    """Its columns are scaled so that every weight is expected to be about one."""

    terms: dict[object, float]
    matrix: Floats

    def values(self, weights: Floats) -> dict[object, float]:
        return {t: sd * w for (t, sd), w in zip(self.terms.items(), weights.tolist(), strict=True)}


def _design(rows: Sequence[Terms]) -> _Design:
    terms = dict(chain(*rows))
    counts = [Counter(term for term, _ in row) for row in rows]
    matrix = [[count[term] * sd for term, sd in terms.items()] for count in counts]
    return _Design(terms, np.array(matrix, dtype=float))
