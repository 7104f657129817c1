"""LabelMe and X-AnyLabeling: one JSON file for each image."""

import math
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ....search_spaces.files import blaming, validate
from ..files import Images
from ..notes import Notes
from .pairing import per_image
from .raw_labels import (
    Annotation,
    Corners,
    Entry,
    Found,
    RawBox,
    StatedSize,
    along,
    around,
    centred,
    read_json,
)


class _Shape(Entry):
    label: str
    points: Annotated[list[tuple[float, float]], Field(min_length=1)]
    shape_type: str | None = None

    @property
    def corners(self) -> Corners:
        if self.shape_type == "circle":  # its centre, and a point on it
            across = 2 * math.dist(self.points[0], self.points[-1])
            return centred(*self.points[0], across, across)
        is_thin = self.shape_type in ("point", "line", "linestrip")
        return (along if is_thin else around)(*zip(*self.points, strict=True))


class _File(Entry):
    shapes: list[_Shape]
    imagePath: str | None = None
    imageWidth: float | None = None
    imageHeight: float | None = None


def read(folder: Images, notes: Notes) -> Found | None:
    annotations = {file: own for file in folder.ending_in(".json") if (own := _parse(file))}
    return Found("LabelMe", per_image(annotations, folder, notes)) if annotations else None


def _parse(file: Path) -> Annotation | None:
    if not (isinstance(content := read_json(file, b'"shapes"'), dict) and "shapes" in content):
        return None
    with blaming(file):
        own = validate(_File, content)
    return Annotation(
        filename=own.imagePath or "",
        size=StatedSize(own.imageWidth, own.imageHeight or 0, str(file))
        if own.imageWidth
        else None,
        raw_boxes=[
            RawBox(s.label, s.corners, f"{file}, shapes[{n}]") for n, s in enumerate(own.shapes)
        ],
    )
