"""DOTA's oriented boxes: a text file for each image, with four corners in pixels and a class."""

import re
from pathlib import Path

from ....search_spaces.errors import InputError
from ....search_spaces.files import blaming
from ..files import Images
from ..notes import Notes
from .pairing import per_image
from .raw_labels import (
    Annotation,
    Found,
    RawBox,
    around,
    check_label_size,
    number,
    numbered_lines,
    start_of,
)

_CORNERS = r"((?:-?[\d.]+[ \t,]+){8})"
_LINE = re.compile(rf"{_CORNERS}(.+?)(?:[ \t,]+[012])?")  # It may end in a difficulty.
_SIGN = re.compile(rf"^{_CORNERS}[^\d\s.,-]", re.MULTILINE)


def is_dota(file: Path) -> bool:
    return file.parent.name.lower() == "labeltxt" or bool(_SIGN.search(start_of(file)))


def read(folder: Images, notes: Notes) -> Found | None:
    texts = folder.ending_in(".txt")
    own = {file.parent for file in texts if is_dota(file)}
    files = [f for f in texts if f.parent in own and (is_dota(f) or not start_of(f).strip())]
    annotations = {file: _parse(file) for file in files}
    return Found("DOTA", per_image(annotations, folder, notes)) if annotations else None


def _parse(file: Path) -> Annotation:
    check_label_size(file)
    raw_boxes = []
    for line_number, line in numbered_lines(file):
        if line.startswith(("imagesource:", "gsd:")):
            continue
        with blaming(place := f"{file}, line {line_number}"):
            if not (match := _LINE.fullmatch(line)):
                raise InputError(f"Expected DOTA's 8 numbers and a class, but found '{line[:80]}'.")
            values = list(map(number, match[1].replace(",", " ").split()))
        raw_boxes.append(RawBox(match[2], around(values[0::2], values[1::2]), place))
    return Annotation("", None, raw_boxes)
