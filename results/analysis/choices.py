"""What each choice is worth, as far as a search's single runs can say.

Accuracy is fitted as a sum over choices. A block's worth at one stage is shrunk towards its worth
at the others.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...search_spaces.candidate import Candidate, joined_parts
from ...search_spaces.slots import STAGE_SLOTS, Choice, write_part
from ..stats.intervals import Interval, t_interval
from ..stats.surrogate import Features, Surrogate

MIN_CANDIDATES = 8
_STAGE_SCALE = 0.35  # A block at one stage is expected to matter less than a base or a head.


@dataclass(frozen=True, kw_only=True)
class Worth:
    """Of a choice against the stock option, or of a base against the most usual one."""

    name: str
    estimate: float
    interval: Interval
    candidates: int  # that have it

    @property
    def strength(self) -> float:
        return abs(self.estimate) / (self.interval.high - self.interval.low)


def fit_surrogate(
    scores: Mapping[Candidate, float], untried: Iterable[Candidate] = ()
) -> Surrogate:
    return Surrogate(
        list(map(features_of, scores)), list(scores.values()), map(features_of, untried)
    )


@lru_cache(maxsize=4096)
def features_of(candidate: Candidate) -> Features:
    return {candidate.base: 1.0} | _summed(candidate.choices)


def choices_that_mattered(scores: Mapping[Candidate, float]) -> list[Worth]:
    """The clearest first. Empty while there are too few runs, or they all score alike."""
    if len(scores) < MIN_CANDIDATES or len(set(scores.values())) == 1:
        return []
    surrogate = fit_surrogate(scores)
    (usual, _), *others = Counter(each.base for each in scores).most_common()
    asked = {f"{base} over {usual}": ({base: 1.0, usual: -1.0}, count) for base, count in others}
    for choices, holders in _inseparable(list(scores)):
        if len(holders) < len(scores):
            name = "+".join(joined_parts(choices, holders[0].base, holders[0].levels))
            asked[name] = (_summed(choices), len(holders))
    found = []
    for name, (terms, count) in sorted(asked.items()):
        estimate, sd = surrogate.worth(terms)
        interval = t_interval(estimate, sd**2)
        found.append(Worth(name=name, estimate=estimate, interval=interval, candidates=count))
    return sorted(found, key=lambda worth: -worth.strength)


def _inseparable(candidates: Sequence[Candidate]) -> Iterator[tuple[list[Choice], list[Candidate]]]:
    """Choices that were only tried together count as one. Each comes with those that have it."""
    holders, together = defaultdict(list), defaultdict(list)
    for index, candidate in enumerate(candidates):
        for choice in candidate.choices:
            holders[choice].append(index)
    for choice, own in holders.items():
        together[tuple(own)].append(choice)
    return ((choices, [candidates[index] for index in own]) for own, choices in together.items())


def _summed(choices: Iterable[Choice]) -> dict[str, float]:
    terms: defaultdict[str, float] = defaultdict(float)
    for slot, option in choices:
        if slot in STAGE_SLOTS:
            terms[f"{option}@{slot}"] += _STAGE_SCALE
            terms[f"{option}@"] += _STAGE_SCALE
        else:
            terms[write_part(slot, option)] = 1.0
    return terms
