"""Who competes at the end of a search, and who wins.

Seed 0 chooses the finalists, and so flatters them: everything after that rests on fresh seeds.
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from ..search_spaces.architecture import Architecture
from ..search_spaces.recipe import Metric
from .learning import learnt_nothing
from .published import FINAL_MODELS
from .records import Contest, Run, Side, Status
from .standings import Standings

MAX_FINALISTS = 3


def choose_contest(
    first_seed: Standings, seeds: int, *, with_papers: bool, most_finalists: int = MAX_FINALISTS
) -> Contest | None:
    """The most accurate within the limits, the better of their bases and the better paper model."""
    ranked = [entry.architecture for entry in first_seed.entries]
    screened = [entry.architecture for entry in first_seed.entries if not entry.over]
    finalists = screened[:most_finalists]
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
        screened=tuple(screened),
    )


def fresh_runs(contest: Contest, runs: Iterable[Run]) -> dict[Architecture, list[Run]]:
    """Each contestant's finished runs, on the seeds that none of them has still to train."""
    ended = {(r.architecture, r.seed): r for r in runs if r.status in (Status.DONE, Status.FAILED)}
    waiting = {seed for architecture, seed in contest.runs if (architecture, seed) not in ended}
    found = defaultdict(list)
    for architecture, seed in contest.runs:
        if seed not in waiting and ended[architecture, seed].status is Status.DONE:
            found[architecture].append(ended[architecture, seed])
    return dict(found)


def pick(contest: Contest, runs: Iterable[Run]) -> Architecture | None:
    """The contender with the best validation mean, on the seeds that no failure has cost any."""
    scores = {
        each: {run.seed: run.scores_on(Side.VAL).of(contest.metric) for run in own}
        for each, own in fresh_runs(contest, runs).items()
        if each in contest.contenders and not learnt_nothing(*own)
    }
    shared = [s for s in range(contest.seeds + 1) if all(s in own for own in scores.values())]
    means = {each: fmean(own[seed] for seed in shared or own) for each, own in scores.items()}
    return max(means, key=means.__getitem__, default=None)


def best_seed(runs: Iterable[Run], metric: Metric) -> Run:
    """On validation. Ties go to the higher mAP50, and then to the lower seed."""

    def merit(run: Run) -> tuple[bool, float, float, int]:
        scores = run.scores_on(Side.VAL)
        return not learnt_nothing(run), scores.of(metric), scores.map50, -run.seed

    return max(runs, key=merit)
