"""Pareto fronts of accuracy against cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from ..stats.pareto import undominated
from ..stats.seed_noise import SeedNoise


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

    candidate: Candidate | None
    paper: str | None
    seeds: int
    accuracy: float  # by the chosen metric
    accuracies: dict[Metric, float]
    params: int
    gflops: float | None
    fps: float | None

    def merit(self, metric: Metric) -> tuple[float, float]:
        return self.accuracy, self.accuracies[metric.tie_break]

    def on(self, axis: Axis) -> float | None:
        value: float | None = getattr(self, axis)
        return value

    def is_tied_with(self, other: "Entry", noise: SeedNoise) -> bool:
        difference = noise.interval(self.accuracy - other.accuracy, self.seeds, other.seeds)
        return not difference.excludes_zero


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


@dataclass(frozen=True, kw_only=True)
class Front:
    """Ranked entries, with the members of their Pareto front marked."""

    entries: Sequence[Entry]
    metric: Metric
    against: Axis | None = None
    noise: SeedNoise | None = None

    @cached_property
    def axes(self) -> list[Axis]:
        return [self.against] if self.against else shared_axes(self.entries, DEFAULT_AXES)

    @cached_property
    def members(self) -> list[bool]:
        return on_front(self.entries, self.axes)

    @property
    def known_axes(self) -> list[Axis]:
        """Those on which any entry has a figure."""
        return [axis for axis in Axis if any(entry.on(axis) for entry in self.entries)]

    def along(self, axis: Axis) -> "Front":
        return replace(self, against=axis)

    @cached_property
    def ties(self) -> dict[int, list[int]]:
        """For each member, the members within seed noise of it, itself among them."""
        if not (noise := self.noise):
            return {}
        members = {index: e for index, e in enumerate(self.entries) if self.members[index]}
        return {
            index: [other for other, theirs in members.items() if own.is_tied_with(theirs, noise)]
            for index, own in members.items()
        }
