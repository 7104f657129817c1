"""Frame rates under one timing setup: measured here, or predicted for another machine."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

from ...search_spaces.shape import Shape
from ..store.records import Run, Timing, TimingSetup, Workload

QUIETER = 0.9  # A timing of the reference below this share of the last one replaces it.


class FpsMethod(StrEnum):
    NETWORK = "network"
    BATCH_16 = "batch16"  # FMSD-YOLO12's
    END_TO_END = "end-to-end"  # SCD-YOLO's

    @property
    def batch(self) -> int:
        return 16 if self is FpsMethod.BATCH_16 else 1


class Runtime(StrEnum):
    TORCH = "torch"
    ONNX = "onnx"

    @property
    def label(self) -> str:
        """As a timing stores it."""
        return f"{'ONNX Runtime' if self is Runtime.ONNX else self} fp32"


@dataclass(frozen=True)
class FrameRates:
    setup: TimingSetup
    timings: Mapping[Workload, Timing]  # the oldest first
    # Another machine has no timings here. This gives its seconds an image, where it can.
    predict: Callable[[Workload], float | None] | None = None

    @classmethod
    def on(cls, setup: TimingSetup, timings: Iterable[Timing]) -> Self:
        return cls(setup, {each.workload: each for each in timings if each.setup == setup})

    @property
    def are_predicted(self) -> bool:
        return self.predict is not None

    def latency(self, workload: Workload) -> float | None:
        """Seconds an image."""
        if self.predict:
            return self.predict(workload)
        if (timing := self.timings.get(workload)) is None:
            return None
        return timing.relative_latency * self._reference_seconds[workload.input] / self.setup.batch

    def fps(self, workload: Workload) -> float | None:
        latency = self.latency(workload)
        return latency and 1 / latency

    def end_to_end_fps(self, runs: Iterable[Run]) -> float | None:
        """It depends on the weights, so it is that of one run: the lowest seed to be timed."""
        workloads = (Workload(run.id, run.input) for run in sorted(runs, key=lambda run: run.seed))
        return next((self.fps(each) for each in workloads if each in self.timings), None)

    def is_corrected_by(self, timing: Timing) -> bool:
        return timing.reference_seconds < QUIETER * self._reference_seconds[timing.workload.input]

    @cached_property
    def _reference_seconds(self) -> dict[Shape, float]:
        """A busy machine only ever slows a timing, so a clearly quicker one is the truer one.

        Small differences are ignored, so that frame rates do not move from command to command.
        """
        seconds: dict[Shape, float] = defaultdict(lambda: math.inf)
        for (_, shape, _), timing in self.timings.items():
            if timing.reference_seconds < QUIETER * seconds[shape]:
                seconds[shape] = timing.reference_seconds
        return seconds
