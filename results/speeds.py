"""Frame rates on one bench: measured for whole graphs, or predicted from their parts."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

from ..search_spaces.architecture import Architecture
from ..search_spaces.parts import swapped_parts
from .records import Bench, Run, Timing

QUIETER = 0.9  # A timing of the reference below this share of the last one replaces it.


class FpsMethod(StrEnum):
    NETWORK = "network"
    BATCH_16 = "batch16"  # FMSD-YOLO12's
    END_TO_END = "end-to-end"  # SCD-YOLO's

    @property
    def batch(self) -> int:
        return 16 if self is FpsMethod.BATCH_16 else 1


@dataclass(frozen=True)
class Speeds:
    bench: Bench
    timings: Mapping[str, Timing]  # by subject, the oldest first
    of_target: bool = False  # another machine's, where every frame rate is a prediction

    @classmethod
    def on(cls, bench: Bench, timings: Iterable[Timing]) -> Self:
        return cls(bench, {each.subject: each for each in timings if each.bench == bench})

    def measured_fps(self, subject: str) -> float | None:
        if (timing := self.timings.get(subject)) is None:
            return None
        return self.bench.batch / (timing.relative_latency * self._reference_seconds)

    def fps(self, graph: str) -> float | None:
        """The figure to show: on a target, the prediction stands in for a missing measurement."""
        if graph in self.timings or not self.of_target:
            return self.measured_fps(graph)
        parsed = Architecture.parse(graph)
        return None if self.lacks(parsed) else 1 / self.predicted_latency(parsed)

    def end_to_end_fps(self, runs: Iterable[Run]) -> float | None:
        """It depends on the weights, so it is that of one run: the lowest seed to be timed."""
        timed = [run for run in runs if run.id in self.timings]
        return self.measured_fps(min(timed, key=lambda run: run.seed).id) if timed else None

    def lacks(self, graph: Architecture) -> list[str]:
        """What must still be timed before this graph's latency can be predicted."""
        needed = [graph.base, *map(str, swapped_parts(graph))]
        return [subject for subject in needed if subject not in self.timings]

    def predicted_latency(self, graph: Architecture) -> float:
        """Seconds an image: the whole base, plus the parts put in, less those taken out."""
        base = self.timings[graph.base]
        swaps = swapped_parts(graph).items()
        change = sum(sign * self.timings[str(part)].relative_latency for part, sign in swaps)
        return (base.relative_latency + change) * self._reference_seconds / self.bench.batch

    def is_corrected_by(self, timing: Timing) -> bool:
        return timing.reference_seconds < QUIETER * self._reference_seconds

    @cached_property
    def _reference_seconds(self) -> float:
        """A busy machine only ever slows a timing, so a clearly quicker one is the truer one.

        Small differences are ignored, so that frame rates do not move from command to command.
        """
        seconds = math.inf
        for timing in self.timings.values():
            if timing.reference_seconds < QUIETER * seconds:
                seconds = timing.reference_seconds
        return seconds
