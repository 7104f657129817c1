"""What a detector may cost."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..analysis.front import Axis, Entry

# The latency model is held to this error, so only a prediction further short is sure to fail.
PREDICTION_SLACK = 0.1


class CostEstimate(NamedTuple):
    """A candidate's costs as they are known before it trains. Only the latency is not exact."""

    params: float
    gflops: float
    latency: float  # predicted seconds an image


@dataclass(frozen=True, kw_only=True)
class Limits:
    params: int | None = None
    gflops: float | None = None
    fps: float | None = None

    @property
    def given(self) -> dict[Axis, float]:
        return {axis: limit for axis in Axis if (limit := getattr(self, axis)) is not None}

    def __str__(self) -> str:
        *most, last = [
            f"at {'least' if axis.sign > 0 else 'most'} {axis.in_words(limit)}"
            for axis, limit in self.given.items()
        ] or ["no limit"]
        return f"{', '.join(most)} and {last}" if most else last

    def for_predictions(self) -> "Limits":
        return replace(self, fps=self.fps and self.fps * (1 - PREDICTION_SLACK))

    def excess(self, estimate: CostEstimate) -> dict[Axis, float]:
        """By what share each limit is passed. Zero or less is within it."""
        figures = {
            Axis.PARAMS: estimate.params,
            Axis.GFLOPS: estimate.gflops,
            Axis.FPS: 1 / estimate.latency,
        }
        return {axis: (cap / figures[axis]) ** axis.sign - 1 for axis, cap in self.given.items()}

    def broken_by(self, entry: Entry) -> list[Axis]:
        """A limit on a figure that the entry lacks is not shown to hold, and counts as broken."""
        return [
            axis
            for axis, limit in self.given.items()
            if (figure := entry.on(axis)) is None or axis.sign * (figure - limit) < 0
        ]
