"""The refusal of limits that no network meets."""

import math

from ...results.front import Axis
from ...results.limits import Limits, Price
from ...search_spaces.architecture import Architecture
from ...search_spaces.errors import InputError
from .words import cost_words, describe_limits, listed


def nothing_fits(limits: Limits, nearest: Architecture, price: Price) -> InputError:
    costs = [cost_words(Axis.PARAMS, price.params), cost_words(Axis.GFLOPS, price.gflops)]
    if limits.fps and not math.isnan(price.latency):
        costs.append(f"a predicted {cost_words(Axis.FPS, 1 / price.latency)}")
    return InputError(
        f"No network of this space has {describe_limits(limits)}. The nearest is {nearest}, "
        f"with {listed(costs)}. Ease a limit, or choose another --space."
    )
