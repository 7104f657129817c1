"""The nearest rows of a table of unit vectors, in a time that grows about as the table does."""

from typing import Any

import numpy as np

from ....results.metrics.matching import Floats, Ints

MOST_FOR_EXACT = 5000  # Up to here, comparing all pairs is quicker than building an index.
_ROWS_AT_ONCE = 256


def nearest_rows(rows: Floats, count: int) -> Ints:
    """For each row, so many others."""
    return _exact(rows, count) if len(rows) <= MOST_FOR_EXACT else _indexed(rows, count)


def _exact(rows: Floats, count: int) -> Ints:
    found = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        likeness = rows[start : start + _ROWS_AT_ONCE] @ rows.T
        np.fill_diagonal(likeness[:, start:], -np.inf)
        found.append(np.argpartition(likeness, -count)[:, -count:])
    return np.vstack(found)


def _indexed(rows: Floats, count: int) -> Ints:
    from usearch.index import Index  # Small datasets must work without it.

    index = Index(
        ndim=rows.shape[1], metric="ip", dtype="f32", expansion_add=48, expansion_search=48
    )
    own, rows = np.arange(len(rows)), np.ascontiguousarray(rows)
    index.add(own, rows, threads=1)  # More threads would build another index each time.
    matches: Any = index.search(rows, count + 1)
    found = matches.keys.astype(np.int64)
    is_other = (found != own[:, None]) & (np.arange(count + 1) < matches.counts[:, None])
    # A row can come among its own neighbours, or have too few. Any other row then fills the place.
    return np.asarray(np.where(is_other, found, (own[:, None] + 1) % len(rows)))
