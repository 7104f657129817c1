"""Which of some untried candidates would most improve the front.

Costs are known before training, and a surrogate guesses at accuracy. A candidate's gain is how far
it can be expected to raise the best accuracy to be had, averaged over budgets of size and latency.
That is its expected gain in hypervolume.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import norm

from ...results.analysis.choices import features_of
from ...results.costs.limits import CostEstimate
from ...results.metrics.matching import Floats
from ...results.stats.surrogate import Surrogate
from ...search_spaces.candidate import Candidate

BUDGET_STEPS = 16
HEADROOM = 1.1  # Without it, the costliest candidate would fit almost no budget.


def expected_gain(
    untried: Sequence[Candidate],
    started: Sequence[Candidate],
    model: Surrogate,
    estimate_cost: Callable[[Candidate], CostEstimate],
    slowest: float,
) -> Floats:
    """Those `started` count at their fitted accuracy, so a lucky seed raises no bar.

    No budget allows a latency past `slowest`.
    """
    costs = np.array(
        [(estimate_cost(a).params, estimate_cost(a).latency) for a in (*untried, *started)]
    )
    costliest = np.minimum(HEADROOM * costs.max(axis=0), [np.inf, slowest])
    axes = np.linspace(np.minimum(costs.min(axis=0), costliest), costliest, BUDGET_STEPS).T
    budgets = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    fits = np.asarray((costs[:, None] <= budgets).all(axis=-1))
    known, _ = model.predict(map(features_of, started))
    best = np.where(fits[len(untried) :], known[:, None], known.min()).max(axis=0)
    mean, sd = (each[:, None] for each in model.predict(map(features_of, untried)))
    lead = (mean - best) / np.maximum(sd, 1e-9)
    gain = sd * (lead * norm.cdf(lead) + norm.pdf(lead))
    return np.asarray((gain * fits[: len(untried)]).mean(axis=1))
