"""The papers' own tables, and the configurations that they name.

tables.csv holds the figures as printed in FMSD-YOLO12 (`fmsd`) and SCD-YOLO (`scd`), each row
with its candidate, or with none where the papers only quote the model.
"""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...search_spaces.candidate import Candidate
from ...search_spaces.registry import ALIASES
from ...search_spaces.settings import Metric
from ...search_spaces.space import Space

PAPERS = {"fmsd": "FMSD-YOLO12", "scd": "SCD-YOLO"}
PRETRAINED = ("fmsd",)
NEU_DET = "neu-det"
DATASETS = {"ferrite": "private ferrite images", NEU_DET: "NEU-DET"}
_NEU_DET_CLASSES = (
    "crazing",
    "inclusion",
    "patches",
    "pitted_surface",
    "rolled-in_scale",
    "scratches",
)
# FMSD-YOLO12's Table 5: the cosine similarity of defects and background at P3, as mean and SD.
SIMILARITIES = {"YOLOv12n": (0.363, 0.143), "FMSD-YOLO12": (0.219, 0.136)}
FPS_METHODS = {
    "fmsd": "the network alone, batch 16, RTX 3090",
    "scd": "with pre- and post-processing, RTX 4090",
}
COMPARISON_TABLES = (("fmsd", 7), ("fmsd", 8), ("scd", 2), ("scd", 3))
# A candidate that stands in several tables takes its name from the first of these.
_NAMING_TABLES = (*COMPARISON_TABLES, ("fmsd", 6), ("fmsd", 3), ("fmsd", 4), ("scd", 4))
_LABELS = ("paper", "table", "dataset", "row", "architecture")  # the other columns are figures

FINAL_MODELS = tuple(map(Candidate.parse, ALIASES))
BASELINES = tuple(Candidate(base=model.base) for model in FINAL_MODELS)


@dataclass(frozen=True, kw_only=True)
class PublishedRow:
    paper: str
    table: int
    dataset: str
    name: str
    candidate: Candidate | None
    accuracies: dict[Metric, float]
    params: int
    gflops: float | None
    fps: float | None
    figures: dict[str, float]  # all that the row gives, under the CSV's headers


@cache
def published_rows() -> tuple[PublishedRow, ...]:
    return tuple(map(_read_row, _read_csv("tables.csv")))


def published_table(paper: str, table: int) -> list[PublishedRow]:
    return [row for row in published_rows() if (row.paper, row.table) == (paper, table)]


def dataset_of(paper: str, table: int) -> str:
    return published_table(paper, table)[0].dataset


def table_name(paper: str, table: int) -> str:
    return f"{PAPERS[paper]} Table {table}"


def published_ap50(paper: str, table: int) -> dict[str, dict[str, float]]:
    """By row and class. Empty for a table that does not give it."""
    return {
        cells["row"]: {name: float(cells[name]) for name in _NEU_DET_CLASSES}
        for cells in _read_csv("per-class.csv")
        if (cells["paper"], int(cells["table"])) == (paper, table)
    }


def is_neu_det(classes: Iterable[str]) -> bool:
    return tuple(sorted(classes)) == _NEU_DET_CLASSES


def paper_name(candidate: Candidate) -> str | None:
    return _paper_names().get(candidate)


def papers_configurations(space: Space) -> list[Candidate]:
    """Both final models with their baselines, then the published rows inside the space."""
    rows = published_rows() if space.published_rows else ()
    inside = [row.candidate for row in rows if row.candidate and row.candidate in space]
    return list(dict.fromkeys([*FINAL_MODELS, *BASELINES, *inside]))


@cache
def _paper_names() -> dict[Candidate, str]:
    rows = [row for table in _NAMING_TABLES for row in published_table(*table)]
    return {row.candidate: row.name for row in reversed(rows) if row.candidate}


@cache
def _read_csv(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _read_row(cells: dict[str, str]) -> PublishedRow:
    figures = {name: float(text) for name, text in cells.items() if text and name not in _LABELS}
    return PublishedRow(
        paper=cells["paper"],
        table=int(cells["table"]),
        dataset=cells["dataset"],
        name=cells["row"],
        candidate=Candidate.parse(cells["architecture"]) if cells["architecture"] else None,
        accuracies={metric: figures[metric] for metric in Metric if metric in figures},
        params=round(figures["params_m"] * 1e6),
        gflops=figures.get("gflops"),
        fps=figures.get("fps"),
        figures=figures,
    )
