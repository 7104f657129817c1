"""Who competes at the end of a search, and who wins.

Seed 0 chooses the finalists, and so flatters them: everything after that rests on fresh seeds.
"""

from collections.abc import Iterable
from statistics import fmean

from ..search_spaces.architecture import Architecture
from .published import FINAL_MODELS
from .records import Contest, Run, Side, Status
from .standings import Standings

MAX_FINALISTS = 3


def choose_contest(first_seed: Standings, seeds: int, *, with_papers: bool) -> Contest | None:
    """The most accurate within the limits, the better of their bases and the better paper model."""
    ranked = [entry.architecture for entry in first_seed.entries]
    finalists = [e.architecture for e in first_seed.entries if not e.over][:MAX_FINALISTS]
    if not (finalists and seeds):
        return None
    bases = [Architecture(base=each.base) for each in finalists]
    return Contest(
        finalists=tuple(finalists),
        baseline=next((each for each in ranked if each in bases), bases[0]),
        paper_model=next((each for each in ranked if with_papers and each in FINAL_MODELS), None),
        seeds=seeds,
        metric=first_seed.metric,
        limits=first_seed.limits,
    )


def fresh_runs(contest: Contest, runs: Iterable[Run]) -> dict[Architecture, list[Run]]:
    """The finished ones, for each contestant that has any."""
    wanted = set(contest.runs)
    done = [r for r in runs if r.status is Status.DONE and (r.architecture, r.seed) in wanted]
    found = {each: [r for r in done if r.architecture == each] for each in contest.architectures}
    return {each: own for each, own in found.items() if own}


def pick(contest: Contest, runs: Iterable[Run]) -> Architecture | None:
    """The finalist with the best validation mean."""
    means = {
        each: fmean(run.scores_on(Side.VAL).of(contest.metric) for run in own)
        for each, own in fresh_runs(contest, runs).items()
        if each in contest.finalists
    }
    return max(means, key=means.__getitem__, default=None)
