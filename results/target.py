"""The file that `fmsd bench` writes on one machine, and `--target` reads on another."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from ..search_spaces.errors import InputError
from .records import Bench, Revisions, Timing, revisions_in
from .speeds import Speeds

# Between them, these span the image sizes that the built-in recipes can pick.
IMAGE_SIZES = (64, 160, 320, 640, 1024)
TARGET_SIGNATURE = b'"hardware":'


class Target(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    hardware: str
    runtime: str
    batch: PositiveInt
    classes: PositiveInt
    plugins: dict[str, str] = {}
    # For one batch, by image size and then by graph or part.
    milliseconds: Annotated[dict[int, dict[str, PositiveFloat]], Field(min_length=1)]

    @classmethod
    def of(cls, timings: Sequence[Timing]) -> Self:
        by_size: dict[int, dict[str, float]] = {}
        for each in timings:
            milliseconds = 1000 * each.relative_latency * each.reference_seconds
            by_size.setdefault(each.bench.imgsz, {})[each.subject] = round(milliseconds, 5)
        plugins = {name: rev for each in timings for name, rev in each.plugins.items()}
        return cls(**vars(timings[0].bench), plugins=plugins, milliseconds=by_size)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except (ValidationError, UnicodeDecodeError):
            raise InputError(
                f"{path} is not a file that this version of 'fmsd bench' wrote. Write it again."
            ) from None

    def bench_at(self, imgsz: int) -> Bench:
        return Bench(**self.model_dump(exclude={"format", "plugins", "milliseconds"}), imgsz=imgsz)

    def speeds_at(self, imgsz: int, plugins: Revisions | None = None) -> Speeds:
        """Between two timed sizes, latency is taken to grow with the number of pixels."""
        sizes = sorted(self.milliseconds)
        if not sizes[0] <= imgsz <= sizes[-1]:
            raise InputError(
                f"The target was timed at {', '.join(map(str, sizes))} px, but these runs take "
                f"{imgsz} px. Run 'fmsd bench' there again with --imgsz {imgsz}."
            )
        bench = self.bench_at(imgsz)

        def timing(subject: str) -> Timing:
            known = [self.milliseconds[size][subject] for size in sizes]
            found = float(np.interp(imgsz**2, np.square(sizes), known))
            return Timing(
                subject=subject, bench=bench, relative_latency=found, reference_seconds=0.001
            )

        subjects = set.intersection(*map(set, self.milliseconds.values()))
        edited = {name: r for name, r in (plugins or {}).items() if self.plugins.get(name) != r}
        current = (subject for subject in subjects if not revisions_in(subject, edited))
        return Speeds(bench, {subject: timing(subject) for subject in current}, of_target=True)
