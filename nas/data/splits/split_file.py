"""A split as a CSV file that people can read, edit and pass back."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ....results.store.records import Split, Subset
from ....search_spaces.errors import InputError, unknown
from ....search_spaces.files import blaming
from ..dataset import Sample
from ..files import parts_of, subset_of_folder
from ..names import loosely
from ..paths import below_common_folder
from ..readers.raw_labels import read_text

_IMAGE, _SUBSET, _CONTENT = "image", "split", "content"
SPLIT_SIGNATURE = f"{_IMAGE},{_SUBSET},{_CONTENT}".encode()


def as_split_file(samples: Sequence[Sample], split: Split) -> bytes:
    """Paths start with ./ and hashes with a letter, or a spreadsheet might compute with them."""
    names, text = below_common_folder([Path(each.picture.name) for each in samples]), io.StringIO()
    by_digest = {s.picture.digest: split.subsets[s.key] for s in samples if s.key in split.subsets}
    rows = [
        (
            f"./{name.as_posix()}",
            split.subsets.get(sample.key)
            or sample.given_subset
            or by_digest.get(sample.picture.digest),
            f"sha-{sample.picture.digest}",
        )
        for sample, name in zip(samples, names, strict=True)
    ]
    csv.writer(text).writerows(
        [(_IMAGE, _SUBSET, _CONTENT), *sorted(row for row in rows if row[1])]
    )
    return text.getvalue().encode("utf-8-sig", "replace")


def read_split_file(file: Path, samples: Sequence[Sample]) -> dict[int, Subset]:
    """The subset of each sample that the file names: by the end of its path, or else by content."""
    if not file.is_file():
        raise InputError(f"There is no file {file}. 'fmsd data --save-split' writes one.")
    known = defaultdict(list)
    for index, sample in enumerate(samples):
        parts = tuple(map(loosely, parts_of(sample.picture.name)))
        for key in (f"sha-{sample.picture.digest}", *(parts[n:] for n in range(len(parts)))):
            known[key].append(index)
    subsets: dict[int, Subset] = {}
    for line, row in _rows(file):
        with blaming(f"{file}, line {line}"):
            if not (subset := subset_of_folder([row[_SUBSET]])):
                raise unknown("split", row[_SUBSET], Subset)
            named, same = (
                known.get(tuple(map(loosely, parts_of(row[_IMAGE]))), []),
                known.get(row.get(_CONTENT, ""), []),
            )
            meant = [index for index in named if index in same] or same or named
            if len(meant) > 1 and not same:
                raise InputError(f"Several images are called {row[_IMAGE]}. Write its folder too.")
            if not meant:
                raise InputError(
                    f"The data has no image {row[_IMAGE]}. Correct or remove the line."
                )
            if len(meant) == 1 and subsets.get(meant[0], subset) != subset:
                raise InputError(f"{row[_IMAGE]} is in {subsets[meant[0]]} too. Remove one line.")
            subsets |= {index: subset for index in meant if index not in subsets}
    return subsets


def _rows(file: Path) -> list[tuple[int, dict[str, str]]]:
    lines = read_text(file).splitlines()
    for delimiter in ",;\t":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if any(row)]
        header = [cell.lower() for cell in rows[0][1]] if rows else []
        if _IMAGE in header and _SUBSET in header and rows[1:]:
            blank = dict.fromkeys(header, "")
            return [(n, blank | dict(zip(header, row, strict=False))) for n, row in rows[1:]]
    raise InputError(
        f"{file}, line 1: It must name the columns {_IMAGE} and {_SUBSET}, above the rows."
    )
