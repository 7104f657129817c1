"""One description of a table, which every output format starts from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table as RichTable
from rich.text import Text

from .words import Name

Row = Mapping[str, Any]
Field = str | tuple[str, ...]  # a tuple leads into nested fields
MISSING, TICK = "–", "✓"
_GAP = 2  # between columns
_WRAPPED_TEXT = 34  # the width that a column of long text can make do with


@dataclass(frozen=True)
class Column:
    field: Field
    header: str
    number: Callable[[Any], str] | None = None  # how to show a figure; None for a column of text
    spread: Field | None = None  # the field to show after ±
    best: Callable[[list[float]], float] | None = None  # min or max: the value to set in bold
    tick: bool = False
    starts_panel: bool = False  # a good place to cut a table that is too wide
    in_print: bool = True  # False leaves it out of LaTeX

    def value(self, row: Row) -> Any:
        return _look_up(row, self.field)

    def holds(self, row: Row) -> bool:
        return self.value(row) is not None

    def cell(self, row: Row) -> str:
        value = self.value(row)
        if value is None:
            return MISSING if self.number else ""
        if isinstance(value, bool):
            return TICK if value else ""
        show = self.number or str
        spread = _look_up(row, self.spread) if self.spread else None
        return show(value) if spread is None else f"{show(value)} ± {show(spread)}"


class Cell(NamedTuple):
    text: str
    bold: bool


def decimals(places: int) -> Callable[[float], str]:
    return lambda value: f"{value:,.{places}f}"


LOADED = Column("pretrained", "loaded", "{:.0%}".format)
TILES = Column("_tiles", "tiles")


def signed(value: float) -> str:
    return f"{value:+z.1f}".replace("+0.0", "0.0")


@dataclass(frozen=True, kw_only=True)
class Table:
    """Rows may hold more fields than there are columns.

    JSON and CSV give them all, unrounded, except those whose names start with an underscore.
    """

    title: str
    printed_title: str = ""  # for LaTeX, if a paper needs another
    columns: Sequence[Column]
    rows: Sequence[Row]
    caption: Sequence[str] = ()  # above the table
    notes: Sequence[str] = ()  # below it
    warnings: Sequence[str] = ()  # for stderr, and for JSON
    facts: Row = field(default_factory=dict)  # JSON's fields beside `rows`
    divisible: bool = False  # whether to cut it into panels where it is too wide

    @property
    def records(self) -> list[Row]:
        return [{k: v for k, v in row.items() if not k.startswith("_")} for row in self.rows]

    def cells(self) -> list[tuple[Cell, ...]]:
        return list(zip(*map(self._column_cells, self.columns), strict=True))

    def panels(self, width: int, *, wrapping: bool = True) -> list["Table"]:
        """The table cut into as many as it takes to fit the width, each led by the first column."""
        if not self.divisible:
            return [self]
        key, *others = self.columns
        widths = {column: self._width(column, wrapping) + _GAP for column in self.columns}

        def cut(at_marks: bool) -> list[list[Column]]:
            sets = [[key]]
            for column in others:
                overflows = sum(widths[each] for each in (*sets[-1], column)) - _GAP > width
                if len(sets[-1]) > 1 and (overflows or (at_marks and column.starts_panel)):
                    sets.append([key])
                sets[-1].append(column)
            return sets

        first, *later = min(cut(at_marks=True), cut(at_marks=False), key=len)
        return [replace(self, columns=first)] + [
            replace(self, columns=each, rows=[r for r in self.rows if filled(each[1:], [r])])
            for each in later
        ]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield heading(self.title)
        yield from map(note, self.caption)
        for index, panel in enumerate(self.panels(options.max_width) if self.rows else ()):
            if index:
                yield ""
            yield panel._grid()
        yield from map(note, self.notes)

    def _grid(self) -> RichTable:
        grid = plain_table()
        for column in self.columns:
            grid.add_column(
                column.header,
                justify="right" if column.number else "center" if column.tick else "left",
                no_wrap=self._width(column, wrapping=False) <= _WRAPPED_TEXT,
                overflow="fold",
            )
        for cells in self.cells():
            grid.add_row(
                *(
                    Name(text) if column.field == "architecture" else Text(text, "bold" * bold)
                    for column, (text, bold) in zip(self.columns, cells, strict=True)
                )
            )
        return grid

    def _column_cells(self, column: Column) -> list[Cell]:
        """Values that look the same are equally good, and where all do, none is the best."""
        bold: set[int] = set()
        if column.best and column.number:
            values = {i: column.value(row) for i, row in enumerate(self.rows) if column.holds(row)}
            shown = {index: column.number(value) for index, value in values.items()}
            if len(set(shown.values())) > 1:
                best = column.number(column.best(list(values.values())))
                bold = {index for index, text in shown.items() if text == best}
        return [Cell(column.cell(row), index in bold) for index, row in enumerate(self.rows)]

    def _width(self, column: Column, wrapping: bool) -> int:
        texts = [*column.header.splitlines(), *(column.cell(row) for row in self.rows)]
        widest = max(map(cell_len, texts))
        return min(widest, _WRAPPED_TEXT) if wrapping else widest


def _look_up(row: Row, field: Field) -> Any:
    found: Any = row
    for key in (field,) if isinstance(field, str) else field:
        found = (found or {}).get(key)
    return found


def filled(columns: Iterable[Column], rows: Sequence[Row]) -> list[Column]:
    """The columns that hold anything in these rows."""
    return [column for column in columns if any(column.holds(row) for row in rows)]


def plain_table() -> RichTable:
    return RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))


def heading(text: str) -> Text:
    return Text(text, "bold")


def note(text: str) -> Text:
    return Text(text, "dim")
