"""What the last search asked for. `best` keeps to it."""

from dataclasses import dataclass, field, replace

from ..search_spaces.errors import InputError
from ..search_spaces.recipe import Metric
from .limits import Limits
from .records import Bench, Protocol, Timing
from .speeds import Speeds
from .target import Target


@dataclass(frozen=True, kw_only=True)
class Goal:
    metric: Metric = Metric.MAP50
    limits: Limits = field(default_factory=Limits)
    # Where and how a limit on FPS is measured. Format 1 stored neither a bench nor a target.
    bench: Bench | None = None
    target: Target | None = None
    end_to_end: bool = False

    def speeds(self, protocol: Protocol, timings: list[Timing]) -> Speeds | None:
        """At this protocol's image size, which need not be that of the search."""
        imgsz = protocol.settings.imgsz
        if self.target:
            try:
                return self.target.speeds_at(imgsz, protocol.plugins)
            except InputError:  # The target was not timed at this size, so no FPS is known.
                return Speeds(self.target.bench_at(imgsz), {})
        return Speeds.on(replace(self.bench, imgsz=imgsz), timings) if self.bench else None
