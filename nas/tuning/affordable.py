"""The networks of a space that fit some limits, found without looking at the others."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ...results.evaluation import Floats
from ...results.front import undominated
from ...results.limits import Limits, Price
from ...search_spaces.architecture import Architecture
from ...search_spaces.parts import combined, slot_options
from ...search_spaces.space import Space

_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Slot:
    changes: Mapping[Architecture, Floats]  # each option's, to the excess over each limit
    cheapest_rest: Floats  # the front of what the later slots can add to that


class Affordable:
    def __init__(self, space: Space, price_of: Callable[[Architecture], Price], limits: Limits):
        self.space, self.limits = space, limits
        self.price_of = cache(price_of)

    def __contains__(self, architecture: Architecture) -> bool:
        return architecture in self.space and self._excess(architecture).max() <= 0

    def shuffled(self, rng: random.Random, allowance: float = 0) -> Iterator[Architecture]:
        """Every network that passes no limit by more than this share, each once."""

        def complete(
            chosen: list[Architecture], excess: Floats, slots: list[_Slot]
        ) -> Iterator[Architecture]:
            if not slots:
                yield combined(chosen)
                return
            slot, *later = slots
            for option in rng.sample(list(slot.changes), len(slot.changes)):
                so_far = excess + slot.changes[option]
                if (so_far + slot.cheapest_rest).max(axis=1).min() <= allowance + _ROUNDING:
                    yield from complete([*chosen, option], so_far, later)

        for base in rng.sample(list(self._slots), len(self._slots)):
            yield from complete([], self._excess(base), self._slots[base])

    def holds_any(self) -> bool:
        return any(self.shuffled(random.Random(0)))

    def nearest(self) -> Architecture:
        """The plainest of the networks whose worst excess is the least."""
        least = {
            base: min(
                (self._excess(base) + change + first.cheapest_rest).max(axis=1).min()
                for change in first.changes.values()
            )
            for base, (first, *_) in self._slots.items()
        }
        found = next(self.shuffled(random.Random(0), allowance=min(least.values())))
        for stage, _ in found.blocks:
            plainer = found.without(stage)
            if plainer in self.space and self.price_of(plainer)[:2] == self.price_of(found)[:2]:
                found = plainer
        return found

    def _excess(self, architecture: Architecture) -> Floats:
        if not self.limits.given:  # and so nothing need be counted
            return np.zeros(1)
        return np.array(list(self.limits.excess(self.price_of(architecture)).values()))

    @cached_property
    def _slots(self) -> dict[Architecture, list[_Slot]]:
        """For each base, by the network that takes the first option of every slot."""
        found = {}
        for base in self.space.bases:
            options = slot_options(self.space, base)
            firsts = [each[0] for each in options]
            origin = self._excess(combined(firsts))
            slots: list[_Slot] = []
            rest = np.zeros((1, len(origin)))
            for index in reversed(range(len(options))):
                others = firsts[:index] + firsts[index + 1 :]
                changes = {o: self._excess(combined([o, *others])) - origin for o in options[index]}
                slots.insert(0, _Slot(changes, rest))
                sums = np.unique(np.vstack([rest + each for each in changes.values()]), axis=0)
                rest = sums[undominated(-sums)]
            found[combined(firsts)] = slots
        return found
