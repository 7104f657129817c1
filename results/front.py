"""Pareto fronts of accuracy against cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ..search_spaces.architecture import Architecture
from ..search_spaces.recipe import Metric
from .evaluation import Floats


class Axis(StrEnum):
    """A cost to set accuracy against. Its value names the field of `Entry` that holds it."""

    PARAMS = "params"
    GFLOPS = "gflops"
    FPS = "fps"

    @property
    def label(self) -> str:
        return {Axis.PARAMS: "parameters", Axis.GFLOPS: "GFLOPs", Axis.FPS: "FPS"}[self]

    def in_words(self, figure: float) -> str:
        return f"{figure:{',.0f' if self is Axis.PARAMS else '.4g'}} {self.label}"

    @property
    def sign(self) -> int:
        """1 where more is better."""
        return 1 if self is Axis.FPS else -1


DEFAULT_AXES = (Axis.PARAMS, Axis.FPS)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One detector in a comparison, measured or published."""

    architecture: Architecture | None
    paper: str | None
    seeds: int
    accuracy: float  # by the chosen metric
    accuracies: dict[Metric, float]
    params: int
    gflops: float | None
    fps: float | None

    def on(self, axis: Axis) -> float | None:
        value: float | None = getattr(self, axis)
        return value


def shared_axes(entries: Sequence[Entry], axes: Sequence[Axis]) -> list[Axis]:
    """Those on which every entry has a figure: a missing one must neither win nor lose."""
    return [axis for axis in axes if all(entry.on(axis) is not None for entry in entries)]


def on_front(entries: Sequence[Entry], axes: Sequence[Axis]) -> list[bool]:
    """For each entry, whether no other is as good in every respect and better in one.

    An entry with no figure on one of the axes takes no part.
    """
    signs = np.array([1, *(axis.sign for axis in axes)])
    figures = [[entry.accuracy, *(entry.on(axis) for axis in axes)] for entry in entries]
    merits = np.array(figures, dtype=float).reshape(len(entries), len(signs)) * signs
    known = np.flatnonzero(~np.isnan(merits).any(axis=1))
    members = np.zeros(len(entries), dtype=bool)
    members[known[undominated(merits[known])]] = True
    return [bool(member) for member in members]


def undominated(merits: Floats) -> list[int]:
    """The rows that no other equals or beats in every column, and beats in one."""
    front: list[int] = []
    # Best first: nothing dominates the first of those that are left.
    left = np.lexsort(-merits.T)
    while len(left):
        front.append(int(left[0]))
        leads = merits[left[0]] - merits[left[1:]]
        left = left[1:][~((leads >= 0).all(axis=1) & (leads > 0).any(axis=1))]
    return front
