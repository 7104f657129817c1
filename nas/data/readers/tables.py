"""CSV: a row for each box, or for each mask in run-length encoding."""

import csv
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ....search_spaces.errors import InputError
from ....search_spaces.files import blaming
from ..files import IMAGE_SUFFIXES, Images, subset_of_file, subset_of_folder
from ..images import Photo
from ..names import ends_of, words_of
from ..notes import Notes
from .masks import ONLY_CLASS, regions
from .pairing import Listed, listed_images, note_unlisted
from .raw_labels import (
    LARGEST_FRACTION,
    Corners,
    Found,
    Labelled,
    RawBox,
    StatedSize,
    centred,
    number,
    read_text,
    start_of,
)

# Each field, with the headers that mean it. Only their letters and digits count.
_HEADERS = {
    "image": "(image|img|file|imagefile)(name|path|id)?|path|imageidclassid",
    "class": "(defect|object)?(class|label|category|defect)(name|type)?|name|type",
    "class id": "(class|label|category)id",
    "subset": "split|subset|set",
    "left": "xmin|minx|x1|left|xtl",
    "top": "ymin|miny|y1|top|ytl",
    "right": "xmax|maxx|x2|right|xbr",
    "bottom": "ymax|maxy|y2|bottom|ybr",
    "x": "(bbox)?x",
    "y": "(bbox)?y",
    "centre x": "xc|cx|xcent(er|re)|cent(er|re)x",
    "centre y": "yc|cy|ycent(er|re)|cent(er|re)y",
    "w": "w|b?boxw(idth)?",
    "h": "h|b?boxh(eight)?",
    "width": "(image|img)?width",  # the box's, if nothing else gives that
    "height": "(image|img)?height",
    "runs": "encodedpixels|rle|rlemask|maskrle",
}
_CORNERS = ("left", "top", "right", "bottom")
_PLACES = (("centre x", "centre y"), _CORNERS[:2], ("x", "y"))
_LAYOUTS = (
    _CORNERS,
    *(xy + size for size in (("w", "h"), ("width", "height")) for xy in _PLACES),
    ("runs",),
)
_MOST_TITLE_ROWS = 10

Row = Mapping[str, str]


def read(folder: Images, notes: Notes, files: Sequence[Path] = ()) -> Found | None:
    labelled: list[Labelled] = []
    lost: list[Listed] = []
    # A contest's sample submission has made-up boxes.
    tables = (f for f in folder.ending_in(".csv", ".tsv") if "submission" not in f.stem.lower())
    for file in files or tables:
        by_image: dict[str, dict[str, Row]] = defaultdict(dict)
        for place, row in _rows(file):
            by_image[row["image"]][place] = row
        entries = [_listed(name, own, file, folder) for name, own in by_image.items()]
        labelled += listed_images(entries, file, folder, notes, lost.append)
    if not any(each.raw_boxes for each in labelled):
        return None
    # A table has no row for a good part. A folder with no row at all is a contest's secret test.
    listed, subsets = {e.image for e in labelled}, {e.image.parent: e.subset for e in labelled}
    _check_none_renamed(lost, [image for image in folder.all if image not in listed])
    labelled += (
        Labelled(image=image, raw_boxes=None, subset=subsets.get(image.parent))
        for image in folder.all
        if image not in listed and (image.parent in subsets or folder.is_called_good(image))
    )
    note_unlisted(labelled, folder, notes)
    return Found("CSV", labelled)


def _check_none_renamed(lost: Sequence[Listed], unlisted: Sequence[Path]) -> None:
    stems = {words_of(image.stem): image for image in unlisted} if lost else {}
    ends = {end: image for words, image in stems.items() for end in ends_of(words)}
    for name, place, _ in lost:
        words = words_of(Path(name).stem)
        if image := ends.get(words) or next(filter(None, map(stems.get, ends_of(words))), None):
            raise InputError(
                f"{place}: There is no {name}, and {image} has no row. If they are one image, give "
                "them one name. If not, remove the row."
            )


def _rows(file: Path) -> Iterator[tuple[str, Row]]:
    """With their places. A table of anything else has none."""
    if (start := _start(file)) is None:
        return
    (delimiter, fields, skipped), lines, image = start, read_text(file).splitlines(), ""
    # A mask's runs can be longer than the csv module allows by default.
    csv.field_size_limit(max(csv.field_size_limit(), *map(len, lines)))
    for line, cells in enumerate(csv.reader(lines[skipped:], delimiter=delimiter), skipped + 1):
        row = _row(fields, cells)
        # A spreadsheet saves merged cells as one name, with blanks below it.
        if row["image"] or (image and any(row[field] for field in _layout(row))):
            yield f"{file}, line {line}", {**row, "image": (image := row["image"] or image)}


