"""The lines of YOLO's label files, and the lists that name their class ids."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ....search_spaces.errors import InputError
from ..notes import Notes
from .raw_labels import (
    LARGEST_FRACTION,
    Corners,
    RawBox,
    around,
    centred,
    check_box_count,
    check_label_size,
    number,
    numbered_lines,
    start_of,
)

_CLASS_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_SIGN = re.compile(r"\s*\d+(\.0)?([ \t,;]+-?[01]([.,]\d+(e-\d+)?)?(?!\d)){4}")


@dataclass(frozen=True)
class ClassList:
    place: str
    names: Mapping[int, str] = field(compare=False)
    by_line: Mapping[int, str] = field(default_factory=dict, compare=False)  # blank ones counted

    def check_agrees_with(self, other: "ClassList") -> None:
        """Other words for the classes do no harm. The same words in another order do."""
        ours, theirs = ([name for _, name in sorted(c.names.items())] for c in (self, other))
        if any(a != b and b in ours for a, b in zip(ours, theirs, strict=False)):
            raise InputError(
                f"{self.place} and {other.place} put the classes in different orders. "
                "Correct the first, or remove the second."
            )


_NO_LIST = ClassList("", {})


def is_class_list(file: Path) -> bool:
    return file.name.lower() in _CLASS_LISTS or file.suffix.lower() == ".names"


def holds_boxes(file: Path) -> bool:
    return bool(_SIGN.match(start_of(file)))


def class_ids_in(file: Path) -> set[int]:
    lines = _read_lines(file, Notes(), has_keypoints=True) if holds_boxes(file) else []
    return {class_id for class_id, *_ in lines}


def nearest_class_lists(
    label_files: Iterable[Path],
    root: Path,
    otherwise: Callable[[Path], ClassList | None] = lambda _: None,
) -> dict[Path, ClassList]:
    """For each file that has one in its folder or above it. LabelImg leaves one in every folder."""

    @cache
    def list_for(folder: Path) -> ClassList | None:
        for file in sorted(filter(is_class_list, folder.glob("[!.]*"))):
            by_line = {line - 1: name for line, name in numbered_lines(file)}
            return ClassList(str(file), dict(enumerate(by_line.values())), by_line)
        return otherwise(folder) or (list_for(folder.parent) if root in folder.parents else None)

    return {file: found for file in label_files if (found := list_for(file.parent))}


def read_boxes(
    files: Iterable[Path], lists: Mapping[Path, ClassList], notes: Notes, *, has_keypoints: bool
) -> tuple[dict[Path, list[RawBox]], list[str]]:
    """Each file's boxes, in fractions of the image, and all the classes in their order."""
    lines = {file: _read_lines(file, notes, has_keypoints=has_keypoints) for file in files}
    used: dict[ClassList, set[int]] = defaultdict(set)
    for file, own in lines.items():
        used[lists.get(file, _NO_LIST)].update(class_id for class_id, *_ in own)
    if _NO_LIST in used and len(used) > 1:
        stray = next(file for file in lines if file not in lists)
        raise InputError(f"No classes.txt names the classes of {stray}. Put one in its folder.")
    names = {each: _names(each, ids, notes) for each, ids in used.items()}

    def raw(own: ClassList, class_id: int, corners: Corners, place: str) -> RawBox:
        if class_id not in names[own]:
            raise InputError(f"{place}: Class {class_id} is not in {own.place}. Add or correct it.")
        if not names[own][class_id]:
            raise InputError(f"{own.place}: Class {class_id} has no name. Give it one.")
        return RawBox(names[own][class_id], corners, place)

    raw_boxes = {
        f: [raw(lists.get(f, _NO_LIST), *line) for line in own] for f, own in lines.items()
    }
    return raw_boxes, [name for each in names.values() for _, name in sorted(each.items())]


def _names(classes: ClassList, used: set[int], notes: Notes) -> Mapping[int, str]:
    if classes == _NO_LIST:
        notes.add(
            "Class ids with no list of names, taken as names", ", ".join(map(str, sorted(used)))
        )
        return {class_id: str(class_id) for class_id in used}
    if len(set(classes.names.values())) < len(classes.names):
        notes.add("Lists that give two ids one name, taken as one class", classes.place)
    if used <= classes.by_line.keys() and any(
        classes.by_line[i] != classes.names.get(i) for i in used
    ):
        blank = min(set(range(max(used))) - classes.by_line.keys()) + 1
        raise InputError(
            f"{classes.place}, line {blank}: This blank line may or may not stand for a class id. "
            "Remove it, or write a name there."
        )
    if used == {class_id + 1 for class_id in classes.names} and 0 in classes.names:
        notes.add("Class ids that count from 1, shifted to fit their list", classes.place)
        return {class_id + 1: name for class_id, name in classes.names.items()}
    return classes.names


def _read_lines(file: Path, notes: Notes, *, has_keypoints: bool) -> list[tuple[int, Corners, str]]:
    check_label_size(file)
    lines, found = numbered_lines(file), []
    check_box_count(len(lines), file)
    for line_number, line in lines:
        place, words = f"{file}, line {line_number}", _words(line)
        if len(words) == 6 and not has_keypoints:
            notes.add("Lines with a sixth number, such as a confidence, which is ignored", place)
        try:
            found.append(
                (*_read_line(words[: 5 if has_keypoints or len(words) == 6 else None]), place)
            )
        except InputError as error:
            raise InputError(f"{place}: {error} The line is '{line[:80]}'.") from None
    return found


def _words(line: str) -> list[str]:
    """A comma parts two numbers, unless they are parted already. It is then a decimal comma."""
    words = [word.strip(",") for word in line.replace(";", " ").split() if word != ","]
    if len(words) >= 5:
        return [word.replace(",", ".") for word in words]
    return line.replace(",", " ").split() or [line]


def _read_line(words: Iterable[str]) -> tuple[int, Corners]:
    """`class x y width height`, or `class` and the corners of a polygon, all as fractions."""
    class_id, *values = map(number, words)
    if len(values) < 4 or len(values) % 2:
        raise InputError(
            f"Expected a class and 4 numbers, but found {len(values)} after the class."
        )
    if class_id < 0 or not class_id.is_integer():
        raise InputError(f"A line starts with its class's id, which cannot be {class_id:g}.")
    if max(values) > LARGEST_FRACTION:
        raise InputError(
            "Coordinates must be fractions of the image, not pixels. Divide them by its size."
        )
    if len(values) > 4:
        return int(class_id), around(values[0::2], values[1::2])
    return int(class_id), centred(*values)
