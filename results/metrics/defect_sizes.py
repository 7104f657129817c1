"""How many defects are found, from the smallest to the largest."""

from typing import NamedTuple

import numpy as np

from .error_analysis import found_at
from .inspection import Rate
from .matching import Evaluation


class SizeBand(NamedTuple):
    """Sizes are the short sides of boxes, in the pixels of the original images."""

    smallest: int
    largest: int
    recall: Rate


def recall_by_size(evaluation: Evaluation, threshold: float) -> list[SizeBand]:
    """In up to four bands, with about a quarter of the defects in each."""
    boxes, is_found = evaluation.truth_box, found_at(evaluation) > threshold
    sizes = (boxes[:, 2:] - boxes[:, :2]).min(axis=1).round().astype(int)
    bands = np.searchsorted(np.quantile(sizes, [0.25, 0.5, 0.75]), sizes)
    return [
        SizeBand(int(sizes[bands == band].min()), int(sizes[bands == band].max()), recall)
        for band in range(4)
        if (recall := Rate.of(is_found[bands == band]))
    ]
