"""What a reader finds: labels as they are written, before any image is opened."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree
from pydantic import BaseModel, ConfigDict

from ....results.store.records import Subset
from ....search_spaces.errors import InputError

MAX_BOXES = 10_000  # in one image
MAX_LABEL_BYTES = 20_000_000  # of one image's label file
# Past this, a coordinate is in pixels rather than slightly over the edge.
LARGEST_FRACTION = 1.5
THINNEST = 4  # pixels, for the box of a line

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
    image: Path = Path()
    raw_boxes: Sequence[RawBox] | None  # None where the image has no label file
    subset: Subset | None = None
    in_fractions: bool = False
    size: StatedSize | None = None


class Annotation(NamedTuple):
    """The file of one image."""

    filename: str
    size: StatedSize | None
    raw_boxes: list[RawBox]


class Found(NamedTuple):
    format: str
    images: Sequence[Labelled]
    classes: Sequence[str] = ()  # in the order in which the data declares them, if it does


class Entry(BaseModel):
    """Of a JSON file."""

    model_config = ConfigDict(
        coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False
    )


def precedence(subset: Subset | None) -> int:
    """What stands in several subsets stays in the first, so that nothing seen is held out."""
    return [*Subset, None].index(subset)


def around(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    return min(xs), min(ys), max(xs), max(ys)


def along(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    """Around a line or a point, which would have no area."""
    left, top, right, bottom = around(xs, ys)
    width, height = (max(side, THINNEST) for side in (right - left, bottom - top))
    return centred((left + right) / 2, (top + bottom) / 2, width, height)


def centred(x: float, y: float, width: float, height: float) -> Corners:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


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


def read_json(file: Path, *signs: bytes) -> Any:
    """None for a file without one of its format's signs, which then need not be JSON at all."""
    written = file.read_bytes()
    if not any(sign in written.replace(b"\0", b"") for sign in signs):
        return None
    try:
        return json.loads(written)
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: This is not JSON: {error.msg}.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{file} must be JSON in UTF-8, without deep nesting.") from None


def read_xml(file: Path) -> Any:
    try:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
        return etree.fromstring(file.read_bytes().lstrip(), parser)
    except etree.XMLSyntaxError as error:
        cause = error.msg.partition(", line")[0].rstrip(". \n")
        raise InputError(
            f"{file}, line {error.lineno}: {cause}. It must be well-formed XML, in UTF-8 or in the "
            "encoding that it declares."
        ) from None


def start_of(file: Path) -> str:
    """Enough of a file to tell its format by, whatever its encoding."""
    with file.open("rb") as opened:
        return opened.read(2048).replace(b"\0", b"").decode("utf-8-sig", "ignore")


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"'{text[:40]}' is not a number. Write it as in 0.25.")
