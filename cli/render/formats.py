"""The five output formats. Whatever is in a table stays text in each of them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

from rich.console import RenderableType
from rich.text import Text

from .console import stderr, stdout
from .table import MISSING, TICK, Cell, Column, Row, Table, note

_MOST_INDENTED_ROWS = 1000  # indenting is several times slower
_LATEX_WIDTH, _LATEX_COLUMN = 80, 64  # characters of small type, across a page and across a column


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


def emit(
    table: Table,
    output: Format,
    terminal_view: RenderableType | None = None,
    more: Sequence[Table] = (),
) -> None:
    """Print the result. A terminal gets `terminal_view` instead, where there is a richer one.

    Markdown and LaTeX, which can hold several tables, get `more` after it.
    """
    match output:
        case Format.TABLE:
            stdout.print(terminal_view or table)
        case Format.JSON:
            print(as_json(table))
        case Format.CSV:
            print(as_csv(table), end="")
            for line in filter(None, [table.title, *table.caption, *table.notes]):
                stderr.print(note(line))
        case Format.MARKDOWN:
            print(*map(_markdown, [table, *more]), sep="\n\n")
        case Format.LATEX:
            print(*("\n".join(_latex(each)) for each in (table, *more)), sep="\n\n")
    warn(table.warnings)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        stderr.print(Text.assemble(("Warning: ", "bold yellow"), warning), soft_wrap=True)


def as_json(table: Table) -> str:
    said = {"notes": [*table.caption, *table.notes], "warnings": list(table.warnings)}
    content = {**said, **table.facts, "rows": table.records}
    return json.dumps(content, indent=2 if len(table.rows) <= _MOST_INDENTED_ROWS else None)


def as_csv(table: Table) -> str:
    rows = [dict(_flatten(record)) for record in table.records]
    fields = [name for row in rows for name in row] or [str(each.field) for each in table.columns]
    writer = csv.DictWriter(text := io.StringIO(), list(dict.fromkeys(fields)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _flatten(record: Row, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", _defuse(value)


def _defuse(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def _markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    grid = [
        line(escape(column.header) for column in table.columns),
        line({"l": "---", "c": ":-:", "r": "---:"}[_alignment(each)] for each in table.columns),
        *(
            line(f"**{escape(text)}**" if bold else escape(text) for text, bold in cells)
            for cells in table.cells()
        ),
    ]
    caption = " ".join([f"**{escape(table.title)}.**", *map(escape, table.caption)])
    return "\n\n".join([caption, "\n".join(grid), *map(escape, table.notes)])


# These need no package, so booktabs is all that a table asks for.
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # Without braces, the `\\` before these would take them as its arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        TICK: r"$\surd$",
        MISSING: "--",
        "\n": " ",
    }
)


def _latex(table: Table) -> Iterator[str]:
    title = re.sub(r"(?<![.?!])$", ".", (table.printed_title or table.title).strip())
    caption = " ".join([title, *table.caption]).translate(_LATEX_ESCAPES)
    printed = replace(table, columns=[column for column in table.columns if column.in_print])
    is_wide = replace(printed, divisible=True).panels(_LATEX_COLUMN, wrapping=False)[1:]
    kind = "table*" if is_wide else "table"  # The first spans both columns of a paper that has two.
    yield from (rf"\begin{{{kind}}}", rf"\caption{{{caption}}}")
    yield from (r"\smallskip\centering\footnotesize", r"\setlength{\tabcolsep}{3pt}")
    for panel in printed.panels(_LATEX_WIDTH, wrapping=False):
        columns = panel.columns
        yield rf"\begin{{tabular}}{{@{{}}{''.join(map(_alignment, columns))}@{{}}}}"
        yield r"\toprule"
        yield " & ".join(map(_latex_header, columns)) + r" \\"
        yield r"\midrule"
        for cells in panel.cells():
            yield " & ".join(map(_latex_cell, columns, cells)) + r" \\"
        yield from (r"\bottomrule", r"\end{tabular}\par\medskip")
    for text in table.notes:
        yield rf"{{\raggedright {text.translate(_LATEX_ESCAPES)}\par}}"
    yield rf"\end{{{kind}}}"


def _latex_header(column: Column) -> str:
    lines = [line.translate(_LATEX_ESCAPES) for line in column.header.splitlines()]
    stacked = r"\\".join(lines)
    return rf"\shortstack[{_alignment(column)}]{{{stacked}}}" if len(lines) > 1 else stacked


def _latex_cell(column: Column, cell: Cell) -> str:
    text = cell.text.translate(_LATEX_ESCAPES)
    if column.number:
        text = re.sub(r"-(?=\d)", "$-$", text)
    return rf"\textbf{{{text}}}" if cell.bold else text


def _alignment(column: Column) -> str:
    return "r" if column.number else "c" if column.tick else "l"
