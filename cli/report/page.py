"""One HTML file that needs nothing else, and its figures as files."""

import base64
import re
from collections.abc import Iterator, Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import vl_convert
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...results.analysis.gallery import Gallery
from ...results.analysis.report_data import ReportData
from ...results.analysis.trained import Trained
from ...results.store.records import SYNTHETIC, Subset
from ..options.line import Line
from ..render.words import count, describe
from .answer import answer, rivals
from .charts import styled
from .diagnostics import diagnostics, learning, named
from .elements import Figure, Figures, Section
from .fronts import fronts
from .on_the_line import on_the_line
from .paper_figures import files_of
from .parts_that_help import ablations, choices
from .repeating import repeating

SAVED_WIDTH = 360  # points, which is about a page's column and a half


def sections_of(
    report: ReportData,
    compared: Sequence[Trained],
    gallery: Gallery,
    subset: Subset,
    line: Line,
) -> list[Section]:
    models = named(compared)
    parts = {
        "Answer": answer(report, line.aim),
        "On the line": on_the_line(report, line),
        "Rivals": rivals(report),
        "Fronts": fronts(report),
        "Ablations": ablations(report),
        "Choices": choices(report),
        "Learning": learning(report, models),
        "Diagnostics": diagnostics(models, subset, gallery),
        "Repeating it": repeating(report),
    }
    sections = (Section(title, list(each)) for title, each in parts.items())
    return [section for section in sections if section.elements]


def as_html(report: ReportData, sections: Sequence[Section]) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # and in their order
    environment.filters |= {
        "kind": lambda part: type(part).__name__,
        "base64": lambda content: base64.b64encode(content).decode(),
        "name_parts": lambda name: re.split(r"(?=\+)", name),
        "spec": lambda figure: _spec(figure),
    }
    protocol = report.protocol
    page = environment.get_template("page.html").render(
        title=f"Defect detectors for {protocol.data_name}",
        subtitle=f"{count(len(report.entries), 'architecture')} on {describe(protocol)}",
        is_synthetic=protocol.data_source == SYNTHETIC,
        made=f"fmsd {version('fmsd')}, {date.today()}",
        sections=sections,
        vega=vl_convert.javascript_bundle(),  # type: ignore[call-arg]
    )
    return page.encode("utf-8", "replace")


def figure_files(sections: Sequence[Section]) -> Iterator[tuple[str, bytes]]:
    rows = (part for section in sections for part in section.elements if isinstance(part, Figures))
    for figure in (figure for row in rows for figure in row.figures):
        chart = styled(figure.chart.properties(width=SAVED_WIDTH), cuts_labels=False)
        yield from files_of(figure.name, chart)


def _spec(figure: Figure) -> Any:
    return styled(figure.chart.properties(width="container")).to_dict(validate=False)
