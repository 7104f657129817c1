"""What a detector may cost."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from .front import Axis, Entry

# The latency model is held to this error, so only a prediction further short is sure to fail.
PREDICTION_SLACK = 0.1


class Price(NamedTuple):
    """A network's costs as they are known before it trains. Each adds up over its parts."""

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

    def excess(self, price: Price) -> dict[Axis, float]:
        """By what share each limit is passed. Zero or less is within it."""
        figures = {
            Axis.PARAMS: price.params - 0.5,  # half of the last digit that a run's cost keeps
            Axis.GFLOPS: price.gflops - 0.0005,
            Axis.FPS: 1 / price.latency,
        }
        return {axis: (cap / figures[axis]) ** axis.sign - 1 for axis, cap in self.given.items()}

    def broken_by(self, entry: Entry) -> list[Axis]:
        """A limit on a figure that the entry lacks is not shown to hold, and counts as broken."""
        return [
            axis
            for axis, limit in self.given.items()
            if (figure := entry.on(axis)) is None or axis.sign * (figure - limit) < 0
        ]
