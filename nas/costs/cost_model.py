"""What a candidate will cost, known before it trains: exact counts, and a predicted latency."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...results.costs.limits import CostEstimate
from ...results.store.records import Protocol, Workload
from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import INPUT_SETTINGS
from ...search_spaces.slots import SHAPE_SLOTS
from ...search_spaces.space import Space
from .counts import cost_of

# How many graphs of a space are timed: to steer a search, and to hold it to a frame rate.
ROUGH_GRAPHS, THOROUGH_GRAPHS = 8, 32


@dataclass(frozen=True)
class CostModel:
    protocol: Protocol
    latency: Callable[[Workload], float | None]

    def estimate(self, candidate: Candidate) -> CostEstimate:
        """The latency is NaN where the timings say nothing about it."""
        cost = cost_of(candidate, len(self.protocol.classes))
        latency = self.latency(self.protocol.workload(candidate))
        return CostEstimate(params=cost.params, gflops=cost.gflops, latency=latency or math.nan)


def calibration_graphs(space: Space, count: int) -> list[Candidate]:
    """Those to time, so that the latency of any other can be predicted. They are always the same.

    A small space is timed whole. In a large one, each option is taken about equally often, and at
    least once, even if that needs more than `count` graphs.
    """
    graphs, rng = space.graphs, random.Random(0)
    if graphs.size <= count:
        return list(graphs)
    taken: Counter[tuple[str, str]] = Counter()

    def least_taken(decision: str, options: Sequence[str]) -> str:
        option = min(rng.sample(options, len(options)), key=lambda each: taken[decision, each])
        taken[decision, option] += 1
        return option

    chosen = dict.fromkeys(graphs.draw(least_taken) for _ in range(count))
    covered = set().union(*map(_features, chosen))
    for example in graphs.examples:
        if not _features(example) <= covered:
            covered |= _features(example)
            chosen[example] = None
    return list(chosen)


def _features(graph: Candidate) -> set[object]:
    """What some timed graph must share with this one."""
    stock = ((slot, graph.option(slot)) for slot in (*SHAPE_SLOTS, *INPUT_SETTINGS))
    return {graph.base, *stock, *graph.choices}
