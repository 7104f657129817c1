"""Which candidates are so far behind that the rest of their epochs are better spent on others.

The finished runs show how a score at some epoch goes with the final one, and how loosely. That
gives a candidate a forecast and a best case, with no assumption about the shape of a curve.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from ...results.costs.limits import CostEstimate
from ...search_spaces.candidate import Candidate

MIN_FINISHED = 5
EARLIEST, LATEST = 0.25, 0.85  # shares of the epochs; later, there is little left to save
LOOKS = 12  # spread over a run; each is another chance of a false stop
MIN_CORRELATION = 0.7  # between an epoch's scores and the final ones, for it to rank runs
BEST_CASE = 0.99  # the quantile of the forecast; high, as a run must pass every look
RIVALS = 3  # so that a lucky seed or two stop nobody


@dataclass
class Pruner:
    estimate_cost: Callable[[Candidate], CostEstimate]
    epochs: int
    val_period: int = 1  # If it is more, each validated epoch is a look.
    _finals: dict[Candidate, float] = field(default_factory=dict)
    _bests: list[np.ndarray] = field(default_factory=list)  # each one's, up to each epoch

    def __contains__(self, candidate: Candidate) -> bool:
        return candidate in self._finals

    def finish(self, candidate: Candidate, curve: Sequence[float], final: float) -> None:
        self._finals[candidate] = final
        whole = np.pad(curve, (0, self.epochs - len(curve)))  # patience may have ended it
        self._bests.append(np.maximum.accumulate(whole))

    def forecast_if_behind(self, candidate: Candidate, curve: Sequence[float]) -> float | None:
        """Behind is when even its best case loses to finished runs no larger and no slower."""
        is_due = self.val_period > 1 or len(curve) % max(self.epochs // LOOKS, 1) == 0
        in_season = is_due and EARLIEST <= len(curve) / self.epochs <= LATEST
        if not in_season or len(self._finals) < MIN_FINISHED:
            return None
        own = self.estimate_cost(candidate)
        rivals = sorted(
            final
            for other, final in self._finals.items()
            if (estimate := self.estimate_cost(other)).params <= own.params
            and estimate.latency <= own.latency
        )
        if len(rivals) < RIVALS or (outlook := self._outlook(curve)) is None:
            return None
        forecast, best_case = outlook
        return forecast if best_case < rivals[-RIVALS] else None

    def _outlook(self, curve: Sequence[float]) -> tuple[float, float] | None:
        """The forecast and the best case, or None at an epoch that does not rank runs yet."""
        then = np.array([bests[len(curve) - 1] for bests in self._bests])
        finals, count, now = np.array(list(self._finals.values())), len(then), max(curve)
        if not (np.ptp(then) and np.ptp(finals)):
            return None
        line = stats.linregress(then, finals)
        if line.rvalue < MIN_CORRELATION:
            return None
        scatter = np.std(finals - line.slope * then, ddof=2)
        leverage = (1 + (now - then.mean()) ** 2 / then.var()) / count
        margin = stats.t.ppf(BEST_CASE, count - 2) * scatter * np.sqrt(1 + leverage)
        forecast = max(line.intercept + line.slope * now, now)
        return float(forecast), float(forecast + margin)
