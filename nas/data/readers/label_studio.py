"""Label Studio's JSON, whole or in its short form: one list of tasks, with shapes in percent."""

import cmath
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import AliasChoices, Field

from ....search_spaces.errors import InputError
from ....search_spaces.files import blaming, validate
from ..files import IMAGE_SUFFIXES, Images
from ..notes import Notes
from .pairing import Listed, listed_images, note_unlisted
from .raw_labels import Corners, Entry, Found, Labelled, RawBox, around, read_json

_KINDS = ("rectanglelabels", "polygonlabels", "ellipselabels", "brushlabels", "labels")


class _Shape(Entry):
    labels: list[str] = Field(validation_alias=AliasChoices(*_KINDS))
    points: tuple[tuple[float, float], ...] = ()
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    radiusX: float = 0
    radiusY: float = 0
    rotation: float = 0
    original_width: float = Field(1, gt=0)
    original_height: float = Field(1, gt=0)

    @property
    def corners(self) -> Corners:
        """A rectangle turns about its top left corner, and an ellipse about its centre."""
        aspect, turn = (
            self.original_width / self.original_height,
            cmath.rect(1, math.radians(self.rotation)),
        )
        xs, ys = (
            (-self.radiusX, self.radiusX + self.width),
            (-self.radiusY, self.radiusY + self.height),
        )
        turned = [complex(x * aspect, y) * turn for x in xs for y in ys]
        points = self.points or [
            (self.x + each.real / aspect, self.y + each.imag) for each in turned
        ]
        return around([x / 100 for x, _ in points], [y / 100 for _, y in points])


class _Annotation(Entry):
    result: tuple[dict[str, Any], ...] = ()
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(Entry):
    data: dict[str, Any]
    annotations: tuple[_Annotation, ...] = ()


def read(folder: Images, notes: Notes, files: Sequence[Path] = ()) -> Found | None:
    labelled: list[Labelled] = []
    for file in files or folder.ending_in(".json"):
        if isinstance(tasks := read_json(file, b'"original_width"', b'labels"'), list):
            labelled += listed_images(list(_entries(file, tasks, notes)), file, folder, notes)
    if not any(each.raw_boxes for each in labelled):
        return None
    note_unlisted(labelled, folder, notes)
    return Found("Label Studio", labelled)


def _entries(file: Path, tasks: list[Any], notes: Notes) -> Iterator[Listed]:
    for index, task in enumerate(tasks):
        if not (isinstance(task, dict) and task.keys() & {"data", "annotation_id"}):
            continue
        with blaming(place := f"{file}, task {task.get('id', index)}"):
            data, shapes = _whole(task, place, notes) if "data" in task else _short(task)
            raw_boxes = [raw for shape in shapes or () for raw in _boxes(shape, place)]
        links = (
            unquote(each).partition("?X-")[0] for each in data.values() if isinstance(each, str)
        )
        name = next((each for each in links if each.lower().endswith(IMAGE_SUFFIXES)), "")
        if shapes is None:  # Nobody has looked at it, so it is not known to be good.
            notes.add("Tasks that were skipped or not yet labelled, ignored", place)
        elif not raw_boxes and any("original_width" in shape for shape in shapes):
            notes.add("Tasks whose marks make no box with a class, ignored", place)
        else:
            labelled = Labelled(raw_boxes=raw_boxes, in_fractions=True)
            yield Listed(name.rpartition("?d=")[2], place, labelled)


def _whole(
    given: dict[str, Any], place: str, notes: Notes
) -> tuple[dict[str, Any], list[Any] | None]:
    task = validate(_Task, given)
    done = sorted(
        (e for e in task.annotations if not e.was_cancelled), key=lambda e: e.ground_truth
    )
    if done[1:]:
        notes.add("Tasks with several annotations, of which the true or last one is read", place)
    results = done[-1].result if done else ()
    shapes = [each | each["value"] for each in results if isinstance(each.get("value"), dict)]
    return task.data, shapes if done else None


def _short(task: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    lists = (each for each in task.values() if isinstance(each, list))
    return task, [shape for each in lists for shape in each if isinstance(shape, dict)]


def _boxes(given: dict[str, Any], place: str) -> list[RawBox]:
    if "rle" in given:
        raise InputError("It has brush strokes. Export the project as COCO, or as PNG masks.")
    if not given.keys() & _KINDS:
        return []
    shape = validate(_Shape, given)
    return [RawBox(label, shape.corners, place) for label in shape.labels or [""]]
