"""How well confidences tell defective images from good ones, whatever the threshold."""

import numpy as np

from .matching import Evaluation, Floats


def image_auroc(evaluation: Evaluation, image_weights: Floats | None = None) -> Floats:
    """How often, in percent, a defective image has a surer detection than a good one.

    A tie counts half. It is NaN without both kinds, and takes weights as AP does.
    """
    surest, is_defective = evaluation.surest, evaluation.is_defective
    weights = np.ones(len(surest)) if image_weights is None else image_weights
    good = np.flatnonzero(~is_defective)[surest[~is_defective].argsort()]
    below = np.insert(weights[..., good].cumsum(axis=-1), 0, 0, axis=-1)
    beaten = sum(
        below[..., np.searchsorted(surest[good], surest[is_defective], side)] / 2
        for side in ("left", "right")
    )
    pairs = weights[..., is_defective].sum(axis=-1) * below[..., -1]
    wins = (weights[..., is_defective] * beaten).sum(axis=-1)
    return np.asarray(100 * wins / np.where(pairs > 0, pairs, np.nan))
