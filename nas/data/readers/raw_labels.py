"""What a reader finds: labels as they are written, before any image is opened."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ....results.store.records import Subset
from ....search_spaces.errors import InputError

MAX_BOXES = 10_000  # in one image
MAX_LABEL_BYTES = 20_000_000  # of one image's label file

Corners = tuple[float, float, float, float]  # left, top, right, bottom


class RawBox(NamedTuple):
    name: str  # of its class
    corners: Corners
    place: str  # the file, and the line or entry
    rotation: float = 0  # about its centre, in degrees


class StatedSize(NamedTuple):
    width: float
    height: float
    place: str


@dataclass(frozen=True, kw_only=True)
class Labelled:
    image: Path
    raw_boxes: Sequence[RawBox] | None  # None where the image has no label file
    subset: Subset | None = None
    in_fractions: bool = False
    size: StatedSize | None = None


class Found(NamedTuple):
    format: str
    images: Sequence[Labelled]
    classes: Sequence[str] = ()  # in the order in which the data declares them, if it does


def precedence(subset: Subset | None) -> int:
    """What stands in several subsets stays in the first, so that nothing seen is held out."""
    return [*Subset, None].index(subset)


def around(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    return min(xs), min(ys), max(xs), max(ys)


def check_label_size(file: Path) -> None:
    if file.stat().st_size > MAX_LABEL_BYTES:
        raise InputError(
            f"{file} is over {MAX_LABEL_BYTES:,} bytes: too large for one image's labels."
        )


def check_box_count(count: int, place: object) -> None:
    if count > MAX_BOXES:
        raise InputError(f"{place} has over {MAX_BOXES:,} boxes in one image. Cut it into tiles.")


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    lines = read_text(path).splitlines()
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: This is not UTF-8. Save it as UTF-8.") from None


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"'{text[:40]}' is not a number. Write it as in 0.25.")