def _start(file: Path) -> tuple[str, Sequence[str], int] | None:
    """Its delimiter, what each column holds, and how many lines come before its first row."""
    lines = start_of(file).splitlines()[:_MOST_TITLE_ROWS]
    for delimiter in ",;\t":
        for line, cells in enumerate(csv.reader(lines, delimiter=delimiter)):
            if fields := _without_header(cells):
                return delimiter, fields, line
            if "image" in (fields := tuple(map(_field, cells))) and _layout(fields):
                return delimiter, fields, line + 1
    return None


def _field(header: str) -> str:
    plain = re.sub(r"[\W_]", "", header.lower())
    return next((field for field, pattern in _HEADERS.items() if re.fullmatch(pattern, plain)), "")


def _without_header(cells: Sequence[str]) -> tuple[str, ...]:
    """An image, and four corners before or after a class's name."""
    if not (cells and cells[0].lower().endswith(IMAGE_SUFFIXES)):
        return ()
    match [bool(re.fullmatch(r"[\d. ]+", cell)) for cell in cells[1:]]:
        case [True, True, True, True, False]:
            return "image", *_CORNERS, "class"
        case [False, True, True, True, True]:
            return "image", "class", *_CORNERS
    return ()


def _layout(fields: Container[str]) -> Sequence[str]:
    return next((own for own in _LAYOUTS if all(field in fields for field in own)), ())


def _row(fields: Sequence[str], cells: Sequence[str]) -> Row:
    """Of two columns with one meaning, the first counts."""
    row = dict(
        reversed(list(zip_longest(fields, map(str.strip, cells[: len(fields)]), fillvalue="")))
    )
    image, _, class_id = row["image"].rpartition("_")
    if image.lower().endswith(IMAGE_SUFFIXES):  # as in part.jpg_2
        row |= {"image": image, "class id": class_id}
    return row


def _listed(name: str, rows: Mapping[str, Row], file: Path, folder: Images) -> Listed:
    (first, row), raw_boxes = next(iter(rows.items())), list[RawBox]()
    subset = subset_of_folder([row.get("subset", "")])
    for place, row in rows.items():
        with blaming(place):
            if not any(cells := [row[field] for field in _layout(row)]):
                continue
            if cells[1:]:
                boxes = [_corners(row)]
            else:
                image = folder.find(
                    name, [file.parent, folder.root], subset or subset_of_file(file)
                )
                boxes = _regions_of_runs(row["runs"], Photo.inspect(image)) if image else []
        label = row.get("class", row.get("class id", ONLY_CLASS))
        raw_boxes += (RawBox(label, corners, place) for corners in boxes)
    is_small = 0 < max((max(raw.corners) for raw in raw_boxes), default=0) <= LARGEST_FRACTION
    in_fractions, size = is_small and "runs" not in _layout(row), None
    if row.get("width") and row.get("height") and "width" not in _layout(row):
        with blaming(first):
            size = StatedSize(number(row["width"]), number(row["height"]), first)
    return Listed(
        name,
        first,
        Labelled(raw_boxes=raw_boxes, subset=subset, in_fractions=in_fractions, size=size),
    )


def _corners(row: Row) -> Corners:
    layout = _layout(row)
    a, b, c, d = (number(row[field].replace(",", ".")) for field in layout)
    if layout[0] == "centre x":
        return centred(a, b, c, d)
    if layout[0] == "x" and max(a, b, c, d) <= LARGEST_FRACTION:
        raise InputError(
            "x and y could be a corner or the centre. Call them xmin and ymin, or cx and cy."
        )
    return (a, b, c, d) if layout == _CORNERS else (a, b, a + c, b + d)


def _regions_of_runs(text: str, photo: Photo) -> list[Corners]:
    """Pairs of a start and a length. Pixels count from 1, down each column in turn."""
    values, mask = (
        [int(number(each)) for each in text.split()],
        np.zeros(photo.width * photo.height, bool),
    )
    runs = list(zip(values[0::2], values[1::2], strict=False))
    if values != [-1] and (
        len(values) % 2 or not all(0 < s <= s + n <= len(mask) + 1 for s, n in runs)
    ):
        raise InputError(f"These runs do not fit an image of {photo.width}×{photo.height} pixels.")
    for start, length in runs:
        mask[start - 1 : start - 1 + length] = True
    return regions(mask.reshape(photo.width, photo.height).T)
