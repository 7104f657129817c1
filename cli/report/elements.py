"""What a report is made of. Every string in these is text, and is escaped where it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...results.analysis.gallery import Strip
from ..render.table import Table


@dataclass(frozen=True, kw_only=True)
class Figure:
    name: str  # of its file
    title: str
    chart: Any  # Altair's


@dataclass(frozen=True)
class Figures:
    """As many side by side as there is room for."""

    figures: Sequence[Figure]
    note: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: str
    is_aside: bool = False


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


class Tile(NamedTuple):
    value: str
    label: str
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class Headline:
    lead: str
    name: str
    tiles: Sequence[Tile]
    sentences: Sequence[str]
    advice: Sequence[str] = ()


@dataclass(frozen=True)
class Strips:
    headers: Sequence[str]
    strips: Sequence[Strip]


@dataclass(frozen=True)
class Collapsed:
    """Shown on a click."""

    summary: str
    content: "Table | Code"


Element = Figures | Paragraph | Heading | Code | Headline | Strips | Collapsed | Table


class Section(NamedTuple):
    title: str
    elements: Sequence[Element]
