"""A scatter plot in characters, with labelled points and the staircase of a front."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

HEIGHT = 13  # so that 2, 3, 4 or 6 steps fall on whole rows
MARGIN = 6  # for the figures on the y axis
_STAIR = ("·", "dim")

_Cell = tuple[int, int]  # row and column
_Ink = dict[_Cell, tuple[str, str]]  # character and style


@dataclass(frozen=True, kw_only=True)
class Point:
    x: float
    y: float
    mark: str
    style: str
    on_front: bool
    labels: Sequence[str] = ()  # the first that finds room is shown


@dataclass(frozen=True)
class _Scale:
    """Maps `low` to the first of its cells, and `high` to the last."""

    low: float
    high: float
    cells: int
    logarithmic: bool = False

    def cell(self, value: float) -> int:
        stretch = math.log if self.logarithmic else float
        span = stretch(self.high) - stretch(self.low)
        share = (stretch(value) - stretch(self.low)) / span if span else 0.5
        return round(share * (self.cells - 1))

    def ticks(self, most: int) -> list[float]:
        """Round values, or the two ends where too few round ones lie between them."""
        if self.low == self.high:
            return [self.low]
        if self.logarithmic:
            decades = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            values = [digit * 10.0**power for power in decades for digit in (1, 3)]
        else:
            step = _round_step((self.high - self.low) / most)
            values = [step * (math.floor(self.low / step) + n) for n in range(most + 2)]
        inside = [value for value in values if self.low <= value <= self.high]
        return inside if len(inside) > 1 else [self.low, self.high]


@dataclass(frozen=True, kw_only=True)
class Scatter:
    """Earlier points win a cell that several share, and are labelled first."""

    title: str
    points: Sequence[Point]
    show_x: Callable[[float], str]
    more_is_better: bool

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = max(options.max_width - MARGIN - 1, 10)
        xs, ys = [point.x for point in self.points], [point.y for point in self.points]
        x = _Scale(min(xs), max(xs), width - 2, logarithmic=max(xs) > 8 * min(xs) > 0)
        levels = _levels(min(ys), max(ys))
        y = _Scale(levels[0], levels[-1], HEIGHT)
        places = [(HEIGHT - 1 - y.cell(point.y), 1 + x.cell(point.x)) for point in self.points]
        canvas = self._draw(places, width)

        yield Text(" " * MARGIN + self.title + (", log scale" if x.logarithmic else ""), "bold")
        y_ticks = {HEIGHT - 1 - y.cell(tick): f"{tick:.1f}" for tick in levels}
        for row in range(HEIGHT):
            axis = f"{y_ticks[row]:>{MARGIN - 1}} ┤" if row in y_ticks else " " * MARGIN + "│"
            cells = (canvas.get((row, column), " ") for column in range(width))
            yield Text.assemble((axis, "dim"), *cells)
        yield from self._x_axis(x, width)

    def _draw(self, places: Sequence[_Cell], width: int) -> _Ink:
        owners: dict[_Cell, Point] = {}
        for place, point in zip(places, self.points, strict=True):
            owners.setdefault(place, point)
        ink = {place: (point.mark, point.style) for place, point in owners.items()}
        for place, point in owners.items():
            options = (spot for label in point.labels for spot in _spots(label, place, width))
            for label, row, start in options:
                # Clear cells around the label, so that it cannot be taken for a neighbour's.
                reach = [(row, cell) for cell in range(start - 3, start + len(label) + 3)]
                span = [(place[0], cell) for cell in range(start, start + len(label))]
                crowded = any(cell in owners for cell in span if cell != place)
                if not crowded and not any(cell in ink for cell in reach if cell != place):
                    for offset, character in enumerate(f" {label} ", -1):
                        ink[row, start + offset] = (character, point.style)
                    break
        front = [place for place, point in owners.items() if point.on_front]
        return self._stairs(front) | ink

    def _stairs(self, front: list[_Cell]) -> _Ink:
        """From each member along to the next costlier one, and up to it."""
        cheapest_first = sorted(front, key=lambda place: place[1], reverse=self.more_is_better)
        stairs: _Ink = {}
        for (row, column), (next_row, next_column) in pairwise(cheapest_first):
            along = range(min(column, next_column), max(column, next_column) + 1)
            stairs |= {(row, cell): _STAIR for cell in along}
            stairs |= {(cell, next_column): _STAIR for cell in range(next_row, row)}
        return stairs

    def _x_axis(self, x: _Scale, width: int) -> RenderResult:
        rule, figures = ["─"] * width, ""
        for tick in x.ticks(max(width // 9, 2)):
            column, figure = 1 + x.cell(tick), self.show_x(tick)
            start = MARGIN + 1 + min(column - len(figure) // 2, width - len(figure))
            if start > len(figures) and figure not in figures.split():
                rule[column] = "┬"
                figures = figures.ljust(start) + figure
        yield Text(" " * MARGIN + "└" + "".join(rule), "dim")
        yield Text(figures, "dim")


def _spots(label: str, place: _Cell, width: int) -> list[tuple[str, int, int]]:
    """Rows and first columns for a label: beside its point, or else over or under it."""
    row, column = place
    centred = min(max(column - len(label) // 2, 0), width - len(label))
    spots = [
        (row, column + 2),
        (row, column - 1 - len(label)),
        (row - 1, centred),
        (row + 1, centred),
    ]
    return [(label, r, c) for r, c in spots if 0 <= r < HEIGHT and 0 <= c <= width - len(label)]


def _round_step(at_least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(at_least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= at_least)


def _levels(low: float, high: float) -> list[float]:
    """Round accuracies from below `low` to above `high`, at most six steps apart."""
    step = _round_step(max((high - low) / 5, 0.1))
    last = math.ceil(high / step)
    steps = next((count for count in (2, 3, 4) if count >= last - math.floor(low / step)), 6)
    first = max(last - steps, 0)
    return [step * (first + index) for index in range(steps + 1)]
