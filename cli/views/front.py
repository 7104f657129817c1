"""A ranked table of detectors with the front marked, and its plots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table as RichTable
from rich.text import Text

from ...results.analysis.front import Axis, Entry, Front
from ...results.analysis.leaderboard import Measured
from ...results.analysis.learned import learned_fields
from ...results.published.tables import BASELINES, FINAL_MODELS
from ...search_spaces.settings import Metric
from ..render.scatter import Point, Scatter
from ..render.table import LOADED, TILES, Column, Row, decimals, filled, note, plain_table
from ..render.words import PAPER_STYLE, Name, listed, millions, millions_as_printed, tiles_cell

WIDE = 110  # columns from which the plots stand side by side
MOST_ROWS = 60  # in a terminal, unless the front alone has more
OVER_STYLE = "red"
FRONT_STYLE = "bold green"
HEADLINERS = (*FINAL_MODELS, *BASELINES)
_SHOW: dict[Axis, Callable[[float], str]] = {
    Axis.PARAMS: millions,
    Axis.GFLOPS: decimals(1),
    Axis.FPS: "{:.4g}".format,
}


def cost_columns(published: bool) -> list[Column]:
    return [
        Column("params", "params", millions_as_printed if published else millions),
        Column("gflops", "GFLOPs", decimals(1)),
        Column("fps", "FPS", decimals(1)),
    ]


def front_columns(metric: Metric, *, published: bool = False) -> list[Column]:
    return [
        Column("architecture", "architecture"),
        Column("paper", "paper"),
        Column("seeds", "seeds", str),
        Column(metric, metric.label, decimals(1)),
        *cost_columns(published),
        Column("on_front", "on front"),
    ]


@dataclass(frozen=True)
class FrontView:
    front: Front
    published: bool = False

    @property
    def entries(self) -> Sequence[Entry]:
        return self.front.entries

    @property
    def metric(self) -> Metric:
        return self.front.metric

    @property
    def front_words(self) -> str:
        labels = [self.metric.label, *(axis.label for axis in self.front.axes)]
        return f"the front of {listed(labels)}"

    @cached_property
    def rows(self) -> list[Row]:
        metrics = list(Metric)
        return [
            {
                "architecture": entry.candidate and str(entry.candidate),
                "paper": entry.paper,
                "seeds": entry.seeds,
                **{metric: entry.accuracies.get(metric) for metric in metrics},
                "params": entry.params,
                "gflops": entry.gflops,
                "fps": entry.fps,
                "on_front": member,
                **(self._measured_fields(index, entry) if isinstance(entry, Measured) else {}),
            }
            for index, (entry, member) in enumerate(
                zip(self.entries, self.front.members, strict=True)
            )
        ]

    def _measured_fields(self, index: int, entry: Measured) -> Row:
        ties = self.front.ties.get(index)
        others = [other for other in ties or () if other != index]
        return {
            "end_to_end_fps": entry.end_to_end_fps,
            "over_limit": listed(axis.label for axis in entry.over) if entry.over else None,
            "ties": ties and [str(self.entries[other].candidate) for other in others],
            "_ties": f"{ties[0] + 1}–{ties[-1] + 1}" if ties and others else None,
            "pretrained": entry.pretrained,
            "input": entry.workload.input,
            "passes": entry.workload.passes,
            "_tiles": tiles_cell(entry.workload),
            "epochs": entry.epochs,
            **learned_fields(entry.learned),
        }

    @cached_property
    def shown(self) -> list[int]:
        """The front and the papers' configurations, and the most accurate of the rest."""
        musts = [m or bool(e.paper) for e, m in zip(self.entries, self.front.members, strict=True)]
        first = sorted(range(len(musts)), key=lambda index: not musts[index])
        return sorted(first[: max(MOST_ROWS, sum(musts))])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        wide = options.max_width >= WIDE
        yield self._table(wide)
        papers = "" if self.published else "  ◆◇ in a paper"
        yield note(f"● on {self.front_words}  ○ behind it{papers}")
        if hidden := len(self.entries) - len(self.shown):
            yield note(f"{hidden:,} more behind the front are listed in every other --format.")
        plots = self._plots()
        if wide and len(plots) > 1:
            beside = RichTable.grid(expand=True, padding=(0, 3))
            for _ in plots:
                beside.add_column(ratio=1)
            beside.add_row(*plots)
            yield from ("", beside)
        else:
            for plot in plots:
                yield from ("", plot)
        if len(plots) > 1:
            yield note("Each plot marks the front of its own two axes.")

    def _table(self, wide: bool) -> RichTable:
        figures = [Column(self.metric, self.metric.label, decimals(1))]
        figures += [Column("_ties", "ties"), *cost_columns(self.published)]
        figures += [Column("end_to_end_fps", "end to\nend", decimals(1)), LOADED, TILES]
        if len({entry.seeds for entry in self.entries}) > 1:
            figures.insert(0, Column("seeds", "seeds", str))
        grid = plain_table()
        grid.add_column("#", justify="right", no_wrap=True)
        grid.add_column("model" if self.published else "architecture", overflow="fold")
        paper_column = wide and not self.published and any(entry.paper for entry in self.entries)
        if paper_column:
            grid.add_column("in the papers", style=PAPER_STYLE, no_wrap=True)
        rows = self.rows
        figures = filled(figures, rows)
        for column in figures:
            grid.add_column(column.header, justify="right", no_wrap=True)
        for index in self.shown:
            entry, row = self.entries[index], rows[index]
            over = [Text(f"over: {row['over_limit']}", OVER_STYLE)] if row.get("over_limit") else []
            names: list[RenderableType | None] = [Name(entry.candidate, entry.paper, *over)]
            if self.published:
                names = [entry.paper]
            elif paper_column:
                names = [Name(entry.candidate, None, *over), entry.paper]
            grid.add_row(
                Text.assemble(f"{index + 1} ", self._mark(entry, row["on_front"])),
                *names,
                *(column.cell(row) for column in figures),
                style="bold" if row["on_front"] else None,
            )
        return grid

    def _plots(self) -> list[Scatter]:
        """Parameters and FPS, with GFLOPs standing in where nothing has been timed."""
        known = self.front.known_axes
        speed = Axis.FPS if Axis.FPS in known else Axis.GFLOPS
        wanted = [self.front.against] if self.front.against else [Axis.PARAMS, speed]
        return [self._plot(axis) for axis in wanted if axis in known]

    def _plot(self, axis: Axis) -> Scatter:
        points = []
        members = self.front.along(axis).members
        for rank, (entry, member) in enumerate(zip(self.entries, members, strict=True), 1):
            if (cost := entry.on(axis)) is None:
                continue
            named = member or self.published or (entry.paper and entry.candidate in HEADLINERS)
            labels = [label for label in (entry.paper, f"#{rank}") if label and named]
            mark, style = self._mark(entry, member)
            points.append(
                Point(
                    x=cost, y=entry.accuracy, mark=mark, style=style, on_front=member, labels=labels
                )
            )
        return Scatter(
            title=f"{self.metric.label} against {axis.label}",
            points=sorted(points, key=lambda point: (not point.on_front, not point.labels)),
            show_x=_SHOW[axis],
            more_is_better=axis.sign > 0,
        )

    def _mark(self, entry: Entry, member: bool) -> tuple[str, str]:
        if entry.paper and not self.published:
            return ("◆", FRONT_STYLE) if member else ("◇", PAPER_STYLE)
        return ("●", FRONT_STYLE) if member else ("○", "")
