"""Where the names go on a front, as Vega-Lite would draw them over each other."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from ..render.table import Row
from . import charts

_NARROWEST = 290  # pixels, for a plot in a page


def labelled(
    points: Sequence[Row],
    width: int = _NARROWEST,
    height: int = charts.FRONT_HEIGHT,
    font: int = 11,
) -> list[Row]:
    """Each label in turn takes the first spot that covers no other, and as few points as it can."""

    def pixels(field: str, length: int, *ends: str) -> list[float]:
        reach = [point[end] for point in points for end in (field, *ends) if point[end] is not None]
        low, span = min(reach), max(reach) - min(reach)
        shares = ((point[field] - low) / span if span else 0.5 for point in points)
        return [charts.PADDING + share * (length - 2 * charts.PADDING) for share in shares]

    places = list(zip(pixels("x", width), pixels("y", height, "low", "high"), strict=True))
    taken: list[tuple[float, float, float]] = []
    placed: list[Row] = []
    for point, (x, y) in zip(points, places, strict=True):
        spots: dict[Any, int] = {}
        for dy, dx in product((0, -font, font), (8, -8)) if point["label"] else ():
            left, right = sorted((x + dx, x + dx + dx / 8 * 0.55 * font * len(point["label"])))
            row = y - dy
            is_free = all(right < a or b < left or abs(row - c) >= font + 1 for a, b, c in taken)
            # Moved off its point, it must not be taken for a neighbour's.
            is_clear = not dy or all(
                abs(px - x) > 12 or abs(py - row) >= abs(dy) - 1 for px, py in places
            )
            if is_free and is_clear and left > 0 and right < width:
                covered = sum(left - 4 < px < right + 4 and abs(row - py) < 8 for px, py in places)
                spots[dx, dy, (left, right, row)] = covered
        if spots:
            dx, dy, span = min(spots, key=spots.__getitem__)
            taken.append(span)
            placed.append({**point, "dx": dx, "dy": dy, "align": "left" if dx > 0 else "right"})
        else:
            placed.append({**point, "label": ""})
    return placed
