"""Pareto dominance."""

import numpy as np

from ..metrics.matching import Floats


def undominated(merits: Floats) -> list[int]:
    """The rows that no other equals or beats in every column, and beats in one."""
    front: list[int] = []
    # Best first: nothing dominates the first of those that are left.
    left = np.lexsort(-merits.T)
    while len(left):
        front.append(int(left[0]))
        leads = merits[left[0]] - merits[left[1:]]
        left = left[1:][~((leads >= 0).all(axis=1) & (leads > 0).any(axis=1))]
    return front
