"""Which of some untried architectures would most improve the front.

Costs are known before training, and `ChoiceModel` guesses at accuracy. An architecture's promise is
how far it can be expected to raise the best accuracy to be had, averaged over budgets of size and
latency: an expected gain in hypervolume.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import norm

from ...results.choices import ChoiceModel
from ...results.evaluation import Floats
from ...results.limits import Price
from ...search_spaces.architecture import Architecture

BUDGET_STEPS = 16
HEADROOM = 1.1  # or the dearest architecture would fit next to no budget


def promise(
    untried: Sequence[Architecture],
    started: Sequence[Architecture],
    model: ChoiceModel,
    price_of: Callable[[Architecture], Price],
    slowest: float,
) -> Floats:
    """Those `started` count at their fitted accuracy, so a lucky seed raises no bar.

    No budget allows a latency past `slowest`.
    """
    costs = np.array([(price_of(a).params, price_of(a).latency) for a in (*untried, *started)])
    dearest = np.minimum(HEADROOM * costs.max(axis=0), [np.inf, slowest])
    axes = np.linspace(np.minimum(costs.min(axis=0), dearest), dearest, BUDGET_STEPS).T
    budgets = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    fits = np.asarray((costs[:, None] <= budgets).all(axis=-1))
    known, _ = model.predict(started)
    best = np.where(fits[len(untried) :], known[:, None], known.min()).max(axis=0)
    mean, sd = (each[:, None] for each in model.predict(untried))
    lead = (mean - best) / np.maximum(sd, 1e-9)
    gain = sd * (lead * norm.cdf(lead) + norm.pdf(lead))
    return np.asarray((gain * fits[: len(untried)]).mean(axis=1))
