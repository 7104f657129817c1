"""What the last search asked for. `best` keeps to it."""

from dataclasses import dataclass, field

from ...search_spaces.settings import Metric
from ..store.records import Protocol, Timing, TimingSetup
from .bench_file import BenchFile
from .frame_rates import FrameRates
from .limits import Limits


@dataclass(frozen=True, kw_only=True)
class Goal:
    metric: Metric = Metric.MAP50
    limits: Limits = field(default_factory=Limits)
    # Where and how a limit on FPS is measured. Format 1 stored neither a setup nor a target.
    setup: TimingSetup | None = None
    target: BenchFile | None = None
    end_to_end: bool = False

    def frame_rates(self, protocol: Protocol, timings: list[Timing]) -> FrameRates | None:
        if self.target:
            return self.target.frame_rates(protocol.plugins)
        return FrameRates.on(self.setup, timings) if self.setup else None
