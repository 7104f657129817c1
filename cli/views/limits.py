"""The refusal of limits that no network meets."""

import math

from ...results.front import Axis
from ...results.limits import Limits, Price
from ...search_spaces.architecture import Architecture
from ...search_spaces.errors import InputError
from .words import listed


def nothing_fits(limits: Limits, nearest: Architecture, price: Price) -> InputError:
    costs = [Axis.PARAMS.in_words(price.params), Axis.GFLOPS.in_words(price.gflops)]
    if limits.fps and not math.isnan(price.latency):
        costs.append(f"a predicted {Axis.FPS.in_words(1 / price.latency)}")
    return InputError(
        f"No network of this space has {limits}. The nearest is {nearest}, "
        f"with {listed(costs)}. Ease a limit, or choose another --space."
    )
