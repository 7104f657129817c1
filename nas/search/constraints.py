"""The candidates of a space that fit some limits.

A small space is checked whole. A large one is searched: from a random candidate, take one cheaper
choice after another until it fits.
"""

import random
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

from ...results.costs.limits import CostEstimate, Limits
from ...search_spaces.candidate import Candidate
from ...search_spaces.space import Space

SMALL_SPACE = 2000  # candidates
MAX_MISSES = 12  # After so many draws in a row that find nothing new, few are left to find.
DESCENTS = 3  # from each base, to find the cheapest candidate


class Constraints:
    def __init__(
        self,
        space: Space,
        estimate_cost: Callable[[Candidate], CostEstimate],
        limits: Limits,
        can_train: Callable[[Candidate], bool] = lambda _: True,
    ) -> None:
        self.space, self.limits = space, limits
        self.estimate_cost, self._can_train = cache(estimate_cost), can_train

    def __contains__(self, candidate: Candidate) -> bool:
        is_within = candidate in self.space and self._excess(candidate) <= 0
        return is_within and self._can_train(candidate)

    def shuffled(self, rng: random.Random) -> Iterator[Candidate]:
        """Those that fit, each once."""
        if self.space.size <= SMALL_SPACE:
            yield from filter(self.__contains__, rng.sample(list(self.space), self.space.size))
            return
        found: list[Candidate] = []
        seen: set[Candidate] = set()
        for candidate in chain(self._drawn(seen, rng), self._around(found, rng)):
            if candidate not in seen and self._excess(candidate) <= 0:
                seen.add(candidate)
                found.append(candidate)
                if self._can_train(candidate):
                    yield candidate

    def holds_any(self) -> bool:
        return any(self.shuffled(random.Random(0)))

    def nearest(self) -> Candidate:
        """The plainest of the candidates whose worst excess is the least."""
        rng = random.Random(0)
        starts = (self._draw(rng) for _ in range(DESCENTS * len(self.space.bases)))
        tried = (
            self.space
            if self.space.size <= SMALL_SPACE
            else (self._descend(s, rng) for s in starts)
        )
        found = min(tried, key=lambda each: (self._excess(each), len(each.choices)))
        return found.graph if found.graph in self.space and not found.settings else found

    def _drawn(self, seen: set[Candidate], rng: random.Random) -> Iterator[Candidate]:
        misses = 0
        while misses < MAX_MISSES:
            candidate = self._descend(self._draw(rng), rng)
            misses = misses + 1 if candidate in seen or self._excess(candidate) > 0 else 0
            yield candidate

    def _around(self, found: list[Candidate], rng: random.Random) -> Iterator[Candidate]:
        """The list grows while it is read, so this reaches the neighbours of neighbours too."""
        for centre in found:
            yield from self.space.neighbours(centre, rng)

    def _draw(self, rng: random.Random) -> Candidate:
        return self.space.draw(lambda _, options: rng.choice(options))

    def _descend(self, candidate: Candidate, rng: random.Random) -> Candidate:
        """Until it fits, or no single change brings it closer."""
        while (excess := self._excess(candidate)) > 0:
            cheaper = (n for n in self.space.neighbours(candidate, rng) if self._excess(n) < excess)
            if (step := next(cheaper, None)) is None:
                break
            candidate = step
        return candidate

    def _excess(self, candidate: Candidate) -> float:
        """With no limits, nothing need be counted."""
        if not self.limits.given:
            return 0
        return max(self.limits.excess(self.estimate_cost(candidate)).values())
