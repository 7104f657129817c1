"""The file that `fmsd bench` writes on one machine, and `--target` reads on another."""

import math
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.shape import STRIDE, Shape
from ..store.records import Revisions, Timing, TimingSetup, Workload
from .bench_format_1 import whole_graphs
from .frame_rates import FrameRates
from .latency_model import LatencyModel

# Between them, these span the image sizes that the built-in recipes can pick.
IMAGE_SIZES = (64, 160, 320, 640, 1024)
BENCH_SIGNATURE = b'"hardware":'


class BenchFile(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1, 2] = 2
    hardware: str
    runtime: str
    batch: PositiveInt
    classes: PositiveInt
    plugins: dict[str, str] = {}
    # For one batch, by the side of a square image and then by graph.
    milliseconds: Annotated[dict[int, dict[str, PositiveFloat]], Field(min_length=1)]

    @classmethod
    def of(cls, timings: Sequence[Timing]) -> Self:
        by_size: dict[int, dict[str, float]] = {}
        for each in timings:
            graph, shape, _ = each.workload
            milliseconds = 1000 * each.relative_latency * each.reference_seconds
            by_size.setdefault(shape.width, {})[graph] = round(milliseconds, 5)
        plugins = {name: rev for each in timings for name, rev in each.plugins.items()}
        setup = {key: value for key, value in vars(timings[0].setup).items() if key != "image"}
        return cls(**setup, plugins=plugins, milliseconds=by_size)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            file = cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
            if file.format == 1:
                whole = {size: whole_graphs(own) for size, own in file.milliseconds.items()}
                file = cls.model_validate(dict(file) | {"format": 2, "milliseconds": whole})
            for graph in set().union(*file.milliseconds.values()):
                Candidate.parse(graph)
        except (ValueError, InputError, KeyError):
            raise InputError(
                f"{path} is damaged, or is not a file that 'fmsd bench' wrote. Write it again."
            ) from None
        return file

    def check_covers(self, shapes: Collection[Shape]) -> None:
        if not all(map(self._covers, shapes)):
            needed = sorted(set(shapes), key=max)
            # Squares are timed, so another shape needs those on either side of its area.
            sides = {
                max(STRIDE * to_whole(math.sqrt(shape.pixels) / STRIDE), 2 * STRIDE)
                for shape in needed
                for to_whole in (math.floor, math.ceil)
            }
            raise InputError(
                f"The target was timed at {', '.join(map(str, sorted(self.milliseconds)))} px, but "
                f"these runs take {', '.join(map(str, needed))} px. Run 'fmsd bench' there again "
                f"with {' '.join(f'--imgsz {side}' for side in sorted(sides))}."
            )

    def frame_rates(self, plugins: Revisions | None = None) -> FrameRates:
        """Between two timed sizes, latency is taken to grow with the number of pixels."""
        edited = {name: r for name, r in (plugins or {}).items() if self.plugins.get(name) != r}

        @cache
        def model(size: int) -> LatencyModel:
            seconds = {
                Workload(graph, Shape(size, size)): milliseconds / 1000 / self.batch
                for graph, milliseconds in self.milliseconds[size].items()
                if not Candidate.parse(graph).revisions(edited)
            }
            return LatencyModel(seconds)

        def predict(workload: Workload) -> float | None:
            graph, shape, passes = workload
            if not self._covers(shape):
                return None
            below = max(size for size in self.milliseconds if size**2 <= shape.pixels)
            above = min(size for size in self.milliseconds if size**2 >= shape.pixels)
            low, high = (
                model(s).predict(Workload(graph, Shape(s, s), passes)) for s in (below, above)
            )
            return (
                low and high and float(np.interp(shape.pixels, [below**2, above**2], [low, high]))
            )

        setup = TimingSetup(**self.model_dump(exclude={"format", "plugins", "milliseconds"}))
        return FrameRates(setup, {}, predict)

    def _covers(self, shape: Shape) -> bool:
        return min(self.milliseconds) ** 2 <= shape.pixels <= max(self.milliseconds) ** 2
